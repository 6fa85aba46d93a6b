"""Elo by FIDE's Rating Regulations for standard chess, applied game by game."""

from bisect import bisect_left
from datetime import date

from evenmatch.skill.ratings.elo import Elo
from evenmatch.skill.ratings.model import YEAR_SEC
from evenmatch.skill.ratings.values import Player

# Table 8.1.2: the largest difference at which the stronger player expects 0.50, 0.51, ... 0.99.
LARGEST_DIFFERENCES = (
    3, 10, 17, 25, 32, 39, 46, 53, 61, 68, 76, 83, 91, 98, 106, 113, 121, 129, 137, 145,
    153, 162, 170, 179, 188, 197, 206, 215, 225, 235, 245, 256, 267, 278, 290, 302, 315,
    328, 344, 357, 374, 391, 411, 432, 456, 484, 517, 559, 619, 735,
)  # fmt: skip
DIFFERENCE_CAP = 400
UNCAPPED_FROM = 2650
K_DEVELOPING, K_ESTABLISHED, K_MASTER = 40.0, 20.0, 10.0
MASTER_FROM = 2400
JUNIOR_UNDER = 2300
JUNIOR_AGE = 18
NEW_PLAYER_GAMES = 30

_EPOCH_DAY = date(1970, 1, 1).toordinal()


class Fide(Elo):
    def expected(self, own: float, other: float) -> float:
        difference = int(abs(own - other) + 0.5)
        if own < UNCAPPED_FROM:
            difference = min(difference, DIFFERENCE_CAP)
        hundredths = bisect_left(LARGEST_DIFFERENCES, difference)
        return (50 + hundredths if own > other else 50 - hundredths) / 100

    def k(self, player: Player, at: float) -> float:
        # Rounded as a published list would be: 2399.9999999 is 2400.
        peak = int(player.skill.peak + 0.5)
        if peak >= MASTER_FROM:
            return K_MASTER
        if player.games < NEW_PLAYER_GAMES:
            return K_DEVELOPING
        if peak < JUNIOR_UNDER and player.birth_date and _is_junior(player.birth_date, at):
            return K_DEVELOPING
        return K_ESTABLISHED


def _is_junior(born: date, at: float) -> bool:
    if 0 <= at < YEAR_SEC:  # a file's virtual clock, which tells no one's age
        return False
    last_day = date(min(born.year + JUNIOR_AGE, date.max.year), 12, 31)
    return _EPOCH_DAY + at // 86_400 <= last_day.toordinal()
