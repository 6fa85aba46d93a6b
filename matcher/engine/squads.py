"""Builds a lobby of many teams team by team, each with its mean in one window as wide as the gap.

The windows with the most players near them are tried first. In each, the tickets that are hardest
to place start teams: the largest parties, and of those the furthest from the window.
"""

from math import inf

from evenmatch.kernel.arrays import Floats, whole
from evenmatch.matcher.engine.columns import PLAYERS, SEATS, STRENGTH, mean_strength
from evenmatch.matcher.engine.constraints import Constraint
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.finish import MOST_EXACT_UNITS, Finisher
from evenmatch.matcher.engine.gate import Gate
from evenmatch.matcher.engine.goal import Attempt, Goal
from evenmatch.matcher.engine.ordering import lowest_first
from evenmatch.matcher.engine.plans import Lineup, Plan
from evenmatch.matcher.store.entry import Entry

MOST_TEAMS_GROWN = 4
WINDOWS_PER_GAP = 4
MOST_WINDOWS = 48
WINDOWS_TRIED = 8
# Later windows are tried only if one of the first made this share of the teams.
WINDOWS_ALWAYS_TRIED = 2
NEAR_MISS = 0.75
# Players this far from a window's middle count half toward its crowd.
CROWD_POINTS = 150.0
LOOKS_PER_STEP = 32
LOOKS_PER_TEAM = 2_000
# Where the first candidates cost least, those who hold this many lobbies' seats are tried alone.
CHEAPEST_LOBBIES = 1.15


def suits_squads(plan: Plan) -> bool:
    has_many: bool = plan.teams > MOST_TEAMS_GROWN and plan.largest_team > 1
    return has_many and plan.is_exact and plan.size > MOST_EXACT_UNITS


