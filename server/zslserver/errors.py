"""Refusals that the engine has no name for. `rpc.status` gives each its status code."""


class RefusalError(Exception):
    """The message is for the caller: it names the cause and the cure."""


class NotFoundError(RefusalError): ...


class AlreadyExistsError(RefusalError): ...


class LimitError(RefusalError): ...


class OverloadedError(LimitError):
    """The same call may succeed a moment later."""


class AbortedError(RefusalError): ...


class UnavailableError(RefusalError): ...


class CorruptDataError(RefusalError): ...


class NewerModelError(RefusalError): ...


class UnauthenticatedError(RefusalError): ...


class PermissionDeniedError(RefusalError): ...


def damaged(what: str, cure: str) -> CorruptDataError:
    return CorruptDataError(f"{what} is damaged; {cure}, and run `zsl-server verify` to find any more")
