"""Tables that look like one thing and mean another are read right, or refused with an option."""

import json
import re
import unicodedata
from itertools import combinations

import pytest

from evenmatch.schemas.errors import EvenmatchError


def matches(ratings):
    """Each match's players, the greatest gain first."""
    by_id = {}
    for rating in ratings:
        by_id.setdefault((rating["ladder"], rating["match_id"]), []).append(rating)
    ordered = (sorted(each, key=lambda rating: -rating["change"]) for each in by_id.values())
    return [" ".join(rating["player"] for rating in each) for each in ordered]


def advised(message):
    """The first option that a message names."""
    return re.search(r"--column \w+=\w*|--[a-z-]+", str(message))[0].split()


def game(white, black, moves="1. e4 e5 1-0", **tags):
    tags = {"Event": "Open", "White": white, "Black": black, "Result": "1-0"} | tags
    return "".join(f'[{name} "{text}"]\n' for name, text in tags.items()) + f"\n{moves}\n\n"


@pytest.mark.parametrize(
    "imported",
    [
        "player,rating,rd,volatility\nann,1900,340,0.09",
        "Name;Rating;Rating Deviation;Vol\nann;1900;340;0,09",
        '{"player": "ann", "rating": 1900, "rd": 340, "vol": 0.09}',
    ],
)
def test_glickos_columns_are_read(rate, tmp_path, imported):
    (start := tmp_path / "start").write_text(imported)
    ratings, _ = rate("winner,loser\nbo,ann", "--ratings", str(start), model="glicko2")
    assert (ratings[0]["uncertainty"], ratings[0]["sigma"]) == (340, 0.09)
    assert ratings[-1]["change"] == pytest.approx(-294, abs=2)


@pytest.mark.parametrize(
    "again",
    [unicodedata.normalize("NFD", "José M"), "José\xa0M", "José  M", "\u200eJosé M\u200b"],
)
def test_names_that_look_the_same_are_one_player(rate, tmp_path, again):
    (start := tmp_path / "start").write_text(json.dumps({"player": again, "rating": 1600}))
    table = f"winner,loser\nJosé M,Bo\nBo,{again}"
    ratings, done = rate(table, "--standings", "--ratings", str(start))
    assert ([(r["player"], r["games"]) for r in ratings], done.stderr) == (
        [("José M", 2), ("Bo", 2)], "",
    )  # fmt: skip


@pytest.mark.parametrize(
    "table",
    [
        "team_a,team_b,result,winner\nB1,C1,2:0 (25:11 25:22),B",
        "team_a,team_b,score_a,score_b,winner\nC1,A1,0,2,A",
        "team1,team2,score1,score2,winner\n2,7,0,3,2",
        "home,away,result,winner\nD1,C1,2-1,D",
    ],
)
def test_a_winner_that_could_be_a_side_or_a_team_is_refused_where_the_score_disagrees(rate, table):
    ratings, done = rate(table)
    assert (ratings, done.exit_code) == ([], 1)
    (by_score,) = matches(rate(table, *advised(done.stderr))[0])
    assert by_score.split()[0] in ("B1", "A1", "7", "D1")


@pytest.mark.parametrize(
    ("table", "rated", "refused"),
    [
        ("team_a,team_b,winner\nBea,Al,A\nBea,Al,B", ["Bea Al", "Al Bea"], []),
        ("team_a,team_b,result,winner\nBea,Al,2:0,A", ["Bea Al"], []),
        ("team_a,team_b,winner\nA1,B1,A\nB1,C1,B\nC1,A1,C", ["A1 B1"], ["3", "4"]),
        ("team1,team2,winner\n5,6,1\n2,7,2", ["5 6"], ["3"]),
        ("team1,team2,winner\n5,6,6\n2,7,2", ["6 5", "2 7"], []),
        ("team1,team2,winner\na,b,0\nc,d,1", [], ["2", "3"]),
    ],
)
def test_other_rows_show_whether_the_winner_is_a_side(rate, table, rated, refused):
    ratings, done = rate(table)
    assert (matches(ratings), re.findall(r"line (\d+)", done.stderr)) == (rated, refused)


