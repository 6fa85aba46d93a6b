"""`evenmatch import flexmatch`: its settings judge lobbies as the rule set does."""

import json
import random
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from evenmatch.formats.flexmatch.document import RuleSetError
from evenmatch.formats.flexmatch.printing import import_rule_set
from evenmatch.matcher.core import Matcher
from evenmatch.schemas.settings import Settings
from tests.rules.flexmatch_referee import faults
from tests.rules.judging import Judgement
from tests.rules.rule_sets import random_rule_set, random_ticket

DUEL = {
    "ruleLanguageVersion": "1.0",
    "playerAttributes": [{"name": "skill", "type": "number"}],
    "teams": [{"name": "side", "minPlayers": 1, "maxPlayers": 1, "quantity": 2}],
}
SKILLS = "flatten(teams[*].players.attributes[skill])"
CLOSE = {"name": "Close", "type": "batchDistance", "batchAttribute": "skill", "maxDistance": 5}
APART = {
    "name": "Apart", "type": "distance", "measurements": SKILLS, "referenceValue": SKILLS,
    "minDistance": 1,
}  # fmt: skip


def imported(**changes):
    text, notes, _ = import_rule_set(json.dumps(DUEL | changes), "q")
    return tomllib.loads(text)["queues"]["q"], " ".join(notes)


def is_legal(queue, teams, wait_sec):
    for shape, team in zip(queue.shapes, teams, strict=True):
        reached = [rung.value for rung in shape.min_size or () if rung.at_sec <= wait_sec]
        if not min(reached, default=shape.size) <= len(team) <= shape.size:
            return False
    players = [
        [
            queue.rulebook.values_of(each["players"], each["attributes"], {})[0]
            | {"ping": each["pings"]["eu"]}
            for each in team
        ]
        for team in teams
    ]
    worst_ping = max(player["ping"] for team in players for player in team)
    is_in_reach = worst_ping <= (queue.max_ping_ms or worst_ping)
    return is_in_reach and not Judgement(queue.rulebook, players, wait_sec).broken()


def test_random_rule_sets_judge_lobbies_as_an_independent_referee_does():
    verdicts, left_out = [], 0
    for seed in range(600):
        rng = random.Random(seed)
        rule_set = random_rule_set(rng, may_be_empty=False)
        text, notes, _ = import_rule_set(json.dumps(rule_set), "q")
        if "LEFT OUT" in str(notes):
            left_out += 1
            continue
        queue = Settings.from_toml(text).queues["q"]
        for _ in range(12):
            numbers = iter(range(99))
            teams = [
                [
                    random_ticket(rng, next(numbers))
                    for _ in range(rng.choice([shape.size, rng.randint(1, shape.size)]))
                ]
                for shape in queue.shapes
            ]
            at = rng.choice([8, 12, 19, 30])
            clock = min if queue.clock == "newest" else max
            wait_sec = clock(at - ticket["at"] for team in teams for ticket in team)
            named = {shape.name: team for shape, team in zip(queue.shapes, teams, strict=True)}
            verdicts.append(not faults(rule_set, named, at, "eu"))
            assert is_legal(queue, teams, wait_sec) == verdicts[-1], f"seed {seed}\n{text}"
    assert left_out < 20
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.85


def test_the_quirks_of_real_files_are_taken():
    text, notes, _ = import_rule_set(
        """{ // one team, see http://example.com/"
        "name": "a // b", "ruleLanguageVersion": "1.0", /* more */
        "playerAttributes": [{"name": "skill", "type": "number", "default": "10"}],
        "teams": [{"name": "all", "minPlayers": 4, "minPlayers": "2", "maxPlayers": "4"},],
        "rules": [{"name": "Near", "description": "Close\\n[kafka]", "type": "distance",
            "measurements": "teams[all].players.playerAttributes[skill]",
            "referenceValue": "avg(teams[all].players.attributes[skill])",
            "maxDistance": "7.5"}]}""",
        "a.b",
    )
    assert tomllib.loads(text) == {
        "queues": {
            "a.b": {
                "teams": {"all": {"size": 4, "min_size": 2}},
                "attributes": {"skill": {"type": "number", "default": 10, "party": "mean"}},
                "rules": {"Near": {"of": "deviation(skill)", "max": 7.5}},
            }
        }
    }
    assert notes == ["The key minPlayers is repeated. The last counts, and not 4."]
    assert "# Close [kafka]\n" in text


