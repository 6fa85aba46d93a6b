"""How a simulated game goes: who wins, and what telemetry it gives off."""

from collections.abc import Sequence
from math import log, log10, sqrt
from random import Random
from sys import float_info

import numpy as np

from evenmatch.matcher.odds import TENFOLD_POINTS
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Sample
from evenmatch.sim.players import Player
from evenmatch.sim.population import Population

# A game is lopsided if its strongest team would beat its weakest more than two times in three.
LOPSIDED_POINTS = TENFOLD_POINTS * log10(2)
EMPTY_SEAT_POINTS = 400.0  # an empty seat plays like someone this far below the player who left
NOISE_CORRELATION = 0.5  # between one sample and the next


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


class Telemetry:
    """Each player has their own usual level and scatter in every signal."""

    def __init__(self, population: Population, form: FormSettings, seed: int) -> None:
        self._population = population
        self._names = list(form.signals)
        self._signs = np.array([1 if way == "higher" else -1 for way in form.signals.values()])
        self._random = np.random.default_rng(seed)
        self._habits: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def samples(self, players: Sequence[Player], start: float, end: float) -> list[Sample]:
        """Player by player, each in order of time, the last at `end`."""
        step, random, names = self._population.sample_sec, self._random, self._names
        count = max(1, int((end - start) / step))
        times = (end - step * np.arange(count)[::-1]).tolist()
        noise = random.standard_normal((count, len(players), len(names)))
        noise[1:] *= sqrt(1 - NOISE_CORRELATION**2)
        for later in range(1, count):
            noise[later] += NOISE_CORRELATION * noise[later - 1]
        samples = []
        for seat, player in enumerate(players):
            if player.name not in self._habits:
                usual = random.normal(10, 2, len(names))
                self._habits[player.name] = usual, random.uniform(0.5, 1.5, len(names))
            usual, scatter = self._habits[player.name]
            shift = player.shown_form * self._population.signal_shift * self._signs
            rows = (usual + scatter * (noise[:, seat] + shift)).tolist()
            samples += [
                Sample(player.name, at, dict(zip(names, row))) for at, row in zip(times, rows)
            ]
        return samples
