"""Turns a lineup into the record that game servers get."""

from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.engine.columns import PLAYERS, mean_strength
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.odds import quality, win_chances
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import Entry
from evenmatch.schemas.records import Backfill, Lobby, Team, TicketDetails

ID_BYTES = 12
_BLANK_DIGEST = blake2b(digest_size=ID_BYTES)  # Copying it is quicker than making one.


def record_of(lineup: Lineup, rules: QueueRules, now: Any, version: int | None) -> Lobby | Backfill:
    """A backfill's revision is left at 0: it is numbered when its players are seated."""
    first = lineup.entries[0]
    request = first.backfill
    joiners: list[Entry] = lineup.entries if request is None else lineup.entries[1:]
    ids = [entry.ticket_id for entry in joiners]
    teams = _teams(lineup, joiners, rules)
    details: list[Any] = [None] * len(joiners)
    # Empty dicts would be a third of the record's size, so its details share these.
    no_attributes: dict[str, Any] = {}
    no_ratings: dict[str, Any] = {}
    for n in range(len(joiners)):
        entry, ratings = joiners[n], no_ratings
        if rules.is_rated:
            ratings = _ratings_of(entry, teams[lineup.team(lineup.pinned + n)].roles, rules)
        details[n] = _details(entry, entry.attributes or no_attributes, ratings, now)
    score: float = (
        quality(lineup.gap(), rules.spread.widest.excess(lineup)) if rules.is_rated else 1.0
    )
    region = lineup.region or rules.regions.choose(lineup)
    shared: dict[str, list[str]] = {}
    if rules.measures is not None:
        shared = rules.measures.shared(lineup, region)
    pool, queue, ladder = first.pool, first.terms.schedule.queue, rules.skill.ladder
    costs = lineup.costs or {}
    if request is not None:
        return Backfill(
            request.lobby_id, now, pool, queue, ids, teams, region, score, ladder, details, 0,
            shared, costs, version,
        )  # fmt: skip
    # The time is part of the id because a ticket's id may be used again once it is forgotten.
    digest = _BLANK_DIGEST.copy()
    digest.update("\0".join([pool, str(int(now * 1000))] + ids).encode("utf-8", "surrogatepass"))
    lobby_id = digest.hexdigest()
    if len(teams) > 1:
        teams = _shuffled(teams, lineup, rules, lobby_id)
    return Lobby(
        lobby_id,
        now,
        pool,
        queue,
        ids,
        teams,
        region,
        score,
        ladder,
        details,
        shared,
        costs,
        version,
        rules.settings.mode,
    )


def _ratings_of(entry: Entry, roles: dict[str, str], rules: QueueRules) -> dict[str, Any]:
    ratings: dict[str, Any] = {}
    for player in entry.players:
        ratings[player] = rules.skill.rating_of(entry, player, roles.get(player))
    return ratings


def _details(entry: Entry, attributes: Any, ratings: Any, now: float) -> TicketDetails:
    return TicketDetails(
        entry.ticket_id,
        entry.players,
        entry.party_id,
        entry.properties.copy(),
        entry.terms.last_query,
        attributes,
        ratings,
        max(now - entry.since, 0.0),
        entry.kind.party_bonus,
    )


def _teams(lineup: Lineup, joiners: list[Entry], rules: QueueRules) -> list[Team]:
    first = lineup.entries[0]
    count: int = lineup.plan.teams
    players: list[list[str]] = []
    for _ in range(count):
        players.append([])
    if first.backfill is not None:
        players = [list(team) for team in rules.seats.teams_of(first.backfill, first.players)]
    for n in range(len(joiners)):
        joined: list[str] = players[lineup.team(lineup.pinned + n)]
        for player in joiners[n].players:
            joined.append(player)
    means: list[Any] = [None] * count
    chances: list[Any] = [None] * count
    if rules.is_rated:
        playing = [team for team in range(count) if lineup.tallies[team].at[PLAYERS]]
        for team in playing:
            means[team] = mean_strength(lineup.tallies[team])
        if count > 1:
            odds = dict(zip(playing, win_chances([means[team] for team in playing])))
            chances = [odds.get(team, 0.0) for team in range(count)]
    teams: list[Team] = []
    for team in range(count):
        shape, seated = rules.seats.shapes[team], players[team]
        roles = {} if rules.roles is None else dict(zip(seated, rules.roles.given(lineup, team)))
        open_seats = shape.size - len(seated) if shape.size else 0
        teams.append(Team(seated, means[team], roles, chances[team], shape.name, open_seats))
    return teams


def _shuffled(teams: list[Team], lineup: Lineup, rules: QueueRules, lobby_id: str) -> list[Team]:
    """Alike teams change places by the lobby's id, so that no side goes to the longest wait."""
    dice = int.from_bytes(blake2b(lobby_id.encode()).digest())
    sorts = lineup.plan.sorts
    for team in range(1, len(teams)):
        alike = [each for each in range(team + 1) if sorts.at[each] == sorts.at[team]]
        if lineup.plan.is_packed:
            alike = [
                each for each in alike if bool(teams[each].players) == bool(teams[team].players)
            ]
        dice, drawn = divmod(dice, len(alike))
        teams[team], teams[alike[drawn]] = teams[alike[drawn]], teams[team]
    shapes = rules.seats.shapes
    if shapes[0].name is None:
        return teams
    return [replace(teams[n], name=shapes[n].name) for n in range(len(teams))]
