"""The columns that say how a team was made up: roles, parties, bots and those who joined late.

A table may use these names for things of its own, such as the day on which an account `joined`.
So a column whose values have another shape is left out, with a notice.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from evenmatch.formats.notices import warn
from evenmatch.formats.result_tables import cells
from evenmatch.formats.result_tables.cells import Team, flag, value
from evenmatch.formats.result_tables.layouts import Layout
from evenmatch.formats.result_tables.names import folded
from evenmatch.formats.result_tables.result_file import ResultFile, Row
from evenmatch.schemas.errors import RecordError

ROLE = ("role", "player_role")
_PARTY = ("party_id", "party", "partyid", "premade")
_BOT = ("bot", "is_bot")
_JOINED = ("joined", "joined_late", "late_join", "backfill")
_BOTS_OF_SIDE = ("{}_bots", "bots{}", "bots_{}", "team{}_bots", "team_{}_bots")
_SIDES = ("1", "2", "a", "b", "red", "blue", "home", "away", "winner", "loser")
COLUMNS = {*ROLE, *_PARTY, *_BOT, *_JOINED, "bots"}.union(
    form.format(side) for form in _BOTS_OF_SIDE for side in _SIDES
)

_NO_PARTY = cells.NO | {"solo", "-1", "0.0", "-1.0"}  # a column with gaps is often saved as floats
_COUNT = re.compile(r"(\d{1,9})(?:[.,]0+)?")


class PlayerColumns:
    """Of a table with a row for each player."""

    def __init__(self, file: ResultFile) -> None:
        self._role, self._party = file.column(ROLE), file.column(_PARTY)
        self.bot = _if_shaped(file, file.column(_BOT), _is_flag, "yes or no")
        self._joined = _if_shaped(file, file.column(_JOINED), _is_flag, "yes or no")
        self._bots = _if_shaped(file, file.column(("bots",)), _COUNT.fullmatch, "a count")
        self.has_any = any((self._role, self._party, self.bot, self._joined, self._bots))
        self._spellings: dict[str, str] = {}  # `Tank` and `tank` are one role, spelt as at first

    def fill(self, team: Team, named: list[list[str]], rows: list[Row]) -> None:
        """`named` has the players whom each of the team's rows names."""
        roles, parties, joined = {}, defaultdict[str, list[str]](list), []
        for names, row in zip(named, rows):
            if self._role and (role := value(row, self._role)):
                role = self._spellings.setdefault(folded(role), role)
                for name in names:
                    roles[name] = role
            if self._party and (party := folded(value(row, self._party) or "no")) not in _NO_PARTY:
                parties[party] += names
            if self._joined and flag(row, self._joined):
                joined += names
        team["roles"], team["joined"] = roles, joined
        team["parties"] = [party for party in parties.values() if len(party) > 1]
        counted = max(_count(row, self._bots) for row in rows) if self._bots else 0
        team["bots"] = max(counted, named.count([]))


class MatchColumns:
    """Of a table with a row for each match."""

    def __init__(self, file: ResultFile, layout: Layout) -> None:
        self._joined = file.column(_JOINED)
        found = [file.column(tuple(f.format(side) for f in _BOTS_OF_SIDE)) for side in layout.sides]
        self._bots = [_if_shaped(file, name, _COUNT.fullmatch, "a count") for name in found]
        self.has_any = bool(self._joined or any(self._bots))

    def bots(self, row: Row) -> list[int]:
        return [_count(row, name) if name else 0 for name in self._bots]

    def fill(self, teams: list[Team], row: Row) -> None:
        joined = cells.named_in(value(row, self._joined), teams)
        for team, bots in zip(teams, self.bots(row)):
            team["bots"] = bots
            team["joined"] = [name for name in team["players"] if name in joined]


def _if_shaped(file: ResultFile, name: str, fits: Callable[[str], object], shape: str) -> str:
    """The column, unless most of its values do not fit. A stray one then rejects only its match."""
    texts = [text for row in file.first_rows if (text := value(row, name))] if name else []
    misfits = [text for text in texts if not fits(text)]
    if 2 * len(misfits) <= len(texts) or name in file.chosen:
        return name
    warn(f"{file.name}: the column `{name}` is ignored: it holds {misfits[0]!r:.80}, not {shape}")
    return ""


def _is_flag(text: str) -> bool:
    return text.lower() in cells.YES or text.lower() in cells.NO


def _count(row: Row, name: str) -> int:
    if not (count := _COUNT.fullmatch(value(row, name) or "0")):
        raise RecordError(f"`{name}` is {row[name]!r:.80}; expected a count")
    return int(count[1])
