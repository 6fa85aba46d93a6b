"""Chess games in Portable Game Notation, as the rows of a table. Moves are not read."""

import re
from collections.abc import Iterator

from evenmatch.formats.files.json_records import Reject
from evenmatch.formats.files.lines import Line, Lines

COLUMNS = ("white", "black", "result", "date", "time", "termination")
OPENS_TAG = re.compile(r'\s*\[\s*(\w+)\s*"')
_ESCAPE = re.compile(r'\\([\\"])')
_UNKNOWN = "?"
# Closes a comment and a game that were left open, as in a file of tags alone.
_CLOSE = "\n>}*\n"


def read_games(lines: Lines, reject: Reject) -> Iterator[tuple[int, dict[str, str]]]:
    from pgn_read.core.tagpair_parser import PGNTagPair, TagPairGame

    parser = PGNTagPair(TagPairGame)
    for number, text in _game_texts(lines):
        if fault := lines.fault_in(text):
            reject(number, fault)
            continue
        for game in parser.read_games(text + _CLOSE):
            if game.pgn_tags:
                yield number, _row(game.pgn_tags)


def _game_texts(lines: Lines) -> Iterator[Line]:
    """The parser gets a game at a time, which bounds memory and gives each game its line."""
    start, text, tags = 0, "", set[str]()
    in_moves = in_comment = after_blank = False
    for number, line in lines:
        lines.check_encoding(number, line)
        tag = OPENS_TAG.match(line)
        if tag and (after_blank or not in_comment):
            if in_moves or tag[1] in tags or not tags:
                if tags:
                    yield start, text
                start, text, tags, in_moves, in_comment = number, "", set(), False, False
            if len(text) <= lines.max_bytes:
                tags.add(tag[1])
        elif line.strip() and line[0] not in ";%":
            in_moves = True
            if "{" in line or "}" in line:
                in_comment = line.rfind("{") > line.rfind("}")
        after_blank = line.isspace()
        if len(text) <= lines.max_bytes:
            text += line
    if tags:
        yield start, text


def _row(tags: dict[str, str]) -> dict[str, str]:
    known = {name.lower(): _ESCAPE.sub(r"\1", text).strip() for name, text in tags.items()}
    if "utcdate" in known and _UNKNOWN not in known["utcdate"]:
        known |= {"date": known["utcdate"], "time": known.get("utctime", "")}
    for name in ("date", "time"):
        if _UNKNOWN in known.get(name, ""):
            del known[name]
    return {name: known[name] for name in COLUMNS if known.get(name, "").strip(_UNKNOWN)}
