"""Translates Lucene's regular expressions into RE2's.

The two look alike and differ: Lucene has "quoted text", @, # and <1-5>, reads ^ and $ as plain
characters, and stacks repeats, so that `+?` is not lazy. Every character is written out by its
code, so that nothing of RE2's own syntax can get through.
"""

import re

from evenmatch.matcher.query.errors import QueryError

MAX_NESTING = 100
MAX_REPEAT = 1000
MAX_INTERVAL = 2**31 - 1
LAST_CODE = 0x10FFFF
NOTHING = rf"[^\x00-\x{{{LAST_CODE:x}}}]"

_REPEAT = re.compile(r"\{([0-9]++)(,([0-9]*+))?\}")
_INTERVAL = re.compile(r"<(\+?[0-9]{1,10})-(\+?[0-9]{1,10})>")
_CLASSES = {
    "d": r"\d",
    "D": r"\D",
    "w": r"\w",
    "W": r"\W",
    # RE2's \s also takes a form feed.
    "s": r" \t\n\r",
    "S": rf"\x00-\x08\x0b\x0c\x0e-\x1f\x21-\x{{{LAST_CODE:x}}}",
}


def translate(pattern: str, position: int) -> str:
    """`position` is where the pattern starts in its query."""
    if not pattern:
        return ""
    translator = _Translator(pattern, position)
    translated = translator.union(depth=0)
    if translator.at < len(pattern):
        raise translator.error("this ) has no ( before it")
    return translated


def plain(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


class _Translator:
    def __init__(self, pattern: str, position: int) -> None:
        self.pattern = pattern
        self.position = position
        self.at = 0

    def error(self, cause: str, at: int | None = None) -> QueryError:
        position = self.position + (self.at if at is None else at)
        return QueryError(f"in a regular expression, {cause}", position)

    def union(self, depth: int) -> str:
        choices = [self._sequence(depth)]
        while self._take("|"):
            choices.append(self._sequence(depth))
        return "|".join(choices)

    def _sequence(self, depth: int) -> str:
        pieces = [self._repeated(depth)]
        while self.at < len(self.pattern) and not self._sees(")|"):
            if self._sees("&"):
                raise self.error(r"& is not supported: require two clauses, or write \& for text")
            pieces.append(self._repeated(depth))
        return "".join(pieces)

    def _repeated(self, depth: int) -> str:
        piece = self._atom(depth)
        while self._sees("?*+{"):
            piece = f"(?:{piece}){self._count() if self._sees('{') else self._next()}"
        return piece

    def _count(self) -> str:
        repeat = _REPEAT.match(self.pattern, self.at)
        if not repeat:
            raise self.error("a repeat is written {2}, {2,} or {2,5}")
        counts = [float(count) for count in (repeat[1], repeat[3]) if count]
        if max(counts) > MAX_REPEAT:
            raise self.error(f"a repeat may count to {MAX_REPEAT}")
        self.at = repeat.end()
        if counts[0] > counts[-1]:
            return "{0}" + NOTHING
        is_open = repeat[3] == ""
        return f"{{{counts[0]:.0f},}}" if is_open else f"{{{counts[0]:.0f},{counts[-1]:.0f}}}"

    def _atom(self, depth: int) -> str:
        start = self.at
        if self._sees("~"):
            raise self.error(r"~ is not supported: prohibit a clause, or write \~ for text")
        if self._sees("<"):
            return self._interval()
        if self._take("["):
            return self._character_class(start)
        if self._take("("):
            if depth >= MAX_NESTING:
                raise self.error(f"groups may nest {MAX_NESTING} deep", start)
            inside = "" if self._sees(")") else self.union(depth + 1)
            if not self._take(")"):
                raise self.error("this ( is never closed", start)
            return f"(?:{inside})"
        if self._take('"'):
            text, closed, _ = self.pattern[self.at :].partition('"')
            if not closed:
                raise self.error("this quote is never closed", start)
            self.at += len(text) + 1
            return plain(text)
        if self._sees(".@#"):
            return {".": ".", "@": ".*", "#": NOTHING}[self._next()]
        if named := self._named_class():
            return f"[{named}]"
        return plain(self._character())

    def _character_class(self, start: int) -> str:
        negation = "^" if self._take("^") else ""
        members = [self._class_member()]
        while not self._take("]"):
            if self.at == len(self.pattern):
                raise self.error("this [ is never closed", start)
            members.append(self._class_member())
        return f"[{negation}{''.join(members)}]"

    def _class_member(self) -> str:
        if named := self._named_class():
            return named
        start = self.at
        low = self._character()
        if not self._take("-"):
            return plain(low)
        high = self._character()
        if high < low:
            raise self.error(r"this range runs backwards; for a hyphen, write \-", start)
        return f"{plain(low)}-{plain(high)}"

    def _named_class(self) -> str | None:
        letter = self.pattern[self.at + 1 : self.at + 2]
        if not (self._sees("\\") and letter.isascii() and letter.isalpha()):
            return None
        if letter not in _CLASSES:
            raise self.error(rf"\{letter} is no class: there are \d, \s, \w, \D, \S and \W")
        self.at += 2
        return _CLASSES[letter]

    def _interval(self) -> str:
        """Ends of equal length fix the width; otherwise any leading zeros may come first."""
        interval = _INTERVAL.match(self.pattern, self.at)
        if not interval or max(map(int, interval.groups())) > MAX_INTERVAL:
            raise self.error(r"an interval is written <1-20>; for text, write \<")
        self.at = interval.end()
        low, high = sorted(map(int, interval.groups()))
        if (width := len(interval[1])) == len(interval[2]):
            return _digits_between(str(low).zfill(width), str(high).zfill(width))
        by_width = (
            _digits_between(str(max(low, 10**size // 10)).zfill(size), str(min(high, 10**size - 1)))
            for size in range(len(str(low)), len(str(high)) + 1)
        )
        return f"0*(?:{'|'.join(by_width)}{'|0' if low == 0 else ''})"

    def _character(self) -> str:
        self._take("\\")
        return self._next()

    def _next(self) -> str:
        if self.at == len(self.pattern):
            raise self.error("more must follow here")
        self.at += 1
        return self.pattern[self.at - 1]

    def _sees(self, characters: str) -> bool:
        return self.at < len(self.pattern) and self.pattern[self.at] in characters

    def _take(self, character: str) -> bool:
        seen = self._sees(character)
        self.at += seen
        return seen


def _digits_between(low: str, high: str) -> str:
    """The strings of digits from `low` to `high`, which are equally long."""
    if low >= high:
        return low if low == high else NOTHING
    rest = len(low) - 1
    if low[1:] == "0" * rest and high[1:] == "9" * rest:
        return rf"[{low[0]}-{high[0]}]\d{{{rest}}}"
    if low[0] == high[0]:
        return low[0] + _digits_between(low[1:], high[1:])
    choices = [
        low[0] + _digits_between(low[1:], "9" * rest),
        _digits_between(f"{int(low[0]) + 1}{'0' * rest}", f"{int(high[0]) - 1}{'9' * rest}"),
        high[0] + _digits_between("0" * rest, high[1:]),
    ]
    return f"(?:{'|'.join(choices)})"
