"""Splitting a lobby into teams, as pure functions. docs/teams.md describes the method."""

from evenmatch.matcher.split.choose import split
from evenmatch.matcher.split.odds import quality, win_chances
from evenmatch.matcher.split.units import Split, Unit

__all__ = ["Split", "Unit", "quality", "split", "win_chances"]
