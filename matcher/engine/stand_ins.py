"""A ticket whose players may take several roles is searched as one candidate for each casting.

The ticket itself has its favourite casting. Each other one has a *stand-in*: a copy of the ticket
with another kind. A lobby holds at most one of them, and the search hands back only the tickets
themselves.
"""

from evenmatch.matcher.engine.columns import PLAYERS, TOLERANCE, mean_strength
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS, Finisher
from evenmatch.matcher.engine.goal import Attempt
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.store.entry import Entry

MOST_RECASTS_TRIED = 200


def ticket_of(entry: Entry) -> Entry:
    return entry if entry.principal is None else entry.principal


def castings_of(ticket: Entry) -> list[Entry]:
    """The ticket and its stand-ins, the favourite first."""
    castings: list[Entry] = [ticket]
    if ticket.kind.other_castings is not None:
        for kind in ticket.kind.other_castings:
            castings.append(ticket.stand_in(kind) if kind.first is None else kind.first)
    return castings


def seats_of_tickets(candidates: list[Entry]) -> int:
    """Each ticket counts once, in however many castings it is among them."""
    seats: int = 0
    counted: set[Entry] = set()
    for entry in candidates:
        ticket = ticket_of(entry)
        if ticket.kind.other_castings is not None:
            if ticket in counted:
                continue
            counted.add(ticket)
        seats += entry.kind.seats
    return seats


class Recasting:
    """Moves the players of one lobby toward their favourite roles, one or two tickets at a time.

    A move is made if the lobby stays legal, and if it does not take their ratings further from the
    lobby's than the better roles are worth.
    """

    def __init__(self, demands: Demands, finisher: Finisher, lineup: Lineup) -> None:
        self.lineup: Lineup = lineup
        self.work: Attempt = Attempt(None, 0, False)
        self._demands: Demands = demands
        self._finisher: Finisher = finisher
        self._centre: float = mean_strength(lineup.total)
        self._tries_left: int = MOST_RECASTS_TRIED

    def run(self) -> None:
        at: int = 0
        while at < len(self.lineup.entries) and self._tries_left > 0:
            at = 0 if self._improve(at) else at + 1

    def _improve(self, at: int) -> bool:
        sitting = self.lineup.entries[at]
        if not sitting.kind.off_role_points:
            return False
        for better in castings_of(ticket_of(sitting)):
            if better.kind.off_role_points < sitting.kind.off_role_points:
                is_full: bool = self.lineup.plan.size == sitting.kind.stage.largest_first[0]
                if (not is_full and self._tries(at, better, at, better)) or self._swaps(at, better):
                    return True
        return False

    def _swaps(self, at: int, better: Entry) -> bool:
        """Whether another ticket could make way for that casting, and has."""
        entries = self.lineup.entries
        for other_at in range(len(entries)):
            ticket = ticket_of(entries[other_at])
            if other_at != at and ticket.kind.other_castings is not None:
                for other in castings_of(ticket):
                    is_a_move: bool = other.kind is not entries[other_at].kind
                    if is_a_move and self._tries(at, better, other_at, other):
                        return True
        return False

    def _tries(self, at: int, one: Entry, other_at: int, other: Entry) -> bool:
        before, demands = self.lineup.entries, self._demands
        off_role: float = _off_role(before[at]) - _off_role(one)
        off_role += _off_role(before[other_at]) - _off_role(other)
        nearer: float = self._distance(before[at]) - self._distance(one)
        nearer += self._distance(before[other_at]) - self._distance(other)
        if off_role <= TOLERANCE or off_role + nearer < 0:
            return False
        self._tries_left -= 1 if len(before) <= MOST_EXACT_UNITS else len(before) // 4
        self.work.steps += 1
        entries = before[:]
        entries[at], entries[other_at] = one, other
        lineup = self._finisher.lineup_of(entries, self.work) if self._tries_left > 0 else None
        if lineup is None:
            return False
        for entry in entries:
            if entry is not one and not demands.get_on(entry, one):
                return False
            if entry is not other and not demands.get_on(entry, other):
                return False
        self.lineup = lineup
        return True

    def _distance(self, entry: Entry) -> float:
        numbers = entry.kind.numbers
        return numbers.at[PLAYERS] * abs(mean_strength(numbers) - self._centre)


def _off_role(entry: Entry) -> float:
    return entry.kind.numbers.at[PLAYERS] * entry.kind.off_role_points
