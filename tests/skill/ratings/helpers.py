from datetime import UTC, datetime
from itertools import count
from typing import get_args

from evenmatch.schemas.ladder_settings import ModelName
from evenmatch.schemas.records import Rating, Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater

MODELS = get_args(ModelName)
DAY = 86_400
_ids = count()


def rater_for(model, keys="", journal=False):
    toml = f'[ladders.default]\nmodel = "{model}"\n{keys}'
    return Rater(Settings.from_toml(toml), journal=journal)


def result(*teams, ranks=None, day=None, **fields):
    """Each team is its players' names with spaces between; the first wins unless `ranks` say."""
    ranks = ranks or range(1, len(teams) + 1)
    if day is not None:
        fields["ended_at"] = datetime.fromtimestamp(1_700_000_000 + day * DAY, UTC)
    listed = tuple(ResultTeam(tuple(team.split()), rank) for team, rank in zip(teams, ranks))
    return Result(**{"match_id": f"auto{next(_ids)}", "teams": listed, **fields})


def play(rater, *teams, **fields):
    return {rating.player: rating for rating in rater.apply(result(*teams, **fields), 0.0)}


def give(rater, player, rating=1500.0, **fields):
    return rater.apply(Rating(player, rating, **fields), 0.0)[-1]


def compact(store, rater):
    for key, value in rater.take_changes():
        if value is None:
            store.pop(key, None)
        else:
            store[key] = value
    return store
