"""Ranks in `evenmatch rate`."""

import json

import pytest
from click.testing import CliRunner

from evenmatch.cli.rate import command
from tests.skill.ratings.helpers import DAY
from tests.skill.ratings.rank.helpers import RANK, TIERS


def duel(match_id, winner, loser, **fields):
    teams = [{"players": [winner], "rank": 1}, {"players": [loser], "rank": 2}]
    return {"match_id": match_id, "teams": teams} | fields


def imported(player, rating, **fields):
    return {"type": "rating", "player": player, "rating": rating, "games": 100} | fields


@pytest.fixture
def rate(tmp_path):
    config, games = tmp_path / "ranked.toml", tmp_path / "games.jsonl"
    keys = f'model = "elo"\nplacement_games = 5\ntiers = {TIERS}\nrank = {RANK}'
    config.write_text(f"[ladders.default]\n{keys}")

    def run(records, *options):
        games.write_text("\n".join(map(json.dumps, records)))
        done = CliRunner().invoke(command, [str(games), "--config", str(config), *options])
        assert done.exit_code == 0, done.output
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.mark.parametrize(
    "times",
    [
        [{"at": 60}, {"at": 15.5 * DAY}],
        [{"at": 1.7e9}, {"at": 1.7e9 + 15.5 * DAY}],
        [{"ended_at": "2026-01-01T00:00:00Z"}, {"ended_at": "2026-01-16T12:00:00Z"}],
    ],
)
def test_standings_are_by_rank_with_decay_on_any_clock(rate, times):
    low = {"tier": "gold", "division": 3, "points": 5}
    records = [imported("idle", 2000), imported("low", 2500, rank=low), imported("gold", 1750)]
    records += [duel(f"m{number}", "new", "newer", **time) for number, time in enumerate(times)]
    assert [(each["player"], each["rank"]) for each in rate(records, "--standings")] == [
        ("idle", {"tier": "diamond", "division": 1, "points": 50, "change": -50}),
        ("gold", {"tier": "gold", "division": 2, "points": 50, "change": 0}),
        ("low", low | {"change": 0}),
        ("new", None),
        ("newer", None),
    ]


def test_why_words_each_change(rate):
    *_, won, lost = rate([imported("ann", 1750), duel("m", "ann", "bo")], "--why")
    assert won["rank"] == "gold 2, 71 points"
    assert won["why"] == "A win: +20, and +1 as the hidden rating is above the rank."
    assert (lost["rank"], lost["why"]) == (None, "A placement game. 4 placement games to go.")
