import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from bench.rating_scoreboards import Sport, history
from evenmatch.cli.output import Output
from evenmatch.formats.files.lines import FileError

DUEL = {"match_id": "m", "teams": [{"players": ["a"], "rank": 1}, {"players": ["b"], "rank": 2}]}
WIN, LOSS, DRAW = {"a": 10, "b": -10}, {"a": -10, "b": 10}, {"a": 0, "b": 0}
TEAM_WIN = {"a": 10, "c": 10, "b": -10}


@pytest.mark.parametrize(
    ("table", "changes"),
    [
        ("White,Black,Result\na,b,1-0", WIN),
        ("White;Black;Result\na;b;½–½", DRAW),
        ("white,black,result\na,b,1/2-1/2", DRAW),
        ("white,black,result\na,b,0", LOSS),
        ("white,black,result\na,b,Black wins", LOSS),
        ("white,black,result\na,b,+/-\na,b,0-0\na,BYE,1-0\na,b,*", {}),
        ("white_id,black_id,winner\na,b,white", WIN),
        ("winner,loser\nb,a", LOSS),
        ("winner,loser,draw\nb,a,yes", DRAW),
        ("winner_name,loser_name,score\na,b,6-4 3-6 7-5", WIN),
        ("Player 1,Player 2,Winner\na,b,b", LOSS),
        ("player_a,player_b,score_a,score_b\na,b,10,9", WIN),
        ("home_team,away_team,home_score,away_score\na,b,0,0", DRAW),
        ("home,away,result\na,b,H", WIN),
        ("player,opponent,result\na,b,L", LOSS),
        ("team1,team2,winner\na; c,b,1", TEAM_WIN),
        ("match_id,player,team,rank\nm,a,x,1\nm,b,y,2\nm,c,X,1", TEAM_WIN),
        ("match_id,player,team,score\nm,a,x,3\nm,b,y,4\nm,c,x,2", TEAM_WIN),
        ("match_id,player,team,score\nm,a,x,3\nm,b,y,4\nm,c,x,3", {"a": -10, "c": -10, "b": 10}),
        ("match_id,players,rank\nm,a|c,1\nm,b,2", TEAM_WIN),
        ("match_id,player,team,won,left\nm,a,x,1,\nm,c,x,1,yes\nm,b,y,0,", TEAM_WIN | {"c": -10}),
        ("race,driver,position\nr,a,1st\n,c,2\n,b,DNF", WIN | {"c": 0}),
    ],
)
def test_csv_layouts(rate, table, changes):
    ratings, done = rate(table)
    assert (done.exit_code, {r["player"]: r["change"] for r in ratings}) == (0, changes)


def test_a_table_is_rated_in_date_order(rate):
    ratings, _ = rate("id,date,winner,loser\nz,13/02/2024,a,b\ny,13/02/2024,a,b\nx,01/02/2024,a,b")
    assert [r["match_id"] for r in ratings[::2]] == ["x", "y", "z"]


def test_a_matchs_rows_need_not_be_together(rate):
    ratings, _ = rate("match_id,player,rank\nx,a,1\ny,a,2\nx,b,2\ny,b,1")
    assert [(r["match_id"], r["change"] > 0) for r in ratings[::2]] == [("x", True), ("y", False)]


@pytest.mark.parametrize("bad", ["x,c,soon", "x,c,3,extra", "x,,3"])
def test_one_bad_row_rejects_its_whole_match(rate, bad):
    ratings, done = rate(f"match_id,player,rank\nx,a,1\n{bad}\nx,b,2\ny,a,1\ny,b,2")
    assert done.exit_code == 1 and "line 3" in done.stderr
    assert {r["match_id"] for r in ratings} == {"y"}


def test_names_that_differ_only_in_case_are_pointed_out(rate):
    ratings, done = rate("winner,loser\nBo,a\nbo,a")
    assert {r["player"] for r in ratings} == {"Bo", "bo", "a"} and "'Bo' and 'bo'" in done.stderr


def test_ranks_may_be_written_as_a_data_frame_would(rate):
    teams = [{"players": ["a"], "rank": 1.0}, {"players": ["b"], "rank": "2"}]
    assert {r["player"]: r["change"] for r in rate([DUEL | {"teams": teams}])[0]} == WIN


def test_a_table_that_names_no_winner_cannot_be_rated(rate):
    with pytest.raises(FileError, match="who won"):
        rate("white,black\na,b")


def test_a_column_that_looks_misspelt_is_named(rate):
    _, done = rate("winner,loser,voided,map\na,b,true,dust")
    assert "'voided' is ignored; did you mean 'void'?" in done.stderr and "'map'" not in done.stderr


def test_ratings_are_imported_first_and_standings_come_last(rate, tmp_path):
    (start := tmp_path / "start.csv").write_text("Name,Elo,Games,Born\na,1700,50,2010\nb,1500,50,")
    games = "date,white,black,result\n2024-05-01,a,b,1-0"
    ratings, _ = rate(games, "--ratings", str(start), "--standings", model="fide")
    assert [(r["player"], r["rating"]) for r in ratings] == [("a", 1709.6), ("b", 1495.2)]


