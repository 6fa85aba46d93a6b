"""Where `leavers = "unchanged"`, leaving a lost game spares the hidden rating.

A rank that followed that rating would rise with each dodge. So it follows the rating less what
was dodged.
"""

import math
from itertools import chain

from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.bots import BotStrength
from evenmatch.skill.ratings.lineups import rate_match
from evenmatch.skill.ratings.model import Model
from evenmatch.skill.ratings.values import Skill, Teams


def rate_sparing_leavers(
    model: Model, result: Result, teams: Teams, at: float, bots: BotStrength
) -> tuple[list[Skill], dict[str, float]]:
    """As `rate_match` under "unchanged", and the rating that each leaver would have lost."""
    skills = rate_match(model, result, teams, at, "no-gain", bots)
    names = (name for team in result.teams for name in team.players)
    left, dodged = set(result.left), {}
    for seat, (name, player) in enumerate(zip(names, chain(*teams))):
        if name in left:
            dodged[name], skills[seat] = player.skill.rating - skills[seat].rating, player.skill
    return skills, dodged


def still_dodged(dodged: float, healing: float) -> float:
    """After a game with this `healing`, which takes back part of a rating that is too high."""
    return dodged * math.exp(-healing)
