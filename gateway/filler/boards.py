"""Keeps the leaderboards: how many hold each point, and where each player last played."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import floor

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import EVERYWHERE, from_json, seating_from
from evenmatch.schemas.records import Outcome, Seating

# A row of `ratings`: its ladder, its region, and its place, which is None if it is on no board.
Standing = tuple[str, str | None, float | None]
Seat = tuple[str, str | None]  # a player, and their lobby's region

_WITH_LAST_REGION = (
    "SELECT player, ladder, region, place, ("
    "  SELECT played_in FROM mentions JOIN seatings USING (lobby_id)"
    "  WHERE mentions.player = ratings.player AND is_theirs = 1 AND played_in IS NOT NULL"
    "  ORDER BY mentions.at DESC LIMIT 1"
    ") FROM ratings WHERE player IN"
)


def recount(db: Connection, gone: Iterable[Standing], come: Iterable[Standing]) -> None:
    moves = Counter[tuple[str, str, int]]()
    for standings, step in ((gone, -1), (come, 1)):
        for ladder, region, place in standings:
            if place is not None:
                moves[ladder, EVERYWHERE, floor(place)] += step
                if region:
                    moves[ladder, region, floor(place)] += step
    db.insert(
        "board_points",
        [(*key, count) for key, count in moves.items() if count],
        "ON CONFLICT (ladder, region, point) "
        "DO UPDATE SET players = board_points.players + excluded.players",
    )


def follow_regions(db: Connection, records: Sequence[object], newly_rated: Iterable[str]) -> None:
    """Once the records are stored. A lobby and its abort may be read in either order."""
    seatings = [each for each in records if isinstance(each, Seating) and each.region]
    aborts = [each for each in records if isinstance(each, Outcome) and each.of == "abort"]
    lobby_ids = {each.lobby_id for each in seatings} | {each.id for each in aborts}
    aborted = aborted_among(db, lobby_ids)
    bodies = db.among("SELECT body FROM seatings WHERE lobby_id IN", aborted)
    unplayed = _seats_in(seating_from(body) for [body] in bodies)
    db.run_each("UPDATE seatings SET played_in = NULL WHERE lobby_id = ?", [[it] for it in aborted])
    # Most play where they played before, and then it does not matter which lobby is the latest.
    seats, sql = _seats_in(seatings), "SELECT player, region FROM ratings WHERE player IN"
    rated = set(db.among(sql, {player for player, _ in seats}))
    moved = {player for player, _ in seats - rated}.intersection(player for player, _ in rated)
    relocate(db, moved.union(newly_rated, (player for player, _ in unplayed)), unplayed)


def relocate(db: Connection, players: Collection[str], unplayed: Collection[Seat] = ()) -> None:
    """To the region of their latest lobby.

    If none is kept any more, they stay where they are, unless an aborted lobby was there.
    """
    rows = db.among(_WITH_LAST_REGION, players)
    regions = {
        player: latest or region
        for player, _, region, _, latest in rows
        if latest or (region and (player, region) not in unplayed)
    }
    moves = [
        (player, ladder, old, place, regions.get(player))
        for player, ladder, old, place, _ in rows
        if old != regions.get(player)
    ]
    recount(
        db,
        [(ladder, old, place) for _, ladder, old, place, _ in moves],
        [(ladder, new, place) for _, ladder, _, place, new in moves],
    )
    db.run_each(
        "UPDATE ratings SET region = ? WHERE player = ? AND ladder = ?",
        [(new, player, ladder) for player, ladder, _, _, new in moves],
    )


def aborted_among(db: Connection, lobby_ids: Collection[str]) -> set[str]:
    found = db.among("SELECT lobby_id, command, body FROM outcomes WHERE lobby_id IN", lobby_ids)
    return {
        lobby_id
        for lobby_id, command, body in found
        if command == "abort" and from_json(body, Outcome).done
    }


def _seats_in(seatings: Iterable[Seating]) -> set[Seat]:
    return {(it, each.region) for each in seatings for team in each.teams for it in team.players}
