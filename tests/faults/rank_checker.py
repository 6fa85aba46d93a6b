"""The judge of visible ranks, with its own idea of the rules."""

from math import inf

from tests.faults.deployment import RETUNED
from tests.faults.rating_checker import careers, stated_cause

DIVISION_POINTS = 100
DAY_SEC = 86_400
# Once faults have stopped, decay is published within this long of being due.
DECAY_GRACE_SEC = 15


def ranks_follow_the_rules(history):
    for (name, player), paired, unpaid in careers(history):
        ladder = history.first_ladders.get(name, {})
        if "rank" in ladder and name not in RETUNED and not unpaid:
            climb = Climb(ladder, player, history.early_sec)
            for rating, step in paired:
                yield from (f"{rating} {what}" for what in climb.faults_in(rating, step))
            if (name, player) in history.ladders.held and climb.decays_at() < (
                history.now - DECAY_GRACE_SEC
            ):
                yield f"{player} is idle in {name}, and has not decayed"


class Climb:
    """One player's rank, as a total of points from the very bottom."""

    def __init__(self, ladder, player, early_sec):
        self._player, self._early_sec = player, early_sec
        self._rules, self._placement_games = ladder["rank"], ladder["placement_games"]
        self._tiers = sorted(ladder["tiers"], key=ladder["tiers"].get)
        self._tier_points = self._rules["divisions"] * DIVISION_POINTS
        self._total = None
        self._idle_since, self._decayed = inf, 0
        # The games for which a loss may, and must, be kept from dropping a tier.
        self._may_shield = self._must_shield = 0

    def faults_in(self, rating, step):
        rank, before = rating["rank"], None if step and step.is_first else self._total
        self._total = total = rank and self._total_of(rank)
        is_due = step.games_this_season >= self._placement_games if step else before is not None
        if is_due != (rank is not None):
            yield "should have a rank" if is_due else "has a rank during placement"
        if rank and not self._is_on_the_scale(rank):
            yield "has no such rank"
        is_game = step is not None and step.cause == "result"
        if before is not None and total is not None:
            if total - before != rank["change"]:
                yield f"does not follow from {before} points"
            if is_game:
                yield from self._faults_in_a_game(step.team_of(self._player), before, total)
            elif stated_cause(rating) == "decay":
                yield from self._faults_in_decay(rating["at"], before, total)
            elif step is None and total != before:
                yield "moved for no cause"
        if is_game or (step and step.cause == "rating"):
            self._idle_since, self._decayed = step.at, 0
        self._count_shield(is_game, before, total)

    def decays_at(self):
        """For the first time since the last game."""
        if self._decayed or self._total is None or not self._is_high_enough_to_decay(self._total):
            return inf
        return self._idle_since + self._rules["decay"]["after_days"] * DAY_SEC

    def _faults_in_a_game(self, team, before, total):
        if self._player in team.get("joined", ()):
            if total < before:
                yield "costs points to a player who joined late"
        elif team["rank"] == 1:
            if total <= before:
                yield "is a win that gained nothing"
        elif total >= before:
            is_at_a_floor = before == self._tier(before) * self._tier_points
            if total > before or not (before == 0 or (self._may_shield and is_at_a_floor)):
                yield "is a loss that cost nothing"
        elif self._must_shield and self._tier(total) < self._tier(before):
            yield "drops a tier that was only just reached"

    def _faults_in_decay(self, at, before, total):
        idle_sec = at - self._idle_since + self._early_sec
        self._decayed += before - total
        if self._decayed < 0:
            yield "gains by decay"  # It may only be undone, for a game that is reported late.
        elif total < before and not self._is_high_enough_to_decay(before):
            yield "decays below the tier from which ranks do"
        elif total < before and idle_sec < self._rules["decay"]["after_days"] * DAY_SEC:
            yield f"decays after only {idle_sec:.1f} s"

    def _count_shield(self, is_game, before, total):
        if total is not None and (before is None or self._tier(total) > self._tier(before)):
            self._may_shield = self._rules["shield_games"]
            self._must_shield = self._may_shield if is_game and before is not None else 0
        elif is_game:
            self._may_shield = max(self._may_shield - 1, 0)
            self._must_shield = max(self._must_shield - 1, 0)
        else:
            self._must_shield = 0

    def _total_of(self, rank):
        tier = self._tiers.index(rank["tier"])
        below = 0 if tier == len(self._tiers) - 1 else self._rules["divisions"] - rank["division"]
        return tier * self._tier_points + below * DIVISION_POINTS + rank["points"]

    def _is_on_the_scale(self, rank):
        if rank["tier"] == self._tiers[-1]:
            return rank["division"] == 1 and rank["points"] >= 0
        is_a_division = 1 <= rank["division"] <= self._rules["divisions"]
        return is_a_division and 0 <= rank["points"] < DIVISION_POINTS

    def _tier(self, total):
        return min(total // self._tier_points, len(self._tiers) - 1)

    def _is_high_enough_to_decay(self, total):
        return self._tier(total) >= self._tiers.index(self._rules["decay"]["from_tier"])
