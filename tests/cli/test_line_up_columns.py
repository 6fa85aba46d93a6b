"""A table's roles, parties, bots and late joiners go into its results."""

import pytest

from evenmatch.formats.result_tables import COLUMNS, ResultFile, read_table
from evenmatch.schemas.records import ResultTeam


@pytest.fixture
def teams_in(tmp_path):
    def read(table, **options):
        path = tmp_path / "results.csv"
        path.write_text(table)
        with ResultFile(str(path), columns=COLUMNS, **options) as file:
            return [result.teams for _, result in read_table(file)]

    return read


def test_a_row_per_player(teams_in):
    table = """Match ID,Player,Team,Result,Role,Party ID,Is Bot,Joined
1,ann,A,win,Tank,7,no,
1,bo,A,win,DPS,7,no,no
1,cy,A,win,n/a,8,no,yes
1,dee,B,loss,tank,0,,
1,Bot,B,loss,DPS,0,yes,
1,Bot,B,loss,DPS,0,TRUE,
2,ann,A,win,,solo,,
2,,B,loss,,,yes,"""
    roles = {"ann": "Tank", "bo": "DPS"}
    assert teams_in(table) == [
        (
            ResultTeam(
                ("ann", "bo", "cy"), 1, roles=roles, parties=(("ann", "bo"),), joined=("cy",)
            ),
            ResultTeam(("dee",), 2, roles={"dee": "Tank"}, bots=2),
        ),
        (ResultTeam(("ann",), 1), ResultTeam((), 2, bots=1)),
    ]


@pytest.mark.parametrize("label", ["0", "0.0", "-1", "No", "solo", "n/a"])
def test_solos_who_share_a_word_for_no_party_are_no_party(teams_in, label):
    table = f"match,player,team,rank,party\n1,ann,A,1,{label}\n1,bo,A,1,{label}\n1,cy,B,2,"
    assert teams_in(table)[0][0].parties == ()


def test_a_teams_rows_may_count_its_bots(teams_in):
    table = "match,player,team,rank,bots\n1,ann,A,1,3\n1,bo,A,1,3\n1,cy,B,2,4.0"
    assert [team.bots for team in teams_in(table)[0]] == [3, 4]


def test_a_position_may_be_named_as_the_role(teams_in):
    table = "gameid,playername,side,position,result\n1,a,Blue,mid,1\n1,b,Red,mid,0\n1,,Red,team,0"
    (teams,) = teams_in(table, roles=[("role", "position")])
    assert [team.roles for team in teams] == [{"a": "mid"}, {"b": "mid"}]


def test_a_row_per_match(teams_in):
    table = "team1,team2,score1,score2,team1_bots,team2_bots,joined\na;b,c,2,1,,1,b;c\na,,1,2,0,5,"
    assert teams_in(table) == [
        (
            ResultTeam(("a", "b"), 1, score=2, joined=("b",)),
            ResultTeam(("c",), 2, score=1, bots=1, joined=("c",)),
        ),
        (ResultTeam(("a",), 2, score=1), ResultTeam((), 1, score=2, bots=5)),
    ]


@pytest.mark.parametrize(
    ("column", "cell"), [("joined", "2021-04-01"), ("bot", "Jinx"), ("bots", "easy")]
)
def test_a_column_that_means_something_else_is_left_out_with_a_notice(rate, column, cell):
    ratings, done = rate(f"match,player,rank,{column}\n1,a,1,{cell}\n1,b,2,{cell}")
    assert (done.exit_code, [rating["change"] for rating in ratings]) == (0, [10, -10])
    assert f"the column `{column}` is ignored: it holds {cell!r}" in done.stderr


def test_a_stray_value_rejects_its_match(rate):
    ratings, done = rate("match,player,rank,bot\n1,a,1,no\n1,b,2,no\n2,a,1,no\n2,b,2,yse")
    assert (done.exit_code, len(ratings)) == (1, 2)
    assert "line 5: `bot` is 'yse'; expected yes or no" in done.stderr
