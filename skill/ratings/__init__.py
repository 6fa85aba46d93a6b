"""Ratings from match results. `rater.Rater` is the way in."""