@pytest.mark.parametrize(
    "table",
    [
        "date,game_id,player,place\n2025-03-06,1,a,1\n2025-03-06,1,b,2\n"
        "2025-03-13,1,c,1\n2025-03-13,1,d,2",
        "date,game_id,player,place\n2025-03-06,1,a,1\n,,b,2\n2025-03-13,1,c,1\n,,d,2",
        "Datum,game,player,won\n6.3.2025,1,a,1\n6.3.2025,1,b,0\n13.3.2025,1,c,1\n13.3.2025,1,d,0",
        "season,match,player,score\n1,1,a,9\n2,1,c,8\n1,1,b,3\n2,1,d,4",
        "date,game_id,player,place\n2025-03-06 18:00,1,a,1\n2025-03-06 18:00,1,b,2\n"
        "2025-03-06 21:00,1,c,1\n2025-03-06 21:00,1,d,2",
        "week,game,player,place\n1,1,a,01\n1,1,b,02\n2,1,c,１\n2,1,d,２",
        "date,match_id,winner,loser\n2025-03-06,1,a,b\n2025-03-13,1,c,d",
        "match_id,winner,loser\n1,a,b\n1,c,d\n1,a,b",
    ],
)
def test_a_match_number_may_start_again(rate, table):
    ratings, done = rate(table)
    assert (matches(ratings), done.exit_code) == (["a b", "c d"], 0)


def test_a_number_that_starts_again_shows_in_places_but_not_in_scores(rate):
    rows = "x,1,a,{0}\nx,1,b,{1}\nx,2,e,{0}\nx,2,f,{1}\ny,1,c,{0}\ny,1,d,{1}"
    assert matches(rate("pub,game,player,place\n" + rows.format(1, 2))[0]) == ["a b", "c d", "e f"]
    table = "pub,game,player,score\n" + rows.format(9, 4)
    ratings, done = rate(table)
    assert matches(ratings) == ["e f"] and "--column match_id=HEADER" in done.stderr
    ratings, done = rate(table, "--column", "match_id=pub", "--column", "match_id=game")
    assert (matches(ratings), done.exit_code) == (["a b", "e f", "c d"], 0)
    assert ratings[0]["match_id"] == "x/1"


def test_a_date_that_is_part_of_the_id_still_orders_the_matches(rate):
    table = "date,player,place\n2025-03-13,c,1\n2025-03-13,d,2\n2025-03-06,a,1\n2025-03-06,b,2"
    assert matches(rate(table, "--column", "match_id=date")[0]) == ["a b", "c d"]


@pytest.mark.parametrize(
    "table",
    [
        "game,player,place,league\n1,a,1,gold\n1,b,2,iron\n1,c,3,gold\n1,d,4,iron",
        "game,player,place,ended_at\n1,a,1,2025-03-07 00:04\n1,b,2,2025-03-07 00:04\n"
        "1,c,3,2025-03-06 23:58\n1,d,4,2025-03-06 23:51",
    ],
)
def test_a_column_that_differs_between_players_divides_no_match(rate, table):
    assert matches(rate(table)[0]) == ["a b c d"]


def test_a_table_that_was_joined_to_itself_counts_once(rate):
    rows = "1,a,1\n1,b,2\n2,c,1\n2,d,2\n"
    assert matches(rate(f"game,player,place\n{rows}{rows}")[0]) == ["a b", "c d"]


def test_the_maps_of_one_series_are_each_a_match_and_world_ranks_no_outcome(rate):
    table = (
        "date,team_1,team_2,_map,result_1,result_2,match_id,rank_1,rank_2\n"
        "2020-03-01,a,b,Dust2,16,10,9,25,3\n2020-03-01,a,b,Mirage,11,16,9,25,3"
    )
    assert matches(rate(table)[0]) == ["a b", "b a"]
    ratings, done = rate(table, "--column", "_map=")
    assert matches(ratings) == ["a b"] and "--column match_id=HEADER" in done.stderr


