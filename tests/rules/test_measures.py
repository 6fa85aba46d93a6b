"""What each part of the measure language gives, and how a wrong measure is refused."""

import json
import math
import pickle

import pytest

from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.settings import Settings
from tests.rules.judging import Judgement

TEAMS = "teams.red = { size = 2, min_size = 0 }\nteams.blue = { size = 2, count = 2, min_size = 0 }"
PLAYERS = {
    "a": {"xp": 10, "hero": "ash", "maps": ("dust", "nuke"), "likes": {"dust": 3}, "a-b": 1},
    "b": {"xp": 30, "hero": "ash", "maps": ("dust", "nuke", "x"), "likes": {"x": 4}, "a-b": 2},
    "c": {"xp": 80, "hero": "kai", "maps": "dust", "likes": {"dust": 9}, "a-b": 3},
}


def queue(rules, more=""):
    return Settings.from_toml(f"[queues.q]\n{TEAMS}\n{more}\n[queues.q.rules]\n{rules}").queues["q"]


def judge(rules, wait_sec=0, more=""):
    """A party of a and b against c, with the last team empty."""
    book = queue(rules, more).rulebook
    teams = [book.values_of(party, PLAYERS, {"mode": "ctf"}) for party in ("ab", "c", "")]
    return Judgement(book, teams, wait_sec)


@pytest.mark.parametrize(
    ("measure", "figure"),
    [
        ("min(xp)", 10),
        ("max(xp) - mean(xp) / 2", 60),
        ("median(xp) * -2", -60),
        ("red.median(xp)", 20),
        ("sum(attr('a-b'))", 6),
        ("red.stddev(xp)", 10),
        ("spread(xp)", 70),
        ("deviation(xp)", 40),
        ("count()", 3),
        ("count(hero == 'ash' and not xp > 10)", 1),
        ("count(10 < xp <= 30)", 1),
        ("count('nuke' in maps) + count('us' in maps)", 2),
        ("count(hero not in ['ash', 'lee'])", 1),
        ("count(xp > mean(xp))", 1),
        ("count(mode == 'ctf')", 3),
        ("distinct(hero)", 2),
        ("repeats(hero)", 1),
        ("shared(maps)", 1),
        ("union(maps) + red.shared(maps)", 5),
        ("max(len(maps))", 3),
        ("max(overlap(maps, blue.union(maps)))", 1),
        ("sum(likes['dust'])", 12),
        ("count('x' in likes)", 1),
        ("max(party_size) + distinct(player)", 5),
        ("spread(teams.mean(xp))", 60),
        ("max(abs(teams.mean(xp) - mean(xp)))", 40),
        ("min(teams.shared(maps))", 1),
        ("spread(teams.count())", 2),
        ("max(teams('blue').count())", 1),
        ("team('red', 'blue_1').sum(xp)", 120),
        ("max(red.count(), blue.count())", 2),
        ("blue_2.count()", 0),
        ("blue_2.count(xp > 0)", None),
        ("red.mean(xp) - blue_2.mean(xp)", None),
    ],
)
def test_figure(measure, figure):
    assert judge(f'r = {{ of = "{measure}", min = 0 }}').verdict("r").figure == figure


def test_a_rule_for_each_team_skips_empty_teams_and_names_the_worst():
    rules = 'r = { of = "abs(mean(xp) - lobby.mean(xp))", per = "team", min = 1, max = 15 }'
    (verdict,) = judge(rules).broken()
    assert (verdict.figure, verdict.excess) == (40, 5 + 25)
    assert queue(rules).rulebook.failure_in_words(verdict, 0) == (
        "rule r: abs(mean(xp) - lobby.mean(xp)) is 40 for team blue_1, and must be at most 15"
    )


def test_a_ladder_moves_at_its_rung():
    rules = (
        'r = { of = "spread(xp)", max = [{ at_sec = 0, value = 5 }, { at_sec = 20, value = 70 }] }'
    )
    assert [bool(judge(rules, wait).broken()) for wait in (19.9, 20)] == [True, False]


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        ("yes or no", True),
        ("yes and no", False),
        ("yes and not no", True),
        ("yes xor no", True),
        ("(yes) xor (not no)", False),
        ("yes or yes xor yes and not no", True),
        ("xor(yes, rule('no'))", True),
        ("yes ^ no", True),
        ("yes and no or red.count() > blue.count()", True),
        ("yes and no or not blue_2.mean(xp) > 0", True),
    ],
)
def test_rules_combine_and_their_parts_do_not_bind_alone(statement, holds):
    rules = f"""r = {{ of = "{statement}" }}
        yes = {{ of = "count()", min = 3 }}
        no = {{ of = "count()", min = 4 }}"""
    assert [verdict.rule.name for verdict in judge(rules).broken()] == ([] if holds else ["r"])


def test_a_party_merges_as_the_attribute_or_the_rule_says():
    rules = """own = { of = "min(xp)", min = 0, party = "each" }
        top = { of = "min(xp)", min = 0 }
        maps = { of = "red.shared(maps)", min = 0, party = "union" }
        likes = { of = "red.min(likes['x'])", min = 0, party = "mean" }"""
    lobby = judge(rules, more='attributes.xp = { party = "max" }')
    assert [lobby.verdict(name).figure for name in lobby.rules] == [10, 30, 3, 2]
    assert lobby.listed("maps") == ["dust", "nuke", "x"]


