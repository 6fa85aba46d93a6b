"""What the finishing order of three or more teams says about each: the average of its pairs.

The work grows with the square of the teams, and NumPy does such long rows faster than a loop.
"""

from collections.abc import Sequence

import numpy as np

from evenmatch.skill.ratings.filters import COLUMNS, FILTERS, PROBIT_TO_LOGIT
from evenmatch.skill.ratings.model import MAX_LOG_ODDS

# In a bigger match, a team is compared with this many others, evenly spaced in the finishing order.
MAX_OPPONENTS = 64


def weigh_many(
    packed_strength: bytes, packed_doubt: bytes, ranks: Sequence[int], packed_weights: bytes
) -> tuple[bytes, bytes, bytes, bytes]:
    """Takes the tables of `Sides`. Gives the push, information, leads and losses of `Evidence`."""
    strength = np.frombuffer(packed_strength).reshape(-1, COLUMNS)
    doubt = np.frombuffer(packed_doubt).reshape(-1, COLUMNS)
    count, places = len(ranks), np.array(ranks)
    others = np.arange(count)
    if count > MAX_OPPONENTS:
        # Ties go by strength, so that the order in which teams are listed does not matter.
        order = np.lexsort((strength.sum(axis=1), places))
        others = order[np.linspace(0, count - 1, MAX_OPPONENTS).round().astype(np.intp)]
    # These are indexed by team, opponent and column.
    flattening = 1 / np.sqrt(1 + doubt[:, None] + doubt[others])
    odds = (strength[:, None] - strength[others]) * flattening
    odds = np.minimum(np.maximum(odds, -MAX_LOG_ODDS), MAX_LOG_ODDS)
    expected = np.tanh(0.5 * odds)  # of a score of 1, 0 or -1
    scores = np.sign(places[others] - places[:, None])
    # A team's pairs all share its one performance: the variance of a rank shows that
    # count - 1 of them are worth 3 (count - 1) / (count + 1) separate duels.
    duels = 3 * (count - 1) / (count + 1)
    push = ((scores[:, :, None] - expected) * flattening).sum(axis=1)
    push *= duels / 2 * count / (count - 1) / len(others)
    information = ((1 - expected * expected) * flattening * flattening).sum(axis=1)
    information *= duels / 4 / len(others)
    # Flattening has allowed for the team's own doubt in one duel; this allows for it in the rest.
    damping = 1 + doubt * information * ((1 - 1 / duels) / PROBIT_TO_LOGIT)
    winners_odds = odds[scores > 0, :FILTERS]
    return (
        (push / damping).tobytes(),
        (information / damping).tobytes(),
        winners_odds.dot(np.frombuffer(packed_weights)).tobytes(),
        np.log1p(np.exp(-winners_odds)).sum(axis=0).tobytes(),
    )
