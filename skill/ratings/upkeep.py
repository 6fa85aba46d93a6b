"""What changes a ladder's players between their games: imports, seasons and idleness."""

from evenmatch.schemas.records import Rating, Season
from evenmatch.skill.ratings import ledger
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.skill.ratings.values import Player

MAX_SEASONS = 2000


def overwrite(ladder: Ladder, rating: Rating, now: float) -> list[Rating]:
    name, skill = rating.player, ladder.model.imported(rating)
    ratings = ladder.announce_to([name], now)
    old = ladder.players.get(name)
    # No refund moves an imported rating, but the player's opponents may still be due one.
    player = Player(skill, len(ladder.seasons), rating.games, None, rating.birth_date)
    if old:
        player.ledger = ledger.settled(old.ledger)
        player.games_out_of_reach = old.games_out_of_reach
    move = ladder.ranking.take_import(old, player, rating, now) if ladder.ranking else None
    ladder.store(name, player)
    change = skill.rating - old.skill.rating if old else 0.0
    return [*ratings, ladder.report(name, player, change, now, move)]


def start_season(ladder: Ladder, season: Season) -> bool:
    """False for a repeat. The reset holds at once; `announce` publishes it piece by piece."""
    for known, keep in ladder.seasons:
        if known == season.season:
            if keep != season.keep:
                raise RefusedError(
                    "id_in_use", f"season {known!r} has already started, with keep {keep}"
                )
            return False
    if len(ladder.seasons) >= MAX_SEASONS:
        raise RefusedError(
            "limit", f"ladder {ladder.name!r} has had {MAX_SEASONS} seasons, the most"
        )
    ladder.seasons.append((season.season, season.keep))
    ladder.find_unannounced()
    return True


def decay(ladder: Ladder, until: float, most: float, now: float) -> list[Rating]:
    """The ranks of the idle. It looks at no more than `most` players."""
    ratings: list[Rating] = []
    while ladder.ranking and most > 0 and (reminder := ladder.ranking.reminders.pop_before(until)):
        most -= 1
        reminded_at, name = reminder
        # Whoever is behind is watched again once they have caught up.
        if (player := ladder.players.get(name)) is None or ladder.is_behind(player):
            continue
        if move := ladder.ranking.decay_if_due(player, reminded_at, until):
            ladder.store(name, player)
            ratings.append(ladder.report(name, player, 0.0, now, move))
        else:
            ladder.ranking.watch(name, player)
    return ratings


def announce(ladder: Ladder, most: int, now: float) -> list[Rating]:
    ratings: list[Rating] = []
    while ladder.unannounced and len(ratings) < most:
        ratings += ladder.announce_to([ladder.unannounced.pop()], now)
    return ratings
