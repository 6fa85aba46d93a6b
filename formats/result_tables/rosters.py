"""The players in a cell. `Ann/Bo` is a pair, but `Bodø/Glimt` and `Brighton & Hove` are clubs."""

import re
from collections.abc import Iterable, Sequence

from evenmatch.formats.files.spelling import MISSING
from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.schemas.errors import RecordError

_ROSTER_COLUMN = re.compile(r"team_?[12ab]|.*players|winners|losers")
_BETWEEN_PARTNERS = re.compile(r"\s*[/&+]\s*|\s+and\s+")
_SIGN = re.compile(r"[^/&+][/&+][^/&+]")


class Rosters:
    """A sign divides names in a table where it mostly stands on every side of a row."""

    def __init__(self, file: ResultFile, columns: Sequence[str], rows: Iterable[Row]) -> None:
        self._file, self._columns = file, columns
        self._has_noted: set[bool] = set()
        self._roster_columns = set(filter(_ROSTER_COLUMN.fullmatch, columns))
        signs = [[bool(_partners(row.get(name, ""))) for name in columns] for row in rows]
        on_every_side, on_any = sum(map(all, signs)), sum(map(any, signs))
        self._holds_pairs = len(columns) == 2 and on_every_side > on_any - on_every_side

    def players(self, line: int, row: Row, name: str) -> list[str]:
        if (text := row.get(name)) is None:
            raise RecordError(f"`{name}` is empty")
        is_roster = name in self._roster_columns
        if is_roster and len(names := cells.listed(text)) > 1:
            return [*filter(None, names)]
        if not (partners := _partners(text)):
            return [text]
        is_chosen = name in self._file.chosen
        if is_chosen and name.startswith("player") and not is_roster:
            return [text]
        if is_chosen and name.endswith("players"):
            return partners
        is_pair = self._holds_pairs and all(_partners(row.get(each, "")) for each in self._columns)
        if is_pair not in self._has_noted and (is_pair or _SIGN.search(text)):
            self._has_noted.add(is_pair)
            warn(f"{self._file.name}: line {line}: {self._doubt(text, len(partners), is_pair)}")
        return partners if is_pair else [text]

    def _doubt(self, text: str, count: int, is_pair: bool) -> str:
        if is_pair:
            return (
                f"reading {text!r:.80} and its like as {count} players; "
                "for one, name each side's column as in --column player1=HEADER"
            )
        role = "players" if len(self._columns) == 1 else "team1_players"
        return (
            f"reading {text!r:.80} and its like as one name; "
            f"for {count} players, name each side's column as in --column {role}=HEADER"
        )


def _partners(text: str) -> list[str] | None:
    """The names in `Ann/Bo`, `Ann & Bo` or `Ann and Bo`. None if there are not several."""
    if "/" in text or "&" in text or "+" in text or "and" in text:
        parts = _BETWEEN_PARTNERS.split(text)
        if len(parts) > 1 and all(parts) and text.lower() not in MISSING:
            return parts
    return None
