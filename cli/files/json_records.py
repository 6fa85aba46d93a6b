"""JSON Lines, and the other ways people write several objects: an array, or indented."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from evenmatch.cli.files.lines import Line, Lines
from evenmatch.schemas.text import CODE_FENCE

Numbered = tuple[int, dict[str, Any]]
Reject = Callable[[int, object], None]

_decode = msgspec.json.Decoder(dict[str, Any]).decode
OPENS_RECORDS = re.compile(r"\s*(\{|\[\s*(\{|\]?\s*$))")
_COMMENT = ("#", "//")
# Inside an array: a string, which may run to the end of the piece, a bracket, or anything else.
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+(?:"|\\?$)|[\[\]{}]|[^\s,"\[\]{}]+')
# How a line goes on with an object. Any other line is a new record after a broken one.
_GOES_ON = re.compile(r'\s*["}\]]|\s')


def read_json(lines: Lines, reject: Reject) -> Iterator[Numbered]:
    surely_within_limit = lines.max_bytes // 4
    for number, text in lines:
        if len(text) <= surely_within_limit:
            try:
                fields = _decode(text)
            except (ValueError, RecursionError):
                pass
            else:
                yield number, fields
                continue
        if OPENS_RECORDS.match(text):
            pieces = _objects((number, text), lines, reject)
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


def _parse(text: str, lines: Lines) -> dict[str, Any]:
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


def _objects(first: Line, lines: Lines, reject: Reject) -> Iterator[Line]:
    """Cut out each object, from this line to the first one that ends outside all brackets."""
    number, text = first
    start, in_array, depth, held = number, False, 0, ""
    while True:
        begin, carried, stray = 0, "", None
        for token in _TOKEN.finditer(text):
            mark = text[token.start()]
            if mark == '"' and token.end() == len(text):
                # The line's next piece may go on with this string, so it is scanned again.
                text, carried = text[: token.start()], token[0]
            elif depth:
                depth += (mark in "[{") - (mark in "]}")
                if not depth:
                    yield start, held + text[begin : token.end()]
            elif mark == "{" or (mark == "[" and in_array):
                start, begin, depth, held = number, token.start(), 1, ""
            elif mark in "[]":
                in_array = mark == "["
            else:
                stray = stray or token[0]
        if stray:
            reject(number, f"expected a JSON object, not {stray:.40}")
        if depth and len(held) <= lines.max_bytes:
            held += text[begin:]
        ended = text.endswith("\n")
        if ended and not (depth or in_array):
            return
        if len(carried) > lines.max_bytes:
            # Only its being open matters now: the record is refused for its size.
            held += carried if len(held) <= lines.max_bytes else ""
            carried = '"' + "\\" * ((len(carried) - len(carried.rstrip("\\"))) % 2)
        following = next(lines, None)
        if following is None or (ended and not in_array and not _GOES_ON.match(following[1])):
            lines.put_back([following] if following else [])
            if depth:
                yield start, held
            elif in_array:
                reject(number, "the JSON array is never closed: is the file cut short?")
            return
        number, text = following[0], carried + following[1]
