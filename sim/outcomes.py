"""How a simulated game goes: how well each plays, and who wins."""

from collections.abc import Sequence
from math import log, log10
from random import Random
from sys import float_info

from evenmatch.matcher.odds import TENFOLD_POINTS
from evenmatch.sim.players import Player
from evenmatch.sim.population import Population

# A game is lopsided if its strongest team would beat its weakest more than two times in three.
LOPSIDED_POINTS = TENFOLD_POINTS * log10(2)
EMPTY_SEAT_POINTS = 400.0  # an empty seat plays like someone this far below the player who left


def hidden_level(
    player: Player, queue: str, role: str | None, party_size: int, population: Population
) -> float:
    """How well the player really plays in one game."""
    return (
        player.skill
        + player.role_skill.get(role or "", 0.0)
        + player.queue_skill.get(queue, 0.0)
        + population.bonus_in_party(party_size)
        + player.form * population.form_points
    )


def team_strength(levels: Sequence[float], population: Population) -> float:
    mean = sum(levels) / len(levels)
    return mean + population.carry * (max(levels) - mean)


def draw_ranks(strengths: Sequence[float], random: Random) -> list[int]:
    """Gumbel noise makes each pair of teams follow the Elo curve exactly."""
    scale = TENFOLD_POINTS / log(10)
    showings = [each - scale * log(random.expovariate(1) or float_info.min) for each in strengths]
    order = sorted(showings, reverse=True)
    return [order.index(showing) + 1 for showing in showings]