def test_bad_lines_are_named_and_the_rest_rated(rate):
    season = {"type": "season", "season": "s"}
    ratings, done = rate([{"match_id": "bad"}, DUEL | {"ended_at": "1 May 2024"}, DUEL, season])
    assert done.exit_code == 1 and "line 1" in done.stderr and "1 record was" in done.stderr
    assert [r["rating"] for r in ratings] == [1510, 1490, 1505, 1495]


def test_a_prediction_comes_before_its_update(rate):
    (first, second), _ = rate([DUEL, DUEL, DUEL | {"match_id": "n"}], "--predictions")
    assert first == {"match_id": "m", "above": [[0.5, 0.5], [0.5, 0.5]]}
    assert second["above"][0][1] == pytest.approx(1 / (1 + 10 ** (-20 / 400)))


def test_progress_shows_on_a_terminal():
    screen, terminal = pty.openpty()
    arguments = [Path(sys.executable).with_name("evenmatch"), "rate", "-"]
    done = subprocess.run(
        arguments, input=json.dumps(DUEL).encode(), stdout=subprocess.PIPE, stderr=terminal
    )
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"100%" in shown.read(65536)
    assert [json.loads(line)["player"] for line in done.stdout.splitlines()] == ["a", "b"]


def test_ratings_made_before_a_file_fails_are_printed(capsysbinary):
    with pytest.raises(FileError), Output() as output:
        for number in range(300):
            output.write([{"n": number}])
        raise FileError("the disk failed")
    assert [json.loads(line)["n"] for line in capsysbinary.readouterr().out.split()] == [
        *range(300)
    ]


def test_a_refund_in_a_file(rate):
    refund = {"type": "refund", "refund_id": "r", "player": "a"}
    ratings, done = rate([DUEL, refund, refund, refund | {"refund_id": "s", "match_id": "m"}])
    assert [(r["player"], r["change"], r["refund_id"]) for r in ratings[2:]] == [("b", 10, "r")]
    assert "line 4" in done.stderr and "exactly one of `match_id` and `player`" in done.stderr


def test_a_near_spelling_of_a_ladder_is_refused(rate, tmp_path):
    (config := tmp_path / "game.toml").write_text("[ladders.ranked]")
    results = [DUEL | {"ladder": "Ranked", "match_id": name} for name in "xy"]
    ratings, done = rate(results, "--config", str(config))
    assert not ratings and done.stderr.count("did you mean 'ranked'") == 2


def test_a_guest_is_provisional(rate, tmp_path):
    (config := tmp_path / "game.toml").write_text("ladders.default.placement_games = 3")
    table = "winner,loser\na,b\nb,a\na,b\nguest,a\nb,guest"
    ratings, _ = rate(table, "--standings", "--config", str(config))
    assert [rating["player"] for rating in ratings if rating["provisional"]] == ["guest"]


def test_statistics_read_the_same_beside_a_studios_own_field(rate, tmp_path):
    (config := tmp_path / "reads.toml").write_text('ladders.default.reads = ["score", "stats"]')
    plain = msgspec.to_builtins(history(Sport(matches=60, players=20, telling=2, margin=True)))
    with_own_field = [each | {"map": "dust"} for each in plain]
    options = "--config", str(config)
    short, long = (rate(each, *options, model="adaptive")[0] for each in (plain, with_own_field))
    assert short == long != rate(plain, model="adaptive")[0]


def test_a_statistic_that_is_no_number_is_left_out_with_a_notice(rate, tmp_path):
    (config := tmp_path / "reads.toml").write_text('ladders.default.reads = ["stats"]')
    teams = [DUEL["teams"][0] | {"stats": {"a": {"kills": "many"}}}, DUEL["teams"][1]]
    ratings, done = rate([DUEL | {"teams": teams}], "--config", str(config), model="adaptive")
    assert len(ratings) == 2 and "'many'" in done.stderr and done.exit_code == 0


def test_every_standing_has_the_party_bonus_that_the_ladder_ended_with(rate, tmp_path):
    (config := tmp_path / "reads.toml").write_text('ladders.default.reads = ["parties"]')
    games = [DUEL]
    for n in range(300):
        duo, solos = [f"d{n}", f"e{n}"], [f"s{n}", f"t{n}"]
        teams = [{"players": duo, "parties": [duo], "rank": 1}, {"players": solos, "rank": 2}]
        games.append({"match_id": f"g{n}", "teams": teams})
    ratings, _ = rate(games, "--config", str(config), model="adaptive")
    standings, _ = rate(games, "--config", str(config), "--standings", model="adaptive")
    assert ratings[-1]["party_bonus"][0] > 0
    assert all(each["party_bonus"] == ratings[-1]["party_bonus"] for each in standings)
