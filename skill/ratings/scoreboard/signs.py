"""How a margin or a length adds to the evidence of a win. `margins` fits the line that it is on."""

from math import exp, log

from evenmatch.skill.ratings.beliefs import Match
from evenmatch.skill.ratings.filters import COLUMNS, FILTERS, PROBIT_TO_LOGIT, Evidence, Sides


def favour_of(lead: float) -> float:
    """How clear a favourite a lead in log-odds makes: near 0 for an outsider, or near the lead."""
    return max(lead, 0.0) + log(1 + exp(-abs(lead)))


def winners_lead(match: Match, evidence: Evidence, winner: int) -> float:
    """By the blend of the filters, as the evidence so far leaves it."""
    lead: float = 0.0
    for column in range(FILTERS):
        lead += _lead_after(match.sides, evidence, winner, column) * match.blend.at[column]
    return lead


def weigh_sign(
    sides: Sides, evidence: Evidence, winner: int, slope: float, noise: float, height: float
) -> None:
    """The figure lay at this `height` on a line against the winner's favour, with this variance."""
    for column in range(sides.columns):
        first: int = winner * COLUMNS + column
        second: int = (1 - winner) * COLUMNS + column
        doubt: float = _doubt_of_lead(sides, column)
        left: float = 1 - doubt * evidence.information.at[first]  # the share of that doubt
        lead: float = _lead_after(sides, evidence, winner, column)
        favour: float = favour_of(lead)
        lever: float = slope * exp(lead - favour)
        gain: float = left * lever / (noise + lever * lever * doubt * left)
        evidence.push.at[first] += gain * (height - slope * favour)
        evidence.push.at[second] = -evidence.push.at[first]
        evidence.information.at[first] += left * gain * lever
        evidence.information.at[second] = evidence.information.at[first]


def _doubt_of_lead(sides: Sides, column: int) -> float:
    return (sides.doubt.at[column] + sides.doubt.at[COLUMNS + column]) / PROBIT_TO_LOGIT


def _lead_after(sides: Sides, evidence: Evidence, winner: int, column: int) -> float:
    first: int = winner * COLUMNS + column
    lead: float = sides.strength.at[first] - sides.strength.at[(1 - winner) * COLUMNS + column]
    return lead + _doubt_of_lead(sides, column) * evidence.push.at[first]
