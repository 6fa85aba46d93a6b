"""The modes that a ladder has seen, each with its sides and statistics, and their limits."""

from msgspec import Struct, field

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import MAX_NAME_CHARS
from evenmatch.skill.ratings.scoreboard.margins import Sign
from evenmatch.skill.ratings.scoreboard.scale import AVERAGED, Scale
from evenmatch.skill.ratings.scoreboard.sides import Side

MAX_MODES = 32
MAX_SIDES = 64  # in a mode
MAX_STATISTICS = 64  # in a mode
# Over all modes, each counted in every mode that has it. The ladder's entry must fit one record.
MAX_ALL_SIDES, MAX_LEVELS = 256, 256
MAX_IN_ROLES = 2048  # likewise, of a mode's statistic in a role
TEAM_SCORE = ""  # the statistic that a team's score is, among more than two teams


class InRole(Struct, array_like=True, gc=False):
    """One statistic, among those who play one role."""

    scale: Scale = field(default_factory=Scale)
    usual: float = 0.0  # the standing in the lobby of one who is alone in the role
    count: int = 0

    def above_usual(self, standing: float) -> float:
        """It also learns the usual standing. The first that it is given comes out as 0."""
        self.count += self.count < AVERAGED
        self.usual += (standing - self.usual) / self.count
        return standing - self.usual


class Statistic(Struct, array_like=True, omit_defaults=True):
    level: int  # its place among a player's levels
    scale: Scale = field(default_factory=Scale)
    by_role: dict[int, InRole] = {}  # by the role's number, where roles are read


class Mode(Struct, array_like=True):
    sides: dict[str, Side] = {}
    statistics: dict[str, Statistic] = {}
    margin: Sign = field(default_factory=Sign)
    length: Sign = field(default_factory=Sign)
    tables: int = 0  # how many of its matches have had statistics


class Modes:
    def __init__(self, known: dict[str, Mode] | None = None) -> None:
        self.known = known or {}
        names = {s.level: n for mode in self.known.values() for n, s in mode.statistics.items()}
        self.level_names = [name for _, name in sorted(names.items())]
        self._in_roles = sum(
            len(s.by_role) for m in self.known.values() for s in m.statistics.values()
        )

    def add_role(self, statistic: Statistic, role: int) -> InRole:
        """Past the limit it is not kept, so the role is measured by each match alone."""
        in_role = InRole()
        if self._in_roles < MAX_IN_ROLES:
            statistic.by_role[role] = in_role
            self._in_roles += 1
        return in_role

    def admit(self, name: str, sides: set[str], statistics: set[str]) -> Mode:
        """The mode, with what is new in it. Raises RecordError, having changed nothing."""
        if (mode := self.known.get(name)) is None:
            check_room("mode", [name], len(self.known), MAX_MODES, "a ladder")
            mode = Mode()
        elif sides <= mode.sides.keys() and statistics <= mode.statistics.keys():
            return mode
        new_sides = sorted(sides.difference(mode.sides))
        new = sorted(statistics.difference(mode.statistics))
        if too_long := [each for each in new if len(each) > MAX_NAME_CHARS]:
            raise RecordError(
                f"invalid result: the statistic {too_long[0]!r:.80} has a name of over "
                f"{MAX_NAME_CHARS} characters"
            )
        check_room("side", new_sides, len(mode.sides), MAX_SIDES, "a mode")
        all_sides = sum(len(each.sides) for each in self.known.values())
        check_room("side", new_sides, all_sides, MAX_ALL_SIDES, "all a ladder's modes")
        check_room("statistic", new, len(mode.statistics), MAX_STATISTICS, "a mode")
        check_room("statistic", new, len(self.level_names), MAX_LEVELS, "all a ladder's modes")
        self.known[name] = mode
        mode.sides.update((side, Side()) for side in new_sides)
        for each in new:
            mode.statistics[each] = Statistic(len(self.level_names))
            self.level_names.append(each)
        return mode


def check_room(
    kind: str, new: list[str], held: int, most: int, holder: str, record: str = "result"
) -> None:
    "".join(new).encode()  # or it could not be stored
    if held + len(new) > most:
        raise RecordError(
            f"invalid {record}: the {kind} {new[most - held]!r:.80} is one too many, since "
            f"`reads` takes {most} for {holder}; leave it out"
        )
