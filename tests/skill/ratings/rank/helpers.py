from itertools import count

from evenmatch.schemas.records import Rating, Refund, Result, ResultTeam, Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater
from tests.skill.ratings.helpers import DAY, compact

DAY_0 = 1_700_000_000
# Bronze begins at 1200, and each tier has 300 points: 1500 is 450, 1600 is 600, and 1900 is 900.
TIERS = "{ bronze = 0, silver = 1400, gold = 1600, diamond = 1900 }"
RANK = '{ divisions = 3, shield_games = 2, decay = { from_tier = "diamond", after_days = 14 } }'


def settings(model="elo", tiers=TIERS, rank=RANK, placement_games=5, keys=""):
    return Settings.from_toml(
        f'[ladders.default]\nmodel = "{model}"\nplacement_games = {placement_games}\n'
        f"tiers = {tiers}\n{f'rank = {rank}' if rank else ''}\n{keys}"
    )


class Studio:
    """A rater as the service drives it, with a clock in days."""

    def __init__(self, **keys):
        self.settings, self.store, self.day = settings(**keys), {}, 0.0
        self.rater = Rater(self.settings, journal=True, unix_time=True)
        self.published, self._ids = [], count()

    @property
    def now(self):
        return DAY_0 + self.day * DAY

    def send(self, record):
        ratings = self.rater.apply(record, self.now)
        self.published += ratings
        return {rating.player: rating for rating in ratings}

    def give(self, player, rating=1500.0, games=100, **fields):
        return self.send(Rating(player, rating, games=games, **fields))[player]

    def play(self, *teams, ranks=None, joined="", bots=0, **fields):
        """Each team is names with spaces between, and an empty one is of bots."""
        listed = tuple(
            ResultTeam(
                tuple(team.split()),
                rank,
                bots=bots if team else 1,
                joined=tuple(name for name in joined.split() if name in team.split()),
            )
            for team, rank in zip(teams, ranks or count(1))
        )
        fields = {"match_id": f"m{next(self._ids)}", "at": self.now} | fields
        return self.send(Result(teams=listed, **fields))

    def duel(self, player, wins, **fields):
        """Against someone new, of the same rating."""
        other = f"other{next(self._ids)}"
        self.give(other, self.get(player).rating)
        return self.play(*((player, other) if wins else (other, player)), **fields)[player]

    def refund(self, **subject):
        return self.send(Refund(f"r{next(self._ids)}", **subject))

    def season(self, keep=0.5):
        return self.send(Season(f"s{next(self._ids)}", keep=keep))

    def wait(self, days=0.0):
        self.day += days
        ratings = self.rater.tick(self.now)
        while self.rater.busy:
            ratings += self.rater.tick(self.now)
        self.published += ratings
        return {rating.player: rating for rating in ratings}

    def change(self, **keys):
        self.settings = settings(**keys)
        self.rater.take_up(self.settings)

    def restart(self):
        compact(self.store, self.rater)
        self.rater = Rater(self.settings, journal=True, unix_time=True)
        self.rater.restore(self.store, self.now)

    def get(self, player):
        return self.rater.get("default", player)

    def total(self, player):
        return self.get(player).rank_details.total


def shown(rating):
    return rating.rank and (rating.rank.tier, rating.rank.division, rating.rank.points)
