"""Results as people keep them are read right, or refused with the option that settles it."""

import gzip
import re

import pytest

from evenmatch.schemas.errors import EvenmatchError

DOUBLES = {"a": -10, "b": -10, "c": 10, "d": 10}
WIN = {"a": 10, "b": -10}
PGN = """[Event "Club night"]
[Date "2024.03.08"]
[White "Bö, \\"B\\""]
[Black "Ann"]
[Result "1/2-1/2"]
[Termination "Time forfeit"]

1. e4 { as in
[White "Someone"] 0-1 } e5 1/2-1/2

[Event "Club night"]
[Date "2024.03.01"]
[White "Ann"]
[Black "Bö, \\"B\\""]
[Result "1-0"]

1. e4 e5 2. Qh5 Ke7 3. Qxe5# 1-0
"""


def changes(ratings):
    return {rating["player"]: rating["change"] for rating in ratings}


def columns(*roles):
    return [word for role in roles for word in ("--column", role)]


@pytest.mark.parametrize(
    "table",
    [
        "Player1,Player2,Player3,Player4,Score1,Score2\na,b,c,d,3,10",
        "red_1,red_2,yellow_1,yellow_2,red_score,yellow_score\na,b,c,d,7,10",
        "Green 1,Green 2,Blue 1,Blue 2,Result\na,b,c,d,0-1",
        "Red Defence,Red Attack,Blue Defence,Blue Attack,Winner\na,b,c,d,Blue",
        "winner1,winner2,loser1,loser2\nc,d,a,b",
        "winner,winner2,loser,loser2\nc,d,a,b",
        "winner1_id,winner2_id,winner1_name,winner2_name,loser1_id,loser2_id\nc,d,x,y,a,b",
        "Team1Player1,Team1Player2,Team2Player1,Team2Player2,Winner\na,b,c,d,Team 2",
        "Team A Player 1,Team A Player 2,Team B Player 1,Team B Player 2,Winner\na,b,c,d,d/c",
        "player1_team1,player2_team1,player1_team2,player2_team2,score1,score2\na,b,c,d,1,2",
        "player1a,player1b,player2a,player2b,score1,score2\na,b,c,d,1,2",
        "player,partner,opponent1,opponent2,result\na,b,c,d,L",
        "player1,player2,opponent1,opponent2,result\na,b,c,d,L",
        "player1,partner1,player2,partner2,score1,score2\na,b,c,d,1,2",
        "team1,team2,score1,score2\na/b,c/d,2,3",
        "team1,team2,winner\na & b,c & d,c & d",
        "winner,loser\nc and d,a and b",
    ],
)
def test_doubles(rate, table):
    ratings, done = rate(table)
    assert (done.exit_code, changes(ratings)) == (0, DOUBLES)


@pytest.mark.parametrize("singles", ["a,,b,,2,1", "a,b,,,2,1", "a,NA,b,-,2,1"])
def test_singles_may_stand_among_doubles(rate, singles):
    assert changes(rate(f"p1,p2,p3,p4,score1,score2\n{singles}")[0]) == WIN


@pytest.mark.parametrize("outcome", ["winner\na,b,c,d,c", "score1,score2,score3\na,b,c,d,1,2,3"])
def test_four_players_who_may_each_play_alone_are_refused_with_the_options(rate, outcome):
    table = f"player1,player2,player3,player4,{outcome}"
    with pytest.raises(EvenmatchError, match="who plays with whom") as refusal:
        rate(table)
    options = re.findall(r"--column (\w+=\w+)", str(refusal.value))
    assert changes(rate(table, *columns(*options))[0]) == DOUBLES


def test_a_name_that_may_hold_a_sign_gets_a_notice_and_an_option(rate):
    league = "team1,team2,score1,score2\nBodø/Glimt,Molde,1,0\nHull,Brighton & Hove,1,0"
    ratings, done = rate(league)
    assert set(changes(ratings)) == {"Bodø/Glimt", "Molde", "Hull", "Brighton & Hove"}
    assert "'Bodø/Glimt' and its like as one name" in done.stderr
    assert "Glimt" in changes(rate(league, *columns("team1_players=team1"))[0])
    derby = "team1,team2,score1,score2\nBodø/Glimt,Brighton & Hove,1,0"
    assert "as 2 players" in rate(derby)[1].stderr
    assert len(rate(derby, *columns("player1=team1", "player2=team2"))[0]) == 2


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("winner_name,loser_name,score\na,b,W/O", "W/O"),
        ("winner,loser,result\na,b,forfeit", "forfeit"),
        ("Winner,Loser,W1,L1,Comment\na,b,,,Walkover", "Walkover"),
        ("winner,loser,walkover\na,b,yes", "yes"),
        ("player1,player2,winner,result\na,b,a,won by default", "won by default"),
        ("home,away,result\na,b,3-0 (forfeit)", "3-0 (forfeit)"),
        ("home,away,home_score,away_score,status\na,b,0,0,Postponed", "Postponed"),
        ("white,black,result\na,b,+/-", "+/-"),
        ("team1,team2,result,winner\na,b,no result,NA", "no result"),
    ],
)
def test_a_walkover_rates_no_one_and_says_so(rate, table, said):
    ratings, done = rate(table)
    assert (ratings, done.exit_code) == ([], 0)
    assert f"is {said!r}, so no one is rated" in done.stderr


