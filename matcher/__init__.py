"""The matcher: a pure core that takes records and the time, and returns events."""

from evenmatch import kernel

kernel.stand_in(__name__)