class Squads:
    """One attempt at one goal."""

    def __init__(self, demands: Demands, finisher: Finisher, goal: Goal) -> None:
        self._demands: Demands = demands
        self._finisher: Finisher = finisher
        self._goal: Goal = goal
        self._attempt: Attempt = Attempt(None, 0, False)
        self._rung: int = 0
        self._oldest_rung: int = 0
        # The window in which each team's mean must lie.
        self._low: float = -inf
        self._high: float = inf
        # The team being made; its tally after each member; and the lobby's after each member.
        self._team: list[Entry] = []
        columns, depths = demands.columns, range(goal.plan.largest_team + 1)
        self._tallies: list[Floats] = [columns.new() for _ in depths]
        self._totals: list[Floats] = [columns.new() for _ in depths]
        self._total: Floats = self._totals[0]  # of the teams that are made
        self._looks: int = 0
        self._most_made: int = 0

    def build(self, candidates: list[Entry], cheapest_first: bool, most_steps: int) -> Attempt:
        attempt = self._attempt
        if cheapest_first:
            few = _first_seats(candidates, CHEAPEST_LOBBIES * self._goal.plan.size)
            if len(few) < len(candidates):
                attempt.lineup = self._at_some_rung(few, most_steps)
        if attempt.lineup is None:
            attempt.lineup = self._at_some_rung(candidates, most_steps)
        attempt.gave_up = attempt.lineup is None
        return attempt

    def _at_some_rung(self, candidates: list[Entry], most_steps: int) -> Lineup | None:
        """The teams are built to the limits of one rung, which the picks must then have reached."""
        by_newest: bool = self._demands.by_newest
        own_rung: int = self._goal.anchor.kind.rung
        rung: int = self._goal.loosest_rung
        while True:
            ready = [e for e in candidates if e.kind.rung >= rung] if by_newest else candidates
            self._rung, self._oldest_rung = rung, own_rung if by_newest else rung
            lineup = self._in_some_window(ready, most_steps)
            if lineup is not None or rung == (0 if by_newest else own_rung):
                return lineup
            rung = rung - 1 if by_newest else own_rung

    def _in_some_window(self, candidates: list[Entry], most_steps: int) -> Lineup | None:
        anchor, plan, balance = self._goal.anchor, self._goal.plan, self._demands.balance
        gap: float = inf
        if balance is not None:
            gap = balance.limit.at[self._oldest_rung if balance.by_oldest else self._rung]
        tried: int = 0
        self._most_made = 0
        for middle in _middles(anchor, candidates, gap):
            self._low, self._high = middle - gap / 2, middle + gap / 2
            self._demands.columns.copy(self._total, self._demands.columns.empty)
            if self._make_team(anchor, candidates, 0, plan, 0):
                lineup = self._fill(_hardest_first(candidates, middle), plan)
                tried += 1
                is_far_off: bool = (
                    tried >= WINDOWS_ALWAYS_TRIED and self._most_made < NEAR_MISS * plan.teams
                )
                is_spent: bool = tried == WINDOWS_TRIED or self._attempt.steps > most_steps
                if lineup is not None or is_far_off or is_spent:
                    return lineup
        return None

    def _fill(self, candidates: list[Entry], plan: Plan) -> Lineup | None:
        """The first team is made. Make the others."""
        picks: list[Entry] = []
        teams: list[int] = []
        for team in range(1, plan.teams + 1):
            self._most_made = max(self._most_made, team)
            picks += self._team
            teams += [team - 1] * len(self._team)
            self._demands.columns.copy(self._total, self._totals[len(self._team)])
            if team == plan.teams:
                break
            candidates = self._still_welcome(candidates)
            supply: int = 0
            for entry in candidates:
                supply += entry.kind.seats
            at: int = 0
            # Going on while a near miss is in reach tells whether this is one.
            slack: float = (1 - NEAR_MISS) * plan.size
            while True:
                if at == len(candidates):
                    return None
                if supply < plan.size - self._total.at[SEATS] - slack:
                    return None
                at += 1
                if self._make_team(candidates[at - 1], candidates, at, plan, team):
                    break
                supply -= candidates[at - 1].kind.seats
            candidates = candidates[at:]
        lineup = Lineup(picks, plan, self._demands.by_newest, self._total)
        for n in range(len(teams)):
            lineup.team_of.at[n] = teams[n]
        return self._finisher.finish_teams(lineup, self._attempt)

    def _still_welcome(self, candidates: list[Entry]) -> list[Entry]:
        left: list[Entry] = []
        for entry in candidates:
            if self._gets_on_with_team(entry):
                left.append(entry)
        self._attempt.steps += 1 + len(candidates) // LOOKS_PER_STEP
        return left

    def _gets_on_with_team(self, entry: Entry) -> bool:
        for member in self._team:
            if member is entry or not self._demands.get_on(member, entry):
                return False
        return True

    def _make_team(
        self, first: Entry, candidates: list[Entry], start: int, plan: Plan, team: int
    ) -> bool:
        self._team, self._looks = [], 0
        seats: int = plan.most.at[team]
        is_made: bool = self._admits(first, seats, self._demands.team_gates[team])
        is_made = is_made and self._join(first, candidates, start, seats, team)
        self._attempt.steps += self._looks // LOOKS_PER_STEP
        return is_made

    def _join(
        self, entry: Entry, candidates: list[Entry], start: int, seats: int, team: int
    ) -> bool:
        """Add a ticket to the team, and fill it with others from `start` on."""
        columns, numbers = self._demands.columns, entry.kind.numbers
        depth: int = len(self._team)
        tally = self._tallies[depth + 1]
        columns.add(tally, self._tallies[depth], numbers)
        columns.add(self._totals[depth + 1], self._totals[depth], numbers)
        self._team.append(entry)
        seats -= entry.kind.seats
        if seats == 0 and self._is_sound(tally, team):
            return True
        if seats:
            fitting = self._fitting(candidates, start, seats, team)
            for at in range(len(fitting)):
                if self._looks > LOOKS_PER_TEAM:
                    break
                if self._join(fitting[at], fitting, at + 1, seats, team):
                    return True
        self._team.pop()
        return False

    def _fitting(self, candidates: list[Entry], start: int, seats: int, team: int) -> list[Entry]:
        """Those who could join the team. No one, if they cannot bring its mean into the window."""
        fitting: list[Entry] = []
        lowest: float = inf
        highest: float = -inf
        are_all_players: bool = True
        self._looks += len(candidates) - start
        gate = self._demands.team_gates[team]
        for at in range(start, len(candidates)):
            entry = candidates[at]
            if entry.kind.seats <= seats and self._admits(entry, seats, gate):
                fitting.append(entry)
                mean: float = mean_strength(entry.kind.numbers)
                lowest, highest = min(lowest, mean), max(highest, mean)
                are_all_players = are_all_players and entry.kind.seats == len(entry.players)
        tally = self._tallies[len(self._team)]
        size: float = tally.at[PLAYERS] + seats
        is_too_strong: bool = tally.at[STRENGTH] + seats * lowest > self._high * size
        is_too_weak: bool = tally.at[STRENGTH] + seats * highest < self._low * size
        return [] if are_all_players and (is_too_strong or is_too_weak) else fitting

    def _admits(self, entry: Entry, seats: int, gate: Gate) -> bool:
        """Of one who is known to get on with all of the team but its latest member."""
        kind = entry.kind
        if kind.seats > seats:
            return False
        tally = self._tallies[len(self._team)]
        if kind.seats == seats:
            players: float = tally.at[PLAYERS] + kind.numbers.at[PLAYERS]
            mean: float = (tally.at[STRENGTH] + kind.numbers.at[STRENGTH]) / players
            if not self._low <= mean <= self._high:
                return False
        if not gate.admits_to_team(tally, kind.numbers, self._rung, self._oldest_rung):
            return False
        depth: int = len(self._team)
        if not self._goal.gate.admits(self._totals[depth], kind.numbers, self._rung):
            return False
        if not depth:
            return True
        latest = self._team[depth - 1]
        is_welcome: bool = not gate.has_pairs or gate.allows_pair(latest.kind, kind)
        return is_welcome and self._demands.get_on(latest, entry)

    def _is_sound(self, tally: Floats, team: int) -> bool:
        for constraint in self._demands.of_team[team]:
            if constraint.excess(tally, self._rung_for(constraint)):
                return False
        return True

    def _rung_for(self, constraint: Constraint) -> int:
        return self._oldest_rung if constraint.by_oldest else self._rung