@pytest.mark.parametrize("results", [("-3", "0"), ("2", "0")], ids=["margin", "pools"])
def test_a_result_in_other_numbers_gives_way_to_the_score_or_is_refused(rate, results):
    table = "home,away,result,home_score,away_score\na,b,{},14,17\nc,d,{},17,17".format(*results)
    assert [rating["change"] for rating in rate(table)[0]] == [-10, 10, 0, 0]
    with pytest.raises(EvenmatchError, match="0 may be a draw or a loss"):
        rate(table, "--column", "home_score=")


def test_one_clubs_results_are_not_taken_for_the_home_sides(rate):
    rows = "us,a,2,0,W\nb,us,0,1,W\nus,c,0,1,L\nd,us,3,0,L"
    table = f"home,away,home_score,away_score,result\n{rows}"
    with pytest.raises(EvenmatchError, match="against the score in 2 of 4") as refusal:
        rate(table)
    assert matches(rate(table, *advised(refusal.value))[0]) == ["us a", "us b", "c us", "d us"]


def test_unix_time_that_a_spreadsheet_rounded_still_orders_matches(rate):
    table = "created_at,winner,loser\n1.50421E+12,c,d\n1504130000000.0,a,b"
    assert matches(rate(table, *advised(rate(table)[1].stderr))[0]) == ["a b", "c d"]


def test_standings_are_not_taken_for_an_outcome(rate):
    ratings, done = rate("player_1,player_2,winner,rank_1,rank_2\na,b,,1,40")
    assert (ratings, done.exit_code) == ([], 1)
    table = "player_1,player_2,victor,rank_1,rank_2\na,b,b,12,40"
    with pytest.raises(EvenmatchError, match="standings.*--column winner=.*--column rank_1=rank_1"):
        rate(table)
    assert matches(rate(table, "--column", "winner=victor")[0]) == ["b a"]
    assert matches(rate(table, "--column", "rank_1=rank_1")[0]) == ["a b"]


@pytest.mark.parametrize(
    "table",
    [
        "gameid,side,position,playername,result\ng,Blue,top,a,1\ng,Red,top,b,0\ng,Blue,team,,1",
        "match_id,player,rank,result\ng,a,14,win\ng,b,3,loss",
        "match_id,player,position,won\ng,a,2,yes\ng,b,1,no",
    ],
)
def test_a_role_a_tier_or_a_seat_is_not_taken_for_a_place(rate, table):
    assert matches(rate(table)[0]) == ["a b"]


@pytest.mark.parametrize(
    "table",
    [
        "date,player,opponent,result\n2025-05-03,a,b,win\n2025-05-03,b,a,loss\n"
        "2025-05-03,a,b,win\n2025-05-03,b,a,loss\n2025-05-04,a,guest,win",
        "player,opponent,score,opponent_score\na,b,3,1\na,b,2,0\na,guest,1,0\nb,a,1,3\nb,a,0,2",
        "match_id,player,opponent,result\n1,a,b,W\n1,b,a,L\n2,a,b,W\n2,b,a,L\n3,a,guest,W",
    ],
)
def test_a_match_that_is_listed_from_both_sides_counts_once(rate, table):
    ratings, done = rate(table)
    assert (matches(ratings), done.exit_code) == (["a b", "a b", "a guest"], 0)


@pytest.mark.parametrize(
    "table",
    [
        "date,player,opponent,result\n2025-05-03,a,b,win\n2025-05-04,b,a,loss",
        "date,white,black,result\n2025-05-03,a,b,1-0\n2025-05-03,b,a,0-1",
        "player1,player2,result\na,b,1-0\nb,a,0-1",
    ],
)
def test_a_return_match_is_no_mirror_image(rate, table):
    assert matches(rate(table)[0]) == ["a b", "a b"]


