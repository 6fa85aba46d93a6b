"""Small drawn pools with roles, judged by trying every seating. The judge is its own code."""

import os
import random
from itertools import combinations, permutations
from statistics import fmean

import pytest

from evenmatch import Events
from evenmatch.schemas.records import Rating
from tests.matcher.helpers import matcher_for, play

SEEDS = int(os.environ.get("EVENMATCH_TEST_SEEDS", 120))
SHAPES = [{"tank": 1, "dps": 1}, {"tank": 1, "dps": 2}, {"tank": 1, "dps": 1, "support": 1}]
LIMITS = {"bracket": 300, "max_team_gap": 40, "max_team_spread": 220, "max_role_gap": 90}
TANK_RULE = {"of": "sum((role == 'tank') * gear)", "per": "team", "min": 2}
BONUS = 60.0
ROUNDING = 1e-6


class DrawnPool:
    def __init__(self, seed):
        rng = random.Random(seed)
        self.roles = rng.choice(SHAPES)
        self.seats = [role for role, seats in self.roles.items() for _ in range(seats)]
        self.queue = {"teams": 2, "roles": self.roles, "mode": "squad", "patience_sec": 50}
        self.queue |= dict(rng.sample(sorted(LIMITS.items()), rng.randint(1, 3)))
        self.queue |= {"rules": {"tank": TANK_RULE}} if rng.random() < 0.3 else {}
        self.queue |= {"target_wait_sec": 5, "costs": {"role_gap": 1}} if rng.random() < 0.4 else {}
        self.tickets, self.ratings, self.counts_at, self.takes, self.gear = [], [], {}, {}, {}
        for n in range(rng.randint(len(self.seats) * 2 - 1, len(self.seats) * 2 + 1)):
            players = [f"p{n}.{k}" for k in range(1 + (rng.random() < 0.25))]
            ticket = {"ticket_id": f"t{n}", "players": players, "at": 0.0}
            ticket |= {"roles": {}, "role_ratings": {}, "attributes": {}}
            for player, seat in zip(players, rng.sample(self.seats, len(players))):
                self.draw_player(rng, ticket, player, seat)
            self.tickets.append(ticket)

    def draw_player(self, rng, ticket, player, seat):
        others = [role for role in self.roles if role != seat]
        self.takes[player] = [seat, *rng.sample(others, rng.randint(0, len(others)))]
        rng.shuffle(self.takes[player])
        if len(self.takes[player]) < len(self.roles) or rng.random() < 0.5:
            ticket["roles"][player] = self.takes[player]
        self.gear[player] = rng.randint(1, 4)
        ticket["attributes"][player] = {"gear": self.gear[player]}
        base, in_mode = rng.gauss(1500, 60), rng.gauss(0, 30)
        by_role = {role: rng.gauss(base, 90) for role in self.roles if rng.random() < 0.8}
        self.ratings.append(
            Rating(player, base, by_role=by_role, by_mode={"squad": base + in_mode, "duel": 0.0})
        )
        own = {role: rng.gauss(1500, 90) for role in self.roles if rng.random() < 0.2}
        ticket["role_ratings"][player] = own
        bonus = BONUS * (len(ticket["players"]) > 1)
        for role in self.roles:
            self.counts_at[player, role] = own.get(role, by_role.get(role, base) + in_mode) + bonus

    def is_legal(self, teams):
        """Each team is a list of (player, role)."""
        limits = dict.fromkeys(LIMITS, 1e9) | self.queue
        for team in teams:
            if sorted(role for _, role in team) != sorted(self.seats):
                return False
            if any(role not in self.takes[player] for player, role in team):
                return False
            if "rules" in self.queue and self.gear[{r: p for p, r in team}["tank"]] < 2:
                return False
            widths = [width(self.counts_at[seat] for seat in own) for own in by_ticket(team)]
            allowed = max(limits["max_team_spread"], *widths)
            if width(self.counts_at[seat] for seat in team) > allowed + ROUNDING:
                return False
        return (
            self.gap(by_ticket(teams[0] + teams[1])) <= limits["bracket"] + ROUNDING
            and self.gap(teams) <= limits["max_team_gap"] + ROUNDING
            and max(self.role_gaps(teams)) <= limits["max_role_gap"] + ROUNDING
        )

    def gap(self, groups):
        return width(fmean(self.counts_at[seat] for seat in group) for group in groups)

    def role_gaps(self, teams):
        return [self.gap([[s for s in team if s[1] == r] for team in teams]) for r in self.roles]

    def has_a_lobby(self, tickets):
        teams = [
            (set(players), list(zip(players, roles)))
            for count in range(1, len(self.seats) + 1)
            for some in combinations(tickets, count)
            if len(players := [p for each in some for p in each["players"]]) == len(self.seats)
            for roles in set(permutations(self.seats))
            if all(role in self.takes[player] for player, role in zip(players, roles))
        ]
        pairs = combinations(teams, 2)
        return any(a[0].isdisjoint(b[0]) and self.is_legal([a[1], b[1]]) for a, b in pairs)


def width(numbers):
    numbers = list(numbers)
    return max(numbers) - min(numbers)


def by_ticket(seats):
    tickets = {player.split(".")[0] for player, _ in seats}
    return [[seat for seat in seats if seat[0].split(".")[0] == each] for each in tickets]


def judge(pool, queue):
    """Returns how many lobbies formed."""
    matcher = matcher_for(**queue)
    for rating in [*pool.ratings, Rating("someone", 1500.0, party_bonus=(BONUS,))]:
        matcher.apply(rating, 0.0)
    events = Events()
    for ticket in pool.tickets:
        events.lobbies += play(matcher, [ticket]).lobbies
    while (due := matcher.next_due()) is not None and due <= queue["patience_sec"]:
        events.lobbies += matcher.sweep(due).lobbies
    for lobby in events.lobbies:
        teams = [list(team.roles.items()) for team in lobby.teams]
        assert pool.is_legal(teams), "an illegal lobby"
        told = {p: r + each.party_bonus for each in lobby.details for p, r in each.ratings.items()}
        for team, seats in zip(lobby.teams, teams):
            counted = [pool.counts_at[seat] for seat in seats]
            assert [told[player] for player, _ in seats] == pytest.approx(counted)
            assert team.rating == pytest.approx(fmean(counted))
        if lobby.costs:
            assert lobby.costs["role_gap"] == pytest.approx(fmean(pool.role_gaps(teams)), abs=0.01)
    seated = [ticket_id for lobby in events.lobbies for ticket_id in lobby.tickets]
    assert len(seated) == len(set(seated))
    left = [each for each in pool.tickets if each["ticket_id"] not in seated]
    assert not pool.has_a_lobby(left), "a legal lobby was left"
    return len(events.lobbies)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_lobby_is_legal_in_its_roles_and_none_is_left(seed):
    pool = DrawnPool(seed)
    judge(pool, pool.queue)


@pytest.mark.parametrize(
    ("change", "fault"),
    [({"max_role_gap": 1e6}, "an illegal lobby"), ({"max_role_gap": 1}, "a legal lobby was left")],
)
def test_a_matcher_with_another_limit_is_caught(change, fault):
    with pytest.raises(AssertionError, match=fault):
        for pool in map(DrawnPool, range(60)):
            judge(pool, pool.queue | change if "max_role_gap" in pool.queue else pool.queue)
