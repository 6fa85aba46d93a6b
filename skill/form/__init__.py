"""Live form: whether a player is cold, steady or hot, from telemetry. Start at `tracker.py`."""

from evenmatch import kernel

kernel.stand_in(__name__)
