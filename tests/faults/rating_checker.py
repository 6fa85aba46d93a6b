"""Judges of ratings, against what `Ladders` works out from the input."""

import math
from collections import Counter, defaultdict
from contextlib import suppress

from msgspec import to_builtins

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import parse_record
from evenmatch.skill.ratings.rater import Rater
from tests.faults.deployment import RETUNED
from tests.faults.ladders import ID_FIELDS, gist

START = 1500
# In a match of two teams, a game that moves a lone player by d points heals d / this of an error.
HEALING_POINTS = 2 * 400 / math.log(10)
# A ladder with `rank` also publishes these, which leave the hidden rating alone.
OF_THE_RANK_ALONE = "decay", "settings", "bots"
COMPARED = "match_id", "rating", "uncertainty", "by_role", "by_mode", "party_bonus", "rank"


def careers(history):
    """Each player's ratings, each with the step that caused it or None, and the steps left over."""
    published = _by_player(history.ratings)
    for who in published.keys() | history.ladders.careers.keys():
        steps, paired = history.ladders.careers.get(who, [])[::-1], []
        for rating in published.get(who, ()):
            paired.append((rating, steps.pop() if steps and _is_of(rating, steps[-1]) else None))
        yield who, paired, steps[::-1]


def _by_player(ratings):
    by_player = defaultdict(list)
    for rating in ratings:
        by_player[rating["ladder"], rating["player"]].append(rating)
    return by_player


def stated_cause(rating):
    return (rating["rank_details"] or {}).get("cause")


def _is_of(rating, step):
    if stated_cause(rating) in OF_THE_RANK_ALONE:
        return False
    if step.cause in ("result", "refund"):
        return rating[ID_FIELDS[step.cause]] == step.fields[ID_FIELDS[step.cause]]
    if rating["match_id"] or rating["refund_id"]:
        return False
    # Where `rank` is turned off, everyone is published again with no change and no stated cause.
    if step.cause == "rating":
        return abs(rating["rating"] - step.fields["rating"]) < 0.02
    return bool(rating["change"]) or abs(rating["rating"] - START) < 0.02


def results_count_once(history):
    """And so do refunds, imports and seasons."""
    for who, paired, unpaid in careers(history):
        if unpaid:
            yield f"{who} got no rating for {unpaid[0].fields}"
        else:
            yield from _faults_in_a_career(who[1], paired)


def _faults_in_a_career(player, paired):
    before, games = START, {}  # by match: the change that it has left, and the share that it healed
    for rating, step in paired:
        change = rating["change"]
        if step and step.is_first:
            before, games = step.fields["rating"] if step.cause == "rating" else START, {}
        if step is None:
            due = 0
            if rating["match_id"] and stated_cause(rating) != "bots":
                yield f"{rating} counts a match again, or out of order"
        elif step.cause == "result":
            team, due = step.team_of(player), change
            size = len(team["players"]) + team.get("bots", 0)
            games[rating["match_id"]] = change, abs(change) / HEALING_POINTS / size
            if change * (1 if team["rank"] == 1 else -1) <= 0 and not team.get("joined"):
                yield f"{rating} goes against its result"
        elif step.cause == "refund":
            due = -_take_back(games, step.taken_back)
        elif step.cause == "rating":
            due, games = step.fields["rating"] - before, {}
        else:
            keep = step.fields["keep"]
            games = {match: (keep * left, healed) for match, (left, healed) in games.items()}
            due = (1 - keep) * (START - before)
        # The product keeps each share to three digits.
        if not math.isclose(change, due, rel_tol=0.01, abs_tol=0.1):
            yield f"{rating} should have changed by {due}"
        if abs(before + change - rating["rating"]) > 0.02:
            yield f"{rating} does not follow from {before}"
        if step and rating["games"] != step.games:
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


def ratings_are_those_of_one_clean_pass(history):
    """By a rater that is never stopped, stored or late. So it judges what the faults did.

    A ladder whose settings change is left out, since faults decide between which records they do.
    """
    raters, clean = defaultdict(lambda: Rater(history.settings, unix_time=True)), []
    # A record stamped ahead of the service's clock counts as sent when it was read.
    read_at = {
        id(step.fields): rating["at"]
        for _, paired, _ in careers(history)
        for rating, step in paired
        if step
    }
    for entry, fields in history.rating_inputs:
        rater, at = raters[entry.partition], min(entry.at, read_at.get(id(fields), math.inf))
        if fields["type"] == "erase":
            rater.erase(fields["player"])
        elif fields.get("ladder") not in RETUNED:
            with suppress(RecordError):
                clean += to_builtins(rater.apply(parse_record(fields | {"at": at}), at))
    games, due = (_games_among(each) for each in (history.ratings, clean))
    for who, ratings in due.items():
        for rating, expected in zip(games[who], ratings):
            if wrong := [key for key in COMPARED if not _alike(rating[key], expected[key])]:
                told = {key: (rating[key], expected[key]) for key in wrong}
                yield f"{who} differs from a clean pass after {rating['match_id']}: {told}"
                break


def _games_among(ratings):
    """Whether any other record shows a step of decay depends on when the service looked."""
    return _by_player(e for e in ratings if e["match_id"] and stated_cause(e) != "bots")


def _alike(one, other):
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) < 0.01
    return one == other


def rating_commands_are_answered(history):
    """That the effect of each is as its outcome says is invariant 4."""
    due = history.ladders.answers
    given = Counter(gist(each) for each in history.outcomes if each["of"] in ID_FIELDS)
    for answer in (due - given) + (given - due):
        yield f"{answer} was the outcome {given[answer]} times, not {due[answer]}"
