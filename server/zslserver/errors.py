"""Refusals that the engine has no name for. `rpc.status` gives each its status code."""


class RefusalError(Exception):
    """The message is for the caller: it names the cause and the cure."""


class NotFoundError(RefusalError):
    pass


class AlreadyExistsError(RefusalError):
    pass


class LimitError(RefusalError):
    pass


class AbortedError(RefusalError):
    pass


class UnavailableError(RefusalError):
    pass


class CorruptDataError(RefusalError):
    pass


class NewerModelError(RefusalError):
    pass
