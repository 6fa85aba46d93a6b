"""Ids are exact, but files that are typed by hand may spell one player two ways."""

import re
import unicodedata
from functools import lru_cache

from evenmatch.formats.notices import warn
from evenmatch.schemas.records import Rating, Record, Result

MAX_WARNINGS = 10

# Soft hyphens, zero-width spaces and marks of direction, which come along with pasted text.
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


@lru_cache(maxsize=16_384)
def as_it_looks(text: str) -> str:
    """Equal for texts that no reader could tell apart, as `é` in one character and in two."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split()) or text


def looks_as_it_is(text: str) -> bool:
    """A quick test that `as_it_looks` would change nothing inside the text."""
    return text.isascii() and text.isprintable() and "  " not in text


@lru_cache(maxsize=1024)
def folded(text: str) -> str:
    """Equal for two ways of typing one word, or one number: pandas writes 7 as `7.0`."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
    return whole if (whole := word.removesuffix(".0")).isdecimal() else word


class NearNames:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._first_spelling: dict[str, str] = {}
        self._warnings = 0

    def check(self, record: Record, where: str) -> None:
        if isinstance(record, Result):
            for team in record.teams:
                if not self._seen.issuperset(team.players):
                    self._meet(team.players, where)
        elif isinstance(record, Rating):
            self._meet((record.player,), where)

    def _meet(self, names: tuple[str, ...], where: str) -> None:
        for name in names:
            if name not in self._seen:
                self._seen.add(name)
                first = self._first_spelling.setdefault(folded(name), name)
                if first != name and self._warnings < MAX_WARNINGS:
                    self._warnings += 1
                    warn(
                        f"{where}: {first!r} and {name!r} are spelt differently, "
                        "so they are two players"
                    )
