"""Refusals, as the API words them."""

from msgspec import Struct

MEANINGS = {
    401: "The key is missing or unknown.",
    403: "The key's role does not allow it, or a page of another origin asked.",
    404: "There is no such thing, or it is past retention.",
    408: "The body did not arrive in time.",
    409: "It conflicts with how things stand.",
    413: "The body is over `limits.record_bytes`.",
    415: "The body is not declared as JSON.",
    422: "It is invalid. `error` gives the cause.",
    429: "Too many at once. Wait for `Retry-After` seconds.",
    503: "Kafka or the database is down or behind. A write may have been taken: send it again.",
}


class Problem(Struct):
    """Why a request was refused."""

    error: str


class RefusalError(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(status, cause)
        self.status, self.cause = status, cause