@pytest.mark.parametrize(
    "table",
    [
        "winner,loser,score\na,b,6-4 2-0 RET",
        "winner,loser,result\na,b,Time forfeit",
        "team1,team2,result,winner\na,b,normal,a",
        "team1,team2,result,winner\na,b,tie,a",
        "white,black,result,winner\na,b,1-0,",
        "player,opponent,score,opponent_score\nb,a,1,3",
        "Div,Date,HomeTeam,AwayTeam,FTHG,FTAG,FTR\nX1,17/08/2024,a,b,2,1,H",
        "HomeTeam,AwayTeam,FTR\nb,a,A",
        "Date,Team 1,FT,Team 2\nSat Aug 17 2024,a,2-1,b",
        "home,visitor,hgoal,vgoal\na,b,2,1",
        "match_id,player,result,yellow,red\nm,a,win,1,0\nm,b,loss,0,0",
    ],
)
def test_plain_wins(rate, table):
    ratings, done = rate(table)
    assert (done.exit_code, changes(ratings), done.stderr) == (0, WIN, "")


def test_a_player_may_be_called_wo(rate):
    assert changes(rate("p1,p2,winner\nWo,b,Wo")[0]) == {"Wo": 10, "b": -10}


def test_the_winner_decides_against_the_result_with_a_notice(rate):
    ratings, done = rate("p1,p2,result,winner\nb,a,21-15,a")
    assert changes(ratings) == WIN and "`winner` decides, though `result` is '21-15'" in done.stderr


@pytest.mark.parametrize(
    "table", ["p1,score1,p2,score2\nb,-1,a,0", "match_id,player,score\nm,b,-1\nm,a,0"]
)
def test_a_score_below_zero_is_rated_only_with_the_option_that_its_refusal_names(rate, table):
    ratings, done = rate(table)
    assert (done.exit_code, ratings) == (1, []) and "--negative-scores" in done.stderr
    assert changes(rate(table, "--negative-scores")[0]) == WIN


def test_notices_of_one_kind_are_summed_up(rate):
    _, done = rate("winner,loser,score\n" + "a,b,W/O\n" * 50)
    assert done.stderr.count("\n") == 6 and "50 matches were not played" in done.stderr


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("match_id,player,rank\n1,a,1\n1,b,2\n1,c,-1", "line 4: `rank` is -1"),
        ("p1,p2,rank1,rank2\na,b,1,-1", "`rank2` is -1"),
        ("match_id,player,result\n1,a,loss\n1,b,loss", "'loss' for every team"),
        ("match_id,player,won\n1,a,yes\n1,b,yes", "'yes' for every team"),
        ("match_id,player,result\n1,a,win\n1,b,draw", "a draw for only one team"),
    ],
)
def test_outcomes_that_cannot_be_are_rejected_by_name(rate, table, cause):
    ratings, done = rate(table)
    assert (ratings, done.exit_code) == ([], 1) and cause in done.stderr


def test_a_match_that_no_one_won_is_a_draw(rate):
    assert changes(rate("match_id,player,won\n1,a,0\n1,b,0")[0]) == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("name", "june", "march"),
    [("tourney_date", "20240601", "20240301"), ("datum", "1.6.2024", "1.3.2024")],
)
def test_another_date_column_is_pointed_out(rate, name, june, march):
    table = f"{name},winner_name,loser_name\n{june},a,b\n{march},b,a"
    assert f"--column date={name}" in rate(table)[1].stderr
    ratings, _ = rate(table, *columns(f"date={name}"))
    assert [rating["match_id"] for rating in ratings[::2]] == ["row-2", "row-1"]


def test_a_list_of_elo_ratings(rate):
    ratings, _ = rate("Player,Elo Rating\nAnn,1154.3\nBo,1020")
    assert [(r["player"], r["rating"]) for r in ratings] == [("Ann", 1154.3), ("Bo", 1020)]


@pytest.mark.parametrize("header", ["Tag;Sieger;Verlierer", "Date;Winner;Verlierer"])
def test_a_refusal_quotes_the_header_and_column_settles_it(rate, header):
    table = f"Liga 2024\n{header}\n2024-01-01;a;b\n{header}\n"
    with pytest.raises(EvenmatchError, match=f"`{header}`.*--column") as refusal:
        rate(table)
    assert len(str(refusal.value)) < 600
    _, winner, loser = header.split(";")
    assert changes(rate(table, *columns(f"winner={winner}", f"loser={loser}"))[0]) == WIN


