"""examples/python/calibration.py, on the lobbies and ratings of simulated duels."""

import random
import runpy
from pathlib import Path

import msgspec
import pytest

from evenmatch.matcher.core import Matcher
from evenmatch.schemas.records import Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples/python/calibration.py"))
SETTINGS = Settings.from_toml("[queues.default]\nteams = 2\nteam_size = 1\nladder = 'default'")


def play(folder, games, ranks_of, players=60):
    """`ranks_of` takes a lobby's teams. Some lines come twice, as after a killed `tail`."""
    rng, matcher, rater = random.Random(1), Matcher(SETTINGS), Rater(SETTINGS)
    files = {"lobbies": [], "results": [], "ratings": []}
    for now in range(0, 60 * games, 60):
        pair = rng.sample(range(players), 2)
        matcher.add_many([{"ticket_id": f"{now}-{n}", "players": [str(n)]} for n in pair], now)
        [lobby] = matcher.sweep(now).lobbies
        teams = [
            ResultTeam(tuple(t.players), r) for t, r in zip(lobby.teams, ranks_of(lobby.teams))
        ]
        rng.shuffle(teams)
        result = Result(f"m{now}", tuple(teams), lobby_id=lobby.lobby_id, at=float(now))
        ratings = rater.apply(result, now)
        for rating in ratings:
            matcher.apply(rating, now)
        for records, new in zip(files.values(), ([lobby], [result], ratings)):
            records += new
    files["ratings"].append({"type": "tombstone", "key": '["default","erased"]'})
    files["results"].append({"type": "season", "season": "1"})
    for name, records in files.items():
        lines = msgspec.json.Encoder().encode_lines([*records, *records[-20:]])
        (folder / f"{name}.jsonl").write_bytes(lines)
    return files


def test_it_counts_each_game_once_and_finds_the_favourites_wins(tmp_path):
    rng, wins = random.Random(2), []

    def ranks_of(teams):
        first_wins = rng.random() < teams[0].win_chance
        ranks = (1, 1) if rng.random() < 0.1 else (1, 2) if first_wins else (2, 1)
        favourite = max((0, 1), key=lambda number: teams[number].win_chance)
        wins.append((teams[favourite].win_chance, (ranks[favourite] == 1) / ranks.count(1)))
        return ranks

    play(tmp_path, 1000, ranks_of)
    points = EXAMPLE["calibration"](tmp_path)
    assert {point.has_newcomer for point in points} == {True, False}
    assert sum(point.games for point in points) == 1000 and min(p.games for p in points) >= 100
    totals = [sum(p.games * p.promised for p in points), sum(p.games * p.won for p in points)]
    assert totals == pytest.approx([sum(column) for column in zip(*wins)])
    EXAMPLE["plot"](points, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