def test_rows_that_may_be_mirrored_or_return_matches_take_an_option(rate):
    rows = (f"{a},{b},1-0\n{b},{a},0-1\n" for a, b in combinations("abc", 2))
    table = "team1,team2,result\n" + "".join(rows)
    with pytest.raises(EvenmatchError, match="--mirrored.*--no-mirrored"):
        rate(table)
    assert len(matches(rate(table, "--mirrored")[0])) == 3
    assert len(matches(rate(table, "--no-mirrored")[0])) == 6


@pytest.mark.parametrize(
    "saved",
    [
        game("a", "b", Event="Rated Blitz game") + game("c", "d", Event="casual blitz game"),
        "rated,winner,loser\nTRUE,a,b\nFALSE,c,d",
        "match_id,player,rank,is_rated\n1,a,1,1\n1,b,2,1\n2,c,1,0\n2,d,2,0",
        game("a", "b") + game("c", "d", moves="{ e4 was never played } 1-0"),
    ],
    ids=["pgn", "matches", "players", "no moves"],
)
def test_a_casual_or_unplayed_game_is_left_out_unless_asked_for(rate, saved):
    ratings, done = rate(saved)
    assert (matches(ratings), done.exit_code) == (["a b"], 0)
    assert matches(rate(saved, *advised(done.stderr))[0]) == ["a b", "c d"]


def test_a_pgn_of_results_alone_is_rated(rate):
    assert matches(rate(game("a", "b", "1-0") + game("c", "d", "1-0"))[0]) == ["a b", "c d"]


def test_a_game_in_two_players_exports_counts_once(rate):
    shared, later = (game("a", "b", Site=f"https://lichess.org/{id}") for id in ("x" * 8, "y" * 8))
    assert matches(rate(shared + later + shared)[0]) == ["a b", "a b"]


@pytest.mark.parametrize(
    "saved",
    [
        game("a", "b", Variant="Standard") + game("a", "b") + game("a", "b", Variant="Atomic"),
        "winner,loser,variant\na,b,standard\na,b,\na,b,atomic",
    ],
    ids=["pgn", "csv"],
)
def test_variants_share_no_ladder_unasked(rate, saved):
    ratings, done = rate(saved)
    assert [r["ladder"] for r in ratings[::2]] == ["default", "default", "atomic"]
    assert {r["ladder"] for r in rate(saved, *advised(done.stderr))[0]} == {"default"}


def test_a_file_of_one_variant_goes_on_the_ladder_that_is_asked_for(rate):
    saved = game("a", "b", Variant="Chess960")
    assert rate(saved)[0][0]["ladder"] == "default"
    assert rate(saved, "--ladder", "club")[0][0]["ladder"] == "club"
    assert rate(saved, "--column", "ladder=Event")[0][0]["ladder"] == "Open"


def test_partial_dates_are_sorted_by_what_is_known(rate):
    dates = ["2024.05.05", "2024.05.??", "????.??.??", "2024.03.??", "2023.??.??", "2024.04.01"]
    order = ["e x", "d x", "f x", "a x", "b x", "c x"]
    games = (game(name, "x", Date=date) for name, date in zip("abcdef", dates))
    assert matches(rate("".join(games))[0]) == order
    dates = ["2024-05-05", "2024-05", "", "2024-03-00", "2023", "2024-04-01"]
    rows = (f"{date},{name},x\n" for name, date in zip("abcdef", dates))
    assert matches(rate("date,winner,loser\n" + "".join(rows))[0]) == order


@pytest.mark.parametrize("times", [("18:30", "17:45"), ("95000", "83456"), ("5+0", "3+2")])
def test_a_time_that_is_no_date_orders_nothing_and_the_advice_works(rate, times):
    table = "winner,loser,time,start\nc,d,{},2025-04-30 18:30:00\na,b,{},2025-04-29 17:45:00"
    ratings, done = rate(table.format(*times))
    assert (matches(ratings), done.exit_code) == (["c d", "a b"], 0)
    assert matches(rate(table.format(*times), *advised(done.stderr))[0]) == ["a b", "c d"]


