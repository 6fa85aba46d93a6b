"""Chess games in Portable Game Notation, as the rows of a table. Moves are not checked."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from evenmatch.formats.files.json_records import Reject
from evenmatch.formats.files.lines import Lines
from evenmatch.formats.files.tables import column_name

# `rated` and `moves` are no tags: the one is told from `Event`, and the other from the game itself.
COLUMNS = (
    "white", "black", "result", "date", "time", "termination", "variant", "rated", "moves",
    "match_id",
)  # fmt: skip
SOME_MOVES, NO_MOVES = "some", "none"
OPENS_TAG = re.compile(r'\s*\[\s*(\w+)\s*"')
_ESCAPE = re.compile(r'\\([\\"])')
_UNKNOWN = "?"
_CASUAL = re.compile(r"(?:FICS )?(?:casual|unrated)\b", re.IGNORECASE)
_GAME_ADDRESS = re.compile(r"https?://(?:lichess\.org/\w{8}|www\.chess\.com/game/[\w/]+)")
_COMMENT = re.compile(r"\{[^}]*\}?|[;%].*")
_MOVE = re.compile(r"[a-h][1-8]|O-O|\b2\.")
_FIRST_MOVE = re.compile(r"\s*1\. ?[a-hN]")
_column_name = lru_cache(maxsize=256)(column_name)
# Closes a comment and a game that were left open, as in a file of tags alone.
_CLOSE = "\n>}*\n"


def read_games(
    lines: Lines, reject: Reject, names: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """`names` gives the tags that are wanted, each with the name of its column."""
    parser = _TagParser()
    for number, text, moves_at in _game_texts(lines):
        if fault := lines.fault_in(text):
            reject(number, fault)
            continue
        head, moves = (text[:moves_at], text[moves_at:]) if moves_at else (text, "")
        for tags in parser.games(head, moves):
            known = _cells(tags, moves)
            yield number, {name: known[tag] for tag, name in names.items() if known.get(tag)}


class _TagParser:
    def __init__(self) -> None:
        from pgn_read.core.constants import TAG_PAIR
        from pgn_read.core.tagpair_parser import PGNTagPair, TagPairGame

        self._split_at_tags = re.compile(TAG_PAIR).split
        self._read_games = PGNTagPair(TagPairGame).read_games

    def games(self, head: str, moves: str) -> list[dict[str, str]]:
        """Each game's tags. Only a file with several games on a line gives more than one."""
        # The text before a tag, then the tag's name, value and bracket, and so on.
        parts = self._split_at_tags(head)
        tags = dict(zip(parts[1::4], parts[2::4]))
        is_only_tags = len(tags) == len(parts) // 4 and "".join(parts[::4]).isspace()
        # Stepping through the moves is slow, and finds no tag where there is no quote.
        if is_only_tags and '"' not in moves:
            return [tags]
        return [game.pgn_tags for game in self._read_games(head + moves + _CLOSE) if game.pgn_tags]


def _game_texts(lines: Lines) -> Iterator[tuple[int, str, int]]:
    """The parser gets a game at a time, which bounds memory and gives each game its line.

    With the line and the text comes the place in it where the moves begin, or 0.
    """
    start, text, tags = 0, "", set[str]()
    moves_at, max_bytes, opens_tag = 0, lines.max_bytes, OPENS_TAG.match
    in_comment = after_blank = False
    for number, line in lines:
        if not line.isascii():
            lines.check_encoding(number, line)
        if (tag := opens_tag(line)) and (after_blank or not in_comment):
            name, after_blank = tag[1], False
            if moves_at or name in tags or not tags:
                if tags:
                    yield start, text, moves_at
                start, text, tags, moves_at, in_comment = number, "", set(), 0, False
            if len(text) <= max_bytes:
                tags.add(name)
                text += line
            continue
        after_blank = line.isspace()
        if line and not after_blank and line[0] not in ";%":
            moves_at = moves_at or len(text)
            if "{" in line or "}" in line:
                in_comment = line.rfind("{") > line.rfind("}")
        if len(text) <= max_bytes:
            text += line
    if tags:
        yield start, text, moves_at


def _cells(tags: dict[str, str], moves: str) -> dict[str, str]:
    known = dict(zip(map(_column_name, tags), map(str.strip, tags.values())))
    known = {
        name: _ESCAPE.sub(r"\1", text) if "\\" in text else text
        for name, text in known.items()
        if text.strip(_UNKNOWN)
    }
    if _UNKNOWN not in known.get("utcdate", _UNKNOWN):
        known |= {"date": known["utcdate"], "time": known.get("utctime", "")}
    if _CASUAL.match(known.get("event", "")):
        known["rated"] = "no"
    # Two players' exports, put together, both hold the games between them.
    if _GAME_ADDRESS.fullmatch(address := known.get("link") or known.get("site", "")):
        known["match_id"] = address
    if moves:
        has_moves = _FIRST_MOVE.match(moves) or _MOVE.search(_COMMENT.sub("", moves))
        known["moves"] = SOME_MOVES if has_moves else NO_MOVES
    return known