def test_the_manual_shows_what_the_example_imports_as():
    root = Path(__file__).parents[2]
    text, _, _ = import_rule_set((root / "examples/flexmatch/squads.json").read_text(), "squads")
    assert f"```toml\n{text}```" in (root / "docs/migrating.md").read_text()


def test_the_aws_command_lines_output_is_taken():
    printed = json.dumps({"RuleSets": [{"RuleSetBody": json.dumps(DUEL)}]})
    assert import_rule_set(printed, "q") == import_rule_set(json.dumps(DUEL), "q")


def lobbies(rule_set, players):
    """What the imported queue makes of solo tickets with these attributes."""
    matcher = Matcher(Settings.from_toml(import_rule_set(json.dumps(rule_set), "default").settings))
    tickets = [
        {"ticket_id": name, "players": [name], "attributes": {name: own}}
        for name, own in players.items()
    ]
    statuses = matcher.add_many(tickets, 0).statuses
    return matcher.sweep(0).lobbies, statuses


@pytest.mark.parametrize(("size", "teams"), [(22, 2), (10, 10), (100, 2)])
def test_teams_are_evened_on_the_balanced_attribute(size, teams):
    rule_set = DUEL | {
        "algorithm": {"strategy": "balanced", "balancedAttribute": "skill"},
        "teams": [{"name": "side", "minPlayers": size, "maxPlayers": size, "quantity": teams}],
    }
    players = {f"p{n}": {"skill": 1000 + 1000 * (n % 2)} for n in range(size * teams)}
    [lobby], statuses = lobbies(rule_set, players | {"unknown": {}, "wordy": {"skill": "high"}})
    means = {sum(players[p]["skill"] for p in team.players) / size for team in lobby.teams}
    assert means == {team.rating for team in lobby.teams} == {1500}
    rejected = {each.ticket_id for each in statuses if "attribute 'skill'" in (each.reason or "")}
    assert rejected == {"unknown", "wordy"}


def two_a_side(kind, measurements, operation, reference):
    rule = {"name": "R", "type": "comparison", "measurements": [measurements]}
    return {
        "playerAttributes": [{"name": "x", "type": kind}],
        "teams": [{"name": name, "minPlayers": 2, "maxPlayers": 2} for name in ("red", "blue")],
        "rules": [rule | {"operation": operation, "referenceValue": reference}],
    }


IN_COMMON = "count(set_intersection(teams[*].players.attributes[x]))"


def test_the_strings_that_teams_have_in_common_are_counted():
    rule_set = two_a_side("string", IN_COMMON, "=", 0)
    [lobby], _ = lobbies(rule_set, {name: {"x": name[0]} for name in ("a1", "b1", "a2", "c1")})
    assert {"a1", "a2"} in [set(team.players) for team in lobby.teams]
    assert not lobbies(rule_set, {name: {"x": name[0]} for name in ("a1", "b1", "a2", "a3")})[0]


@pytest.mark.parametrize(("operation", "reference"), [(">=", 1), ("=", 1), ("=", IN_COMMON)])
def test_the_strings_that_each_teams_lists_share_are_counted(operation, reference):
    rule_set = two_a_side("string_list", IN_COMMON, operation, reference)
    players = {name: {"x": [name[0]]} for name in ("a1", "b1", "a2", "b2")}
    assert lobbies(rule_set, players)[0]
    lopsided = {"a1": {"x": ["a"]}, "a2": {"x": ["a"]}, "b1": {"x": ["b"]}, "c1": {"x": ["c"]}}
    found = lobbies(rule_set, lopsided)[0]
    assert {"a1", "a2"} not in [set(team.players) for lobby in found for team in lobby.teams]


@pytest.mark.parametrize("limit", [{"maxLatency": 50}, {"maxDistance": 20}])
def test_a_latency_rule_requires_pings(limit):
    assert imported(rules=[{"name": "Near", "type": "latency"} | limit])[0]["require_pings"]
    assert "require_pings" not in imported()[0]


def test_a_rules_own_party_aggregation_is_kept():
    queue, _ = imported(rules=[CLOSE | {"partyAggregation": "max"}])
    assert queue["rules"] == {"Close": {"of": "spread(skill)", "max": 5, "party": "max"}}


