"""The telemetry that simulated players give off."""

from collections.abc import Sequence
from itertools import repeat
from math import sqrt

import numpy as np

from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.records import Sample
from evenmatch.sim.players import Player
from evenmatch.sim.population import Population

NOISE_CORRELATION = 0.5  # between one sample and the next


class Telemetry:
    """Each player has their own usual level and scatter in every signal."""

    def __init__(self, population: Population, form: FormSettings, seed: int) -> None:
        self._step_sec = population.sample_sec
        self._names = list(form.signals)
        signs = np.array([1 if way == "higher" else -1 for way in form.signals.values()])
        self._shift_when_hot = population.signal_shift * signs
        self._random = np.random.default_rng(seed)
        self._habits: dict[str, np.ndarray] = {}

    def samples(self, players: Sequence[Player], start: float, end: float) -> list[Sample]:
        """Player by player, each in order of time, the last at `end`."""
        if not players:
            return []
        count = max(1, int((end - start) / self._step_sec))
        times = [end - self._step_sec * back for back in range(count - 1, -1, -1)]
        noise = self._noise(count, len(players))
        usual, scatter = np.array([self._habits_of(each) for each in players]).swapaxes(0, 1)
        shift = np.array([[each.shown_form] for each in players]) * self._shift_when_hot
        values = usual + scatter * (noise + shift)
        # By player, then by signal, then by time.
        columns = values.transpose(1, 2, 0).tolist()
        first_name, *other_names = self._names
        samples: list[Sample] = []
        for player, (first, *others) in zip(players, columns):
            # Filling the dicts a signal at a time is twice as quick as making each whole.
            signals = [{first_name: value} for value in first]
            for name, column in zip(other_names, others):
                for each, value in zip(signals, column):
                    each[name] = value
            samples += map(Sample, repeat(player.name), times, signals)
        return samples

    def _noise(self, count: int, players: int) -> np.ndarray:
        """By time, player and signal. A sample's is a share of the one before, plus a new draw."""
        noise = self._random.standard_normal((count, players, len(self._names)))
        noise[1:] *= sqrt(1 - NOISE_CORRELATION**2)
        # Each pass doubles the number of earlier draws that a sample has its share of.
        back = 1
        while back < count:
            noise[back:] += NOISE_CORRELATION**back * noise[:-back]
            back *= 2
        return noise

    def _habits_of(self, player: Player) -> np.ndarray:
        """Two rows: the usual level in each signal, and the scatter."""
        if player.name not in self._habits:
            random, signals = self._random, len(self._names)
            usual, scatter = random.normal(10, 2, signals), random.uniform(0.5, 1.5, signals)
            self._habits[player.name] = np.array([usual, scatter])
        return self._habits[player.name]
