"""JSON Lines, and the other ways people write several objects: an array, or indented."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, Union, get_args

import msgspec

from evenmatch.formats.files.lines import Line, Lines
from evenmatch.schemas.records import Rating, Record, Result
from evenmatch.schemas.text import CODE_FENCE

T = TypeVar("T")
Fields = dict[str, Any]
Reject = Callable[[int, object], None]

_decode = msgspec.json.Decoder(Fields).decode
# msgspec cannot say where a value ends in a longer text, and the standard decoder can.
_first_value = json.JSONDecoder().raw_decode
OPENS_RECORDS = re.compile(r"\s*(\{|\[\s*(\{|\]?\s*$))")
_COMMENT = ("#", "//")
_BETWEEN_RECORDS = re.compile(r"(?:[\s,]+|(?:#|//).*\n)*")
# How a line goes on with an object. Any other line is a new record after a broken one.
_GOES_ON = re.compile(r'\s*["}\]]|\s')
# Past this, an unfinished record is tried again only once it has doubled, to stay linear.
_SHORT_RECORD_CHARS = 8192


# These records allow a studio's own fields. But one that has any must go through `parse_record`,
# which can tell whether such a field is a misspelling.
class _ExactResult(Result, frozen=True, tag="result", forbid_unknown_fields=True):
    pass


class _ExactRating(Rating, frozen=True, tag="rating", forbid_unknown_fields=True):
    pass


_EXACT: dict[type, type] = {Result: _ExactResult, Rating: _ExactRating}


def decoder_of(*kinds: type) -> Callable[[str], Any]:
    """It raises ValueError unless the text is a faultless record of one of these kinds."""
    exact = tuple(_EXACT.get(kind, kind) for kind in kinds)
    return msgspec.json.Decoder(Union[exact]).decode  # noqa: UP007


def decoder_of_records(usual: type[Record]) -> Callable[[str], Record]:
    """Of the usual kind, and of any other whose `type` comes first, as evenmatch writes it."""
    decode_usual, decode_tagged = decoder_of(usual), decoder_of(*get_args(Record))
    return lambda text: (decode_tagged if text.startswith('{"type"') else decode_usual)(text)


def read_json(
    lines: Lines, reject: Reject, decode: Callable[[str], T]
) -> Iterator[tuple[int, T | Fields]]:
    """A line that `decode` accepts comes as what that makes, and any other record as its fields."""
    surely_within_limit = lines.max_bytes // 4
    record: T | Fields | None
    for number, text in lines:
        if len(text) <= surely_within_limit:
            try:
                record = decode(text)
            except (ValueError, RecursionError):
                record = _whole_object(text)
            if record is not None:
                yield number, record
                continue
        if OPENS_RECORDS.match(text):
            pieces = _Records((number, text), lines).cut(reject)
        elif text.isspace() or text.lstrip().startswith(_COMMENT) or CODE_FENCE.fullmatch(text):
            pieces = iter(())
            lines.skip_rest_of(text)
        else:
            pieces = iter([(number, text)])
            lines.skip_rest_of(text)
        for start, piece in pieces:
            try:
                yield start, _parse(piece, lines)
            except ValueError as error:
                reject(start, error)


def _whole_object(text: str) -> Fields | None:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return None


def _parse(text: str, lines: Lines) -> Fields:
    if fault := lines.fault_in(text):
        raise ValueError(fault)
    try:
        return _decode(text)
    except msgspec.ValidationError as error:
        raise ValueError(f"expected a JSON object: {error}") from None
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        hint = '; JSON needs straight quotes (")' if "\u201c" in text else ""
        raise ValueError(f"not valid JSON: {cause}{hint}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


class _Records:
    """The records from one line to the first that ends outside a record and outside an array."""

    def __init__(self, first: Line, lines: Lines) -> None:
        self._lines = lines
        self._number, self._text = first
        self._at = 0
        self._line_is_whole = self._text.endswith("\n")
        self._in_array = False

    def cut(self, reject: Reject) -> Iterator[Line]:
        """Each record's text. A broken one is the last, since nothing shows where it ends."""
        while True:
            gap = _BETWEEN_RECORDS.match(self._text, self._at)
            self._advance(gap.end() if gap else self._at)
            mark = self._text[self._at : self._at + 1]
            if mark == "]" or (mark == "[" and not self._in_array):
                self._in_array = mark == "["
                self._advance(self._at + 1)
            elif mark:
                start, text = self._number, self._take_record()
                yield start, text or self._text[self._at :]
                if text is None:
                    self._leave_broken()
                    return
            elif (self._line_is_whole and not self._in_array) or not self._read_on():
                if self._in_array:
                    reject(self._number - 1, "the JSON array is never closed: is it cut short?")
                return

    def _take_record(self) -> str | None:
        """The next record, or None if it is broken."""
        while True:
            try:
                _, end = _first_value(self._text, self._at)
            except (ValueError, RecursionError) as error:
                broke_at = getattr(error, "pos", self._at)
                may_go_on = broke_at == len(self._text) or not self._line_is_whole
                held = len(self._text) - self._at
                wanted = held if held > _SHORT_RECORD_CHARS else 1
                if not may_go_on or held > self._lines.max_bytes or not self._read_on(wanted):
                    return None
            else:
                return self._advance(end)

    def _leave_broken(self) -> None:
        """In JSON Lines the next line starts afresh. Elsewhere its parts could pass for records."""
        if self._in_array or "\n" in self._text[self._at :].strip():
            self._lines.break_off(self._number, "the JSON is broken")
        else:
            self._lines.skip_rest_of(self._text)

    def _advance(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self._number += passed.count("\n")
        return passed

    def _read_on(self, chars: int = 1) -> bool:
        """Whether there was more to read. What has been passed is let go."""
        more = []
        while chars > 0 and (line := self._lines.take()):
            if self._line_is_whole and not self._in_array and not _GOES_ON.match(line[1]):
                self._lines.put_back([line])
                break
            more.append(line[1])
            self._line_is_whole = line[1].endswith("\n")
            chars -= len(line[1])
        self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return bool(more)
