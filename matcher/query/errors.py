"""The one error of the query language."""

from evenmatch.schemas.errors import RecordError

EXCERPT_CHARS = 40


class QueryError(RecordError):
    """A query is malformed or over a limit. `position` counts characters from 0."""

    def __init__(self, cause: str, position: int) -> None:
        super().__init__(cause, position)
        self.cause = cause
        self.position = position

    def __str__(self) -> str:
        return f"bad query at position {self.position}: {self.cause}"


def excerpt(text: str) -> str:
    """A user's text as a message may hold it: short, quoted, control characters spelled out."""
    short = text if len(text) <= EXCERPT_CHARS else text[:EXCERPT_CHARS] + "..."
    return "'" + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in short) + "'"