def _first_seats(candidates: list[Entry], seats: float) -> list[Entry]:
    at: int = 0
    while at < len(candidates) and seats > 0:
        seats -= candidates[at].kind.seats
        at += 1
    return candidates[:at]


def _middles(anchor: Entry, candidates: list[Entry], gap: float) -> list[float]:
    """Of windows near the anchor, the one with the most players near it first."""
    own: float = mean_strength(anchor.kind.numbers)
    if gap == inf:
        return [own]
    step: float = max(gap / WINDOWS_PER_GAP, CROWD_POINTS / 12)
    nearest: int = whole(own / step)
    count: int = len(candidates)
    means: Floats = Floats(count)
    seats: Floats = Floats(count)
    for at in range(count):
        kind = candidates[at].kind
        means.at[at], seats.at[at] = mean_strength(kind.numbers), kind.seats
    ranked: list[tuple[float, float]] = []
    for n in range(nearest - MOST_WINDOWS // 2, nearest + MOST_WINDOWS // 2):
        middle: float = own if n == nearest else n * step
        crowd: float = 0.0
        for at in range(count):
            off: float = (means.at[at] - middle) / CROWD_POINTS
            crowd += seats.at[at] / (1 + off * off)
        ranked.append((-crowd, middle))
    return [each[1] for each in sorted(ranked)]


def _hardest_first(candidates: list[Entry], middle: float) -> list[Entry]:
    keys: Floats = Floats(len(candidates))
    for at in range(len(candidates)):
        kind = candidates[at].kind
        points_off: float = abs(mean_strength(kind.numbers) - middle)
        # The fraction is under 1, so it orders only parties of one size.
        keys.at[at] = -kind.seats - points_off / (points_off + CROWD_POINTS)
    return lowest_first(candidates, keys)
