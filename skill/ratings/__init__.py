"""Ratings from match results. `rater.Rater` is the way in."""

from evenmatch import kernel

kernel.stand_in(__name__)