@pytest.mark.parametrize("name", ["time", "end_time"])
def test_a_time_of_day_goes_with_the_date(rate, name):
    rows = "13/04/2025,6:30 PM,c,d\n13/04/2025,09:45,a,b\n14/04/2025,TBA,e,f"
    assert matches(rate(f"date,{name},winner,loser\n{rows}")[0]) == ["a b", "c d", "e f"]


def test_a_row_of_data_is_never_quoted_as_the_header(rate):
    table = "date,id1,id2,k1,k2\n2025-02-02,X3,Y0,3,1\n2025-02-03,A1,A2,2,3\n2025-02-04,B1,B2,1,3"
    with pytest.raises(EvenmatchError, match="`date,id1,id2,k1,k2`.*--column"):
        rate(table)
    roles = "team1=id1", "team2=id2", "score1=k1", "score2=k2"
    ratings, _ = rate(table, *(word for role in roles for word in ("--column", role)))
    assert matches(ratings) == ["X3 Y0", "A2 A1", "B2 B1"]


@pytest.mark.parametrize("saved", ["", "\n\n", "[]", "winner,loser\n"])
def test_an_empty_file_says_so(rate, saved):
    assert re.search("has no records|no rows", rate(saved)[1].stderr)


@pytest.mark.parametrize(
    ("header", "two_way", "telling", "field", "expected"),
    [
        (
            "winner,loser,date",
            "Ann,Bo,01/02/2024",
            "Cy,Di,02/01/2024\nEd,Di,13/02/2024",
            "player",
            "Cy",
        ),
        ("player;rating", "Ann;1.234", "Cy;1500,5", "rating", 1234),
    ],
)
def test_a_habit_that_shows_only_far_down_is_followed(
    rate, header, two_way, telling, field, expected
):
    ratings, done = rate("\n".join([header, *[two_way] * 10_001, telling]))
    assert (done.exit_code, ratings[0][field]) == (0, expected)


def test_a_stray_quote_is_not_closed_by_a_later_rows_quoted_cell(rate):
    rows = ["winner,loser,notes", 'Ann,Bo,"great', "Cy,Dee,", 'Ed,Flo,"close"', 'Gus,Hal,"a\nb"']
    ratings, done = rate("\n".join(rows))
    assert matches(ratings) == ["Cy Dee", "Ed Flo", "Gus Hal"]
    assert done.exit_code == 1
    assert "line 2: a quote is never closed" in done.stderr


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("winner,loser", "Loser,Winner", []),
        (
            "Sieger,Verlierer",
            "Verlierer,Sieger",
            ["--column=winner=Sieger", "--column=loser=Verlierer"],
        ),
    ],
)
def test_a_joined_file_may_have_its_columns_in_another_order(rate, first, second, options):
    ratings, done = rate(f"{first}\nAnn,Bo\n{second}\nDee,Cy\n{first}\nEd,Flo\n", *options)
    assert (matches(ratings), done.exit_code) == (["Ann Bo", "Cy Dee", "Ed Flo"], 0)


@pytest.mark.parametrize("second", ["loser,winner", "loser,void,winner,notes"])
def test_a_joined_file_with_other_columns_is_refused(rate, second):
    with pytest.raises(EvenmatchError, match="line 3 is a header with other columns"):
        rate(f"winner,loser,notes\nAnn,Bo,\n{second}\nDee,Cy\n")


def test_a_whole_number_with_a_decimal_point_is_the_same_team_and_a_near_name(rate):
    rows = ["1,101,1,1", "1,102,1.0,1", "1,103,2,2", "1,104,2.0,2", "2,101.0,1,1", "2,103,2,2"]
    ratings, done = rate("\n".join(["match_id,player,team,rank", *rows]))
    plain, _ = rate("\n".join(["match_id,player,team,rank", *rows[:4]]).replace(".0", ""))
    assert [each["rating"] for each in ratings[:4]] == [each["rating"] for each in plain]
    assert "'101' and '101.0' are spelt differently" in done.stderr