def test_a_division_by_zero_breaks_the_rule():
    (verdict,) = judge('r = { of = "1 / blue_2.count()", min = 0 }').broken()
    assert math.isnan(verdict.figure)


def test_an_attribute_comes_from_the_player_the_ticket_or_the_default():
    rules = 'r = { of = "sum(xp)", min = 0 }'
    book = queue(rules, "attributes.xp = { default = 1 }").rulebook
    party = book.values_of("ab", {"a": {"xp": 100}}, {"xp": 10}) + book.values_of("c", None, {})
    assert Judgement(book, [party, [], []]).verdict("r").figure == 111
    with pytest.raises(RecordError, match="'xp' of player 'a'; give it in"):
        queue(rules).rulebook.values_of("a", None, {})
    with pytest.raises(RecordError, match=r"'xp' of player 'a' is text, but .* need a number"):
        book.values_of("a", None, {"xp": "high"})


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        ("", "is empty"),
        ("mean(xp", "column 5"),
        ("count(a = 1)", "have no names"),
        ("count(a && b)", "in words"),
        ("1 + avg(xp)", r"column 5 .*did you mean mean\?"),
        ("count('é' in a) + avg(xp)", "column 19"),
        ("xp", r"write mean\(xp\)"),
        ("teams.count()", "for each team"),
        ("rad.count()", r"did you mean red\?"),
        ("mean(mean(xp))", "needs a value of each player's"),
        ("mean(xp) + shared(xp)", "xp is a number, but shared"),
        ("mean(player)", "player is text"),
        ("3", "measures nothing"),
        ("mean(xp) / 0", "divides by zero"),
        ("mean(xp) ** 2", "cannot hold this"),
        ("mean(xp) + 1e999", "a number up to"),
        ("mean(xp) # x", "comment"),
        ("open('x')", "unknown function open"),
        ("mean(xp.real)", "write TEAM.mean"),
        ("count(a\0)", "null|not text"),
        ("-" * 40 + "count()", "nests at most 32"),
        ("-" * 2000 + "count()", "nests at most 32"),
        ("count()" + " + 1" * 600, "at most 2,048 characters"),
        ("count() > 1", "takes no min or max"),
        ("r + 1", "rests on itself"),
    ],
)
def test_a_wrong_measure_is_refused_with_its_rule_and_place(measure, cause):
    with pytest.raises(SettingsError, match=rf"queues\.q\.rules\.r.*({cause})"):
        queue(f"r = {{ of = {json.dumps(measure)}, min = 0 }}")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("teams = {}", "names no team"),
        ("teams.a = { size = 2, count = 2000000000 }", "at most 200"),
        ("teams.a = { size = 2, min_size = 3 }", "teams.a.min_size is 3"),
        ("teams.a = { sise = 2 }", "did you mean size"),
        ("teams.a = { size = 2, count = 2 }\nteams.a_1 = { size = 1 }", "a copy of a"),
        ("teams.a = { size = 2 }\nteam_size = 2", "their own size"),
        ("teams.a = { size = 2 }\nroles = { x = 3 }", "roles add up to 3"),
        ("min_players = 1", "needs team_size"),
        ("team_size = 4\nmin_players = 0", "from 1 to 4"),
        ("team_size = 4\nmin_players = 1.5", "whole number"),
        ("team_size = 4\nmin_players = [{at_sec=0,value=1},{at_sec=9,value=2}]", "only loosen"),
        ("rules.r = { of = 'count()' }", "needs min, max or both"),
        ("rules.r = { of = 'count()', min = [] }", "must start with a rung"),
        ("rules.r = { of = 'count()', min = 3, max = 2 }", "can never hold"),
        ("rules.r = { of = 'count()', min = [{at_sec=0,value=1},{at_sec=9,value=2}] }", "loosen"),
        ("rules.r = { of = 'sum(x)', min = 1 }\nattributes.x.default = 'a'", "must be a number"),
        ("costs.gap = 2", "needs target_wait_sec"),
        ("target_wait_sec = 9\ncosts.gaps = 2", "did you mean gap"),
        ("target_wait_sec = 0", "target_wait_sec"),
        ("target_wait_sec = 1e-300", "target_wait_sec"),
        ("cooldown_sec = 1e9", "cooldown_sec is over"),
        ("ladder = 'Ranked'\n[ladders.ranked]", r"much like \[ladders.ranked\]"),
    ],
)
def test_a_wrong_queue_key_is_refused_by_name(keys, cause):
    with pytest.raises(SettingsError, match=cause):
        Settings.from_toml(f"[queues.q]\n{keys}")


def test_shapes_name_each_copy_and_survive_a_pickle():
    shaped = pickle.loads(pickle.dumps(queue('r = { of = "count()", min = 1 }')))
    assert [(each.name, each.group) for each in shaped.shapes] == [
        ("red", "red"),
        ("blue_1", "blue"),
        ("blue_2", "blue"),
    ]
    assert (shaped.team_count, shaped.lobby_size, list(shaped.rulebook.rules)) == (3, 6, ["r"])
