"""Which known name an unknown one was probably meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from msgspec import Struct

from evenmatch.schemas.extras import EXTRAS

# How alike two names must be to refuse one as a misspelling, and to suggest one for a name that
# is wrong anyway.
LIKENESS = 0.75
HINT_LIKENESS = 0.6
MAX_NAME_CHARS = 64
_OTHER_WORDS = {
    "id": "ticket_id",
    "query": "queries",
    "leaver": "left",
    "leavers": "left",
    "quitters": "left",
    "abandoned": "left",
}


def meant_field(name: object, kind: type[Struct]) -> str | None:
    return _nearest(name, kind) if isinstance(name, str) and len(name) <= MAX_NAME_CHARS else None


@lru_cache(maxsize=1024)
def _nearest(name: str, kind: type[Struct]) -> str | None:
    extras = EXTRAS.get(kind, ())
    if (field := _OTHER_WORDS.get(name.lower())) in kind.__struct_fields__:
        return field
    return meant_name(name, (field for field in kind.__struct_fields__ if field not in extras))


def meant_name(name: str, known: Iterable[str], likeness: float = LIKENESS) -> str | None:
    """The most alike of the known names, whatever their case and punctuation."""
    by_letters = {_letters(each): each for each in known}
    close = get_close_matches(_letters(name[:MAX_NAME_CHARS]), by_letters, n=1, cutoff=likeness)
    return by_letters[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name, as in `; did you mean bracket?`."""
    if meant := meant_name(name, known, HINT_LIKENESS):
        return f"; did you mean {meant}?"
    return f"; {otherwise}" if otherwise else ""


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
