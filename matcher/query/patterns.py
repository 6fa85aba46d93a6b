"""Tests on text for prefixes, wildcards, regular expressions and fuzzy terms, in linear time."""

import re
from collections.abc import Callable
from typing import TypeAlias

from evenmatch.matcher.query import regex
from evenmatch.matcher.query.errors import QueryError
from evenmatch.schemas.limits import Limits

TextTest: TypeAlias = Callable[[str], bool]

# Matching costs up to the value's length times the size of the compiled program, so a query's
# patterns share a budget of instructions. RE2's memory covers that program and its state cache.
INSTRUCTIONS_PER_CHAR = 4
BYTES_PER_INSTRUCTION = 64
MIN_BYTES = 64 * 1024

_WILDCARD_PIECE = re.compile(r"\*+|\\?.", re.DOTALL)


class PatternCompiler:
    """Compiles the patterns of one query."""

    def __init__(self, limits: Limits) -> None:
        self._most_chars = limits.regex_chars
        self._budget = limits.regex_chars * INSTRUCTIONS_PER_CHAR
        self._instructions = 0

    def regex(self, pattern: str, position: int) -> TextTest:
        self._check_length(pattern, position)
        return self._compile(regex.translate(pattern, position + 1), position)

    def wildcard(self, pattern: str, position: int) -> TextTest:
        self._check_length(pattern, position)
        pieces = (
            ".*" if piece[0] == "*" else "." if piece == "?" else regex.plain(piece[-1])
            for piece in _WILDCARD_PIECE.findall(pattern)
        )
        return self._compile("".join(pieces), position)

    def _check_length(self, pattern: str, position: int) -> None:
        if len(pattern) > self._most_chars:
            cause = f"a pattern may have {self._most_chars} characters (limits.regex_chars)"
            raise QueryError(cause, position)

    def _compile(self, translated: str, position: int) -> TextTest:
        import re2

        options = re2.Options()
        options.dot_nl = True
        options.log_errors = False
        options.max_mem = max(MIN_BYTES, self._budget * BYTES_PER_INSTRUCTION)
        try:
            compiled = re2.compile(translated.encode(), options)
            self._instructions += compiled.programsize
        except re2.error:
            compiled = None
        if compiled is None or self._instructions > self._budget:
            cause = "the query's patterns are too large with repeats written out"
            raise QueryError(f"{cause} (limits.regex_chars)", position)
        fullmatch = compiled.fullmatch
        return lambda value: fullmatch(value.encode(errors="replace")) is not None


def prefix(start: str) -> TextTest:
    return lambda value: value.startswith(start)


def fuzzy(term: str, edits: int) -> TextTest:
    """As in Lucene, swapping two neighbours is one edit."""
    from rapidfuzz.distance.OSA import distance

    return lambda value: (
        abs(len(value) - len(term)) <= edits and distance(term, value, score_cutoff=edits) <= edits
    )
