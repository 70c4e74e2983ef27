"""What the engine raises."""


class InvalidInputError(ValueError):
    """An array, name or setting is wrong. The message says which, and how to mend it."""


class UnknownClassError(InvalidInputError):
    """A name matches no class."""


class NotPossibleError(InvalidInputError):
    """The request is well formed, but these classes and samples cannot satisfy it."""


class TrainingError(RuntimeError):
    """Training started but could not produce a usable model."""


class TrainingCancelledError(Exception):
    """The monitor asked training to stop."""