def test_one_copy_of_a_team_may_expand_alone():
    steps = [{"waitTimeSeconds": 400, "value": 0}]
    queue, notes = imported(expansions=[{"target": "teams[side_2].minPlayers", "steps": steps}])
    ladder = [{"at_sec": 0, "value": 1}, {"at_sec": 400, "value": 0}]
    assert queue["teams"] == {"side_1": {"size": 1}, "side_2": {"size": 1, "min_size": ladder}}
    assert queue["patience_sec"] > 400
    assert "patience_sec" in notes


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        (
            {"rules": [{"name": "Sorted", "type": "distanceSort", "sortAttribute": "skill"}]},
            "Sorted",
        ),
        ({"rules": [CLOSE | {"maxDistanse": 1}]}, "rules[Close].maxDistanse"),
        ({"rules": [CLOSE | {"minCount": 1}]}, "minCount does nothing"),
        ({"rules": [CLOSE | {"partyAggregation": "union"}]}, "partyAggregation union"),
        (
            {"algorithm": {"balancedAttribute": "skill"}},
            "balancedAttribute",
        ),
        ({"algorithm": {"sortByAttributes": ["skill"]}}, "sortByAttributes"),
        ({"algorithm": {"backfillPriority": "low"}}, "backfillPriority"),
    ],
)
def test_what_is_not_carried_over_is_named(changes, named):
    assert named in imported(**changes)[1]


def test_a_compound_goes_with_a_part_that_no_measure_says():
    either = {"name": "Either", "type": "compound", "statement": "or(Apart, Close)"}
    queue, notes = imported(rules=[APART, CLOSE, either])
    assert queue["rules"]["Either"] == {"of": "count() > 0 or Close"}
    assert "Rule Apart is LEFT OUT" in notes
    assert "Rule Either is LEFT OUT" in notes


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"teams": []}, "teams"),
        ({"ruleLanguageVersion": "2.0"}, "not 1.0"),
        ({"teams": [{"name": "a", "minPlayers": 3, "maxPlayers": 2}]}, "team a: maxPlayers"),
        ({"teams": [{"name": "a", "minPlayers": 1, "maxPlayers": 201}]}, "at most 200"),
        ({"algorithm": {"strategy": "balanced", "balancedAttribute": "xp"}}, "xp is not a number"),
        ({"rules": [CLOSE, CLOSE]}, "2 rules are named Close"),
        ({"rules": [CLOSE | {"type": "magic"}]}, "magic"),
        ({"rules": [CLOSE | {"batchAttribute": "xp"}]}, "rule Close: the attribute xp is not in"),
        ({"rules": [CLOSE | {"type": "distance", "measurements": "avg("}]}, "cannot read"),
        ({"rules": [CLOSE | {"type": "distance", "measurements": SKILLS}]}, "needs referenceValue"),
        (
            {"rules": [{"name": "c", "type": "compound", "statement": "not(x)"}]},
            "no rule is named x",
        ),
        ({"rules": [{"name": "c", "type": "compound", "statement": "not(c)"}]}, "rests on itself"),
        ({"rules": [{"name": "c", "type": "compound", "statement": "or(c"}]}, "cannot read"),
        ({"expansions": [{"target": "rules[x].maxDistance", "steps": []}]}, "names x"),
    ],
)
def test_a_wrong_rule_set_is_refused_with_the_cause(changes, cause):
    with pytest.raises(RuleSetError, match=cause):
        imported(**changes)


@pytest.mark.parametrize(
    ("saved", "status", "said"),
    [
        (json.dumps(DUEL | {"extra": 1}).encode("utf-16"), 0, "note: extra is not a FlexMatch key"),
        (json.dumps(DUEL | {"rules": [APART]}).encode(), 1, "allow lobbies that break Apart"),
        (b'{"teams":\n [}', 2, "line 2 column 3"),
        (b"[" * 100_000, 2, "nests too deeply"),
        (b" \n" * 200_000, 2, "at most 262,144 characters"),
    ],
    ids=["utf-16", "a rule is lost", "broken", "deep", "long"],
)
def test_the_command(saved, status, said, tmp_path):
    (file := tmp_path / "rules.json").write_bytes(saved)
    program = [sys.executable, "-c", "from evenmatch.cli.main import main; main()"]
    done = subprocess.run([*program, "import", "flexmatch", file], capture_output=True, text=True)
    assert done.returncode == status
    assert said in done.stderr
    assert ("[queues.default]" in done.stdout) == (status < 2)