@pytest.mark.parametrize(
    ("table", "roles"),
    [
        ("home,away,result,x,y\nc,d,1-0,a,b", ["player1=x", "player2=y"]),
        ("white,black,winner,real\na,b,b,1-0", ["result=real"]),
        ("white,black,result,real\na,b,0-1,1-0", ["result=real"]),
        ("home,away,result,hs,as\na,b,FT,2,1", ["result=", "home_score=hs", "away_score=as"]),
        ("game,player_id,nick,rank,pos\n1,x,a,9,1\n1,y,b,3,2", ["player=nick", "place=pos"]),
        ("winner,loser\nb,a", ["winner=loser", "loser=winner"]),
    ],
)
def test_a_chosen_column_goes_before_the_others(rate, table, roles):
    assert changes(rate(table, *columns(*roles))[0]) == WIN


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (columns("winner"), "expected ROLE=HEADER"),
        (columns("victor=winner"), "expected ROLE=HEADER"),
        (columns("date=Tag"), "no column 'Tag' for --column; its header is `winner,loser,x`"),
        (columns("date=x", "date=loser"), "given twice"),
        (columns("date=x", "ladder=x"), "two roles"),
        (["--encoding", "klingon"], "'klingon' is unknown"),
        (["--encoding", "zlib"], "'zlib' is unknown"),
    ],
)
def test_a_wrong_option_is_refused(rate, options, cause):
    with pytest.raises(EvenmatchError, match=cause):
        rate("winner,loser,x\na,b,c", *options)


def test_columns_may_be_named_in_either_file(rate, tmp_path):
    (start := tmp_path / "start.csv").write_text("Name,DWZ\na,1100\nb,1100")
    roles = columns("rating=DWZ", "winner=Name")
    ratings, _ = rate("Name,loser\na,b", "--ratings", str(start), "--standings", *roles)
    assert [rating["rating"] for rating in ratings] == [1110, 1090]


@pytest.mark.parametrize("imported", ["name,elo\nann,1100", '{"player": "ann", "rating": 1100}'])
def test_imports_under_another_spelling_are_pointed_out(rate, tmp_path, imported):
    (start := tmp_path / "start").write_text(imported)
    assert "'ann' and 'Ann'" in rate("winner,loser\nAnn,Bo", "--ratings", str(start))[1].stderr


@pytest.mark.parametrize(
    "text",
    [
        "winner,loser\nAnn,Bo\nАнна,Борис",
        'winner,loser\n"Анна",Борис',
        "winner,loser,заметка\nАнна,Борис",
        '[White "Анна"]\n[Black "Борис"]\n[Result "1-0"]\n\n1. e4 1-0',
    ],
)
def test_another_encoding_is_refused_with_the_option_that_reads_it(rate, text):
    saved = text.encode("cp1251")
    with pytest.raises(EvenmatchError, match="not UTF-8.*--encoding"):
        rate(saved)
    ratings, done = rate(saved, "--encoding", "windows-1251")
    assert (changes(ratings[-2:]), done.stderr) == ({"Анна": 10, "Борис": -10}, "")
    with pytest.raises(EvenmatchError, match="the text is not ascii"):
        rate(saved, "--encoding", "ascii")


def test_min_games_leaves_out_a_guest(rate):
    table = "winner,loser\na,b\nb,a\na,b\nguest,a\nb,guest"
    ratings, _ = rate(table, "--standings", "--min-games", "3")
    assert sorted(changes(ratings)) == ["a", "b"]


@pytest.mark.parametrize(
    "saved",
    [
        PGN.encode(),
        PGN.replace("\n", "\r\n").encode(),
        gzip.compress(PGN.encode("utf-16")),
        ("% exported\n\n" + PGN.replace("\n\n", "\n")).encode("utf-8-sig"),
        re.sub(r"(?m)^(1\.|\[White \"S).*\n", "", PGN).encode(),
    ],
    ids=["plain", "windows", "gzip", "no blank lines", "tags alone"],
)
def test_pgn(rate, saved):
    ratings, done = rate(saved)
    assert done.exit_code == 0
    assert [(r["player"], round(r["change"], 1)) for r in ratings] == [
        ("Ann", 10), ('Bö, "B"', -10), ('Bö, "B"', 0.6), ("Ann", -0.6),
    ]  # fmt: skip


def test_several_games_may_stand_on_one_line(rate):
    game = '[White "{}"] [Black "b"] [Result "1-0"] 1. e4 1-0 '.format
    ratings, done = rate(game("a") + game("c") + "\n")
    assert (done.exit_code, [r["player"] for r in ratings]) == (0, ["a", "b", "c", "b"])


def test_a_bad_game_is_named_by_its_line_and_costs_no_other(rate):
    game = '[White "{}"]\n[Black "b"]\n[Date "2024.??.??"]\n[Result "{}"]\n\n{}\n\n'.format
    games = game("?", "1-0", "1-0"), game("c", "*", "1. e4 { never closed"), game("a", "1-0", "")
    ratings, done = rate("".join(games))
    assert (done.exit_code, changes(ratings)) == (1, WIN)
    assert "line 1: `white` is empty" in done.stderr and "line 8: `result` is '*'" in done.stderr
