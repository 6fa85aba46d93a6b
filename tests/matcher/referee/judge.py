"""The matching rules by brute force, sharing no code with the matcher but its `Query`."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations, product
from math import inf

from evenmatch import Query

# "Exactly at a limit" must survive the rounding of a mean.
SLACK = 1e-7
parsed = cache(Query)


@dataclass(frozen=True, eq=False)
class Waiting:
    fields: dict
    since: float
    order: int
    players: tuple

    def __getattr__(self, name):
        return self.fields.get(name)

    def __repr__(self):
        return self.ticket_id

    @property
    def place_in_line(self):
        return not self.backfill, self.since, self.order


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def width(values):
    return max(values, default=0) - min(values, default=0)


class Judge:
    """One queue's rules at one moment. A group is a tuple of tickets, any backfill first."""

    def __init__(self, queue, ratings, leans, now):
        self.queue, self.ratings, self.leans, self.now = queue, dict(ratings), dict(leans), now
        self.teams, self.team_size = queue.get("teams", 1), queue.get("team_size")
        self.is_rated = self.teams > 1 or bool(
            queue.keys() & {"ladder", "bracket", "max_team_gap", "max_team_spread"}
        )
        self.compatible = cache(self._compatible)

    def patience(self, ticket):
        return ticket.fields.get("patience_sec", self.queue.get("patience_sec", 300))

    def wait(self, ticket):
        """A last sweep that comes late reaches no rung beyond the ticket's patience."""
        return min(self.now - ticket.since, self.patience(ticket))

    def rung(self, ladder, *tickets):
        return [rung for rung in ladder if rung["at_sec"] <= max(map(self.wait, tickets))][-1]

    def limit(self, name, tickets):
        limit = self.queue.get(name, inf)
        return self.rung(limit, *tickets)["value"] if isinstance(limit, list) else limit

    def player_rating(self, ticket, player):
        return (ticket.ratings or {}).get(player, self.ratings.get(player, 1500))

    def player_shift(self, player):
        return self.queue.get("form_delta", 0) * self.leans.get(player, 0)

    def rating(self, ticket):
        return mean(self.player_rating(ticket, player) for player in ticket.players)

    def shift(self, ticket):
        return mean(map(self.player_shift, ticket.players))

    def query(self, ticket):
        return parsed(self.rung(ticket.queries, ticket)["query"] if ticket.queries else "")

    def properties(self, ticket):
        added = {"rating": self.rating(ticket)} if self.is_rated else {}
        return {**added, **(ticket.properties or {}), "player": list(ticket.players)}

    def accepts(self, a, b):
        by_both = self.queue.get("bracket_by") == "both"
        bracket = self.limit("bracket", [a] if by_both else [a, b]) + SLACK
        return (
            self.query(a).matches(self.properties(b))
            and self.rating(b) + max(self.shift(b), 0) >= self.rating(a) + self.shift(a) - bracket
            and self.rating(b) + min(self.shift(b), 0) <= self.rating(a) + bracket
        )

    def _compatible(self, a, b):
        return (
            not (a.backfill and b.backfill)
            and set(a.players).isdisjoint(b.players)
            and self.accepts(a, b)
            and self.accepts(b, a)
        )

    def allows_size(self, ticket, size, joins_a_backfill):
        if size % (ticket.multiple_of or 1):
            return False
        if not ticket.ranges:
            return joins_a_backfill or size == self.teams * self.team_size
        rung = self.rung(ticket.ranges, ticket)
        return rung["min"] <= size <= rung["max"]

    def regions(self, group):
        """Those that suit everyone, or None if no one cares."""
        reach = [
            {
                region
                for region, ping in ticket.pings.items()
                if ping <= self.limit("max_ping_ms", [ticket])
            }
            for ticket in group
            if ticket.pings
        ]
        if region := (group[0].backfill or {}).get("region"):
            reach.append({region})
        return set.intersection(*reach) if reach else None

    def roster(self, backfill):
        teams = backfill.backfill.get("teams") or [backfill.players]
        return [[player for player in team if player in backfill.players] for team in teams]

    def team_sizes(self, group, size):
        """Every way that the teams may be sized."""
        most = self.team_size or size
        if group[0].backfill:
            ways = {tuple(map(len, self.roster(group[0])))}
            for _ in range(size - len(group[0].players)):
                ways = {
                    (*way[:team], players + 1, *way[team + 1 :])
                    for way in ways
                    for team, players in enumerate(way)
                    if players == min(way) < most
                }
            return ways
        if size > self.teams * most:
            return set()
        if self.teams > 1 and (self.teams > 4 or most == 1) and size % most == 0 and size > most:
            return {(most,) * (size // most)}
        return set() if size % self.teams else {(size // self.teams,) * self.teams}

    def role_choices(self, ticket, player):
        if held := ((ticket.backfill or {}).get("roles") or {}).get(player):
            return [held]
        return (ticket.roles or {}).get(player)

    def role_cost(self, team, roles):
        """The sum of places down the players' lists, or inf if one has a role not listed."""
        cost = 0
        for (ticket, player), role in zip(team, roles):
            if choices := self.role_choices(ticket, player):
                cost += choices.index(role) if role in choices else inf
        return cost

    def least_role_cost(self, team):
        seats = [role for role, n in self.queue.get("roles", {}).items() for _ in range(n)]
        if not seats:
            return 0
        return min(self.role_cost(team, roles) for roles in permutations(seats, len(team)))

    def strength(self, team):
        return mean(self.player_rating(t, p) + self.player_shift(p) for t, p in team)

    def gap(self, teams):
        return width([self.strength(team) for team in teams if team])

    def keeps_spread(self, team, limit):
        widest_party = max(
            (width([self.player_rating(t, p) for t, p in team if t is own]) for own, _ in team),
            default=0,
        )
        spread = width([self.player_rating(t, p) for t, p in team])
        return spread <= max(limit, widest_party) + SLACK

    def splits(self, group):
        """Every legal split of a group whose tickets accept each other, as (ticket, player)s."""
        size, backfill = sum(len(t.players) for t in group), group[0].backfill and group[0]
        joiners = group[1:] if backfill else group
        is_placed = not group[0].backfill or "region" in group[0].backfill
        checks_ping = is_placed and "max_ping_ms" in self.queue
        if not joiners or (checks_ping and self.regions(group) == set()):
            return
        if not all(self.allows_size(t, size, backfill and t is not backfill) for t in group):
            return
        gap, spread = self.limit("max_team_gap", group), self.limit("max_team_spread", group)
        for sizes in self.team_sizes(group, size):
            seated = self.roster(backfill) if backfill else [[] for _ in sizes]
            for numbers in product(range(len(sizes)), repeat=len(joiners)):
                teams = [[(backfill, player) for player in team] for team in seated]
                for ticket, number in zip(joiners, numbers):
                    teams[number] += [(ticket, player) for player in ticket.players]
                if (
                    tuple(map(len, teams)) == sizes
                    and self.gap(teams) <= gap + SLACK
                    and all(self.keeps_spread(team, spread) for team in teams)
                    and all(self.least_role_cost(team) < inf for team in teams)
                ):
                    yield teams

    def is_legal(self, group):
        pairs = combinations(group, 2)
        return all(self.compatible(a, b) for a, b in pairs) and any(self.splits(group))

    def lobbies(self, anchor, others):
        """Every legal group of this ticket and some of the others, who are no backfills."""
        ranges = anchor.ranges or [{"max": self.teams * self.team_size}]
        most = max(rung["max"] for rung in ranges)

        def grow(group, room, rest):
            if any(self.splits(group)):
                yield group
            for n, ticket in enumerate(rest):
                if len(ticket.players) <= room and all(self.compatible(t, ticket) for t in group):
                    yield from grow((*group, ticket), room - len(ticket.players), rest[n + 1 :])

        return grow((anchor,), most - len(anchor.players), others)
