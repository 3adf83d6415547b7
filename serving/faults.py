"""Errors as TF Serving reports them: by a gRPC status code, from which HTTP's follows."""

from recurra.errors import ConflictError, InputError, NotFoundError, RecurraError

_CODES = {NotFoundError: "NOT_FOUND", ConflictError: "ABORTED", InputError: "INVALID_ARGUMENT"}
_HTTP_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


class StatusError(RecurraError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class UnknownSignatureError(InputError):
    code = "FAILED_PRECONDITION"


def code_of(error: BaseException) -> str:
    if isinstance(error, StatusError | UnknownSignatureError):
        return error.code
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), "INTERNAL")


def http_status(error: BaseException) -> int:
    return _HTTP_STATUSES.get(code_of(error), 500)
