"""Each file of tickets in examples/ gives what examples/README.md says that it does."""

import json
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
TEN = "ann bo cy dee eli fay gus hal ida jo"
# For each: when lobbies form and who plays in them, and the tickets that get no seat.
OUTCOMES = {
    "tickets/quickplay": ([(7, "ann bo cy dee eli fay hal ida jo kit")], {"gus": "expired"}),
    "tickets/ranked": ([(0, "ann bo"), (15, "cy dee"), (30, "eli fay")], {"gus": "expired"}),
    "tickets/role_queue": ([(10, "ann bo dee eli fay")], {"cy": "expired"}),
    "tickets/avoid_players": ([(0, "ann dee"), (0, "bo cy")], {}),
    "tickets/maps_or": ([(0, "ann dee"), (0, "bo cy")], {}),
    "tickets/maps_regex": ([(0, "ann cy"), (0, "bo dee")], {}),
    "tickets/backfill": ([(5, "ann bo cy dee")], {"eli": "expired"}),
    "settings/ranked_shooter": ([(35, TEN)], {"star": "expired"}),
    "settings/hero_shooter": ([(70, TEN)], {}),
    "settings/role_queue": ([(8, TEN)], {}),
    "settings/role_queue.backfill": (
        [(20, "ann bo cy dee eli fay gus ida jo lou")],
        {"kit": "expired"},
    ),
    "settings/chess": ([(4, "ann cy"), (18, "bo dee")], {"ann-blitz": "superseded"}),
    "settings/battle_royale": ([(45, f"{TEN} kit lou max nia oz")], {}),
    "settings/casual_bots": (
        [(30, "ann bo cy"), (40, "ann bo cy dee")],
        {"auto-backfill": "expired"},
    ),
    "settings/hunt": ([(20, "ann bo cy dee eli")], {"fay": "expired"}),
    "settings/map_vote": ([(9, "ann bo dee eli")], {"cy": "expired"}),
}


@cache
def records(name):
    command = [Path(sys.executable).with_name("evenmatch"), "match", EXAMPLES / f"{name}.jsonl"]
    if (settings := (EXAMPLES / name).with_suffix(".toml")).exists():
        command += ["--config", settings]
    return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


def lobbies(name):
    return [record for record in records(name) if record["type"] != "status"]


def test_every_example_has_an_outcome():
    files = [*EXAMPLES.glob("tickets/*"), *EXAMPLES.glob("settings/*")]
    assert {f"{path.parent.name}/{path.stem}" for path in files} == set(OUTCOMES)


@pytest.mark.parametrize("name", OUTCOMES)
def test_who_plays_and_when(name):
    formed = [
        (lobby["at"], " ".join(sorted(p for team in lobby["teams"] for p in team["players"])))
        for lobby in lobbies(name)
    ]
    last = {
        r["ticket_id"].split(":")[0]: r["status"] for r in records(name) if r["type"] == "status"
    }
    unseated = {ticket_id: status for ticket_id, status in last.items() if status != "matched"}
    assert (formed, unseated) == OUTCOMES[name]


@pytest.mark.parametrize("name", ["tickets/role_queue", "settings/role_queue"])
def test_every_team_has_its_roles(name):
    for team in lobbies(name)[0]["teams"]:
        assert Counter(team["roles"].values()) == {"tank": 1, "dps": 2, "support": 2}


def test_the_backfill_names_only_who_joins():
    [fill] = lobbies("tickets/backfill")
    assert (fill["type"], fill["lobby_id"], fill["tickets"]) == ("backfill", "raid-42", ["dee"])


def test_the_shooter_has_even_teams_in_one_region():
    [lobby] = lobbies("settings/ranked_shooter")
    first, second = lobby["teams"]
    assert (lobby["region"], len(first["players"])) == ("eu", 5)
    assert abs(first["rating"] - second["rating"]) <= 25


def test_the_hero_shooter_sets_its_best_tanks_against_each_other():
    [lobby] = lobbies("settings/hero_shooter")
    roles = {name: role for team in lobby["teams"] for name, role in team["roles"].items()}
    seated = {each["ticket_id"]: each for each in lobby["details"]}
    assert (lobby["queue"], lobby["mode"]) == ("competitive", "roles")
    assert sorted(name for name in roles if roles[name] == "tank") == ["ann", "gus"]
    assert (seated["gus"]["ratings"], seated["ann-bo"]["party_bonus"]) == ({"gus": 1760}, 25)


def test_the_battle_royale_starts_with_full_squads():
    [lobby] = lobbies("settings/battle_royale")
    squads = [sorted(team["players"]) for team in lobby["teams"] if team["players"]]
    assert sorted(map(len, squads)) == [1, 2, 4, 4, 4]
    assert ["nia", "oz"] in squads


def test_bots_fill_the_open_seats_until_someone_comes():
    open_seats = [
        sorted(t["open_seats"] for t in each["teams"]) for each in lobbies("settings/casual_bots")
    ]
    assert open_seats == [[3, 4], [3, 3]]


def test_the_monster_is_the_one_who_asked():
    monster, hunters = lobbies("settings/hunt")[0]["teams"]
    assert (monster["name"], monster["players"], hunters["name"]) == ("monster", ["cy"], "hunters")


def test_the_lobby_names_the_map_that_all_voted_for():
    assert lobbies("settings/map_vote")[0]["shared"] == {"map": ["mine"]}
