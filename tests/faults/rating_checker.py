"""Judges of ratings, against what `Ladders` works out from the input."""

import math
from collections import Counter, defaultdict

from tests.faults.ladders import ID_FIELDS, gist

START = 1500
# In a match of two teams, a game that moves a lone player by d points heals d / this of an error.
HEALING_POINTS = 2 * 400 / math.log(10)


def results_count_once(history):
    """And so do refunds and seasons."""
    ladders, by_player = history.ladders, defaultdict(list)
    for rating in history.ratings:
        by_player[rating["ladder"], rating["player"]].append(rating)
    owed = Counter(ladders.games_after.keys())
    paid = Counter((_cause(each), each["player"]) for each in history.ratings if _cause(each))
    for cause, player in (owed - paid) + (paid - owed):
        yield f"{cause} changed {player}'s rating {paid[cause, player]} times"
    for who in by_player.keys() | ladders.keeps.keys():
        resets = sum(not _cause(rating) for rating in by_player[who])
        if resets != len(ladders.keeps[who]):
            yield f"{who} was reset {resets} times by {len(ladders.keeps[who])} seasons"
        else:
            yield from _faults_in_a_career(ladders, by_player[who], iter(ladders.keeps[who]))


def _cause(rating):
    return rating["match_id"] or rating["refund_id"]


def _faults_in_a_career(ladders, ratings, keeps):
    before, games = START, {}  # by match: the change that it has left, and the share that it healed
    for rating in ratings:
        cause, change = (_cause(rating), rating["player"]), rating["change"]
        if cause in ladders.first_games:
            before, games = START, {}
        if rating["match_id"]:
            teams = ladders.results.get(rating["match_id"], [(["unknown"], 1)])
            games[rating["match_id"]] = change, abs(change) / HEALING_POINTS / len(teams[0][0])
            due = change
        elif rating["refund_id"]:
            due = -_take_back(games, ladders.taken_back.get(cause, ()))
        else:
            keep = next(keeps)
            games = {match: (keep * left, healed) for match, (left, healed) in games.items()}
            due = (1 - keep) * (START - before)
        # The product keeps each share to three digits.
        if not math.isclose(change, due, rel_tol=0.01, abs_tol=0.1):
            yield f"{rating} should have changed by {due}"
        if abs(before + change - rating["rating"]) > 0.02:
            yield f"{rating} does not follow from {before}"
        if cause[0] and rating["games"] != ladders.games_after.get(cause):
            yield f"{rating} miscounts"
        before = rating["rating"]


def _take_back(games, matches):
    felt = 0.0
    for match, (change, healed) in list(games.items()):
        if match in matches:
            felt += change
            del games[match]
        else:
            felt *= math.exp(-healed)
    return felt


def rating_commands_are_answered(history):
    """That the effect of each is as its outcome says is invariant 4."""
    due = history.ladders.answers
    given = Counter(gist(each) for each in history.outcomes if each["of"] in ID_FIELDS)
    for answer in (due - given) + (given - due):
        yield f"{answer} was the outcome {given[answer]} times, not {due[answer]}"
