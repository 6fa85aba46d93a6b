"""Each file of tickets in examples/ gives what examples/README.md or docs/recipes.md says."""

import json
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from evenmatch import Matcher, Settings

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
    "recipes/cross_play": (
        [(5, "bo cy dee gus"), (40, "eli fay hal ida"), (50, "ann jo kit lou")],
        {},
    ),
    "recipes/block_lists": ([(4, "ann bo cy dee")], {"mal": "expired"}),
    "recipes/low_priority": ([(2, "ann bo"), (60, "mal zed")], {}),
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
    files = [
        path for name in ("tickets", "settings", "recipes") for path in EXAMPLES.glob(f"{name}/*")
    ]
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


@pytest.mark.parametrize("settings", sorted(EXAMPLES.glob("recipes/*.toml")), ids=lambda p: p.stem)
def test_the_manual_shows_each_recipes_settings(settings):
    assert f"```toml\n{settings.read_text()}```" in (EXAMPLES / "../docs/recipes.md").read_text()


def recipe(name):
    return Matcher(Settings.load(EXAMPLES / "recipes" / f"{name}.toml"))


def duos_ticket(*players, **fields):
    return {"ticket_id": players[0], "players": list(players), "queue": "duos"} | fields


def teams_of(lobby):
    return sorted(sorted(team.players) for team in lobby.teams)


def test_each_team_gets_a_mouse_though_ratings_would_pair_the_mice():
    matcher = recipe("cross_play")
    players = {"eli": (1700, 1), "fay": (1300, 1), "hal": (1550, 0), "ida": (1450, 0)}
    tickets = [
        duos_ticket(name, ratings={name: rating}, attributes={name: {"mouse": mouse}})
        for name, (rating, mouse) in players.items()
    ]
    matcher.add_many(tickets, 0)
    assert not matcher.sweep(29).lobbies
    assert teams_of(*matcher.sweep(30).lobbies) == [["eli", "ida"], ["fay", "hal"]]


def test_a_party_with_one_mouse_plays_mice_at_once():
    matcher, mouse = recipe("cross_play"), {"mouse": 1}
    party = duos_ticket("ann", "bo", attributes={"ann": mouse})
    mice = [duos_ticket(name, attributes={name: mouse}) for name in ("eli", "fay")]
    matcher.add_many([party, duos_ticket("cy"), duos_ticket("dee"), *mice], 0)
    assert teams_of(*matcher.sweep(0).lobbies) == [["ann", "bo"], ["eli", "fay"]]


def test_an_avoided_player_is_an_opponent_though_ratings_would_make_them_a_teammate():
    [lobby] = lobbies("recipes/block_lists")
    teams = sorted(sorted(team["players"]) for team in lobby["teams"])
    assert teams == [["ann", "cy"], ["bo", "dee"]]


def test_a_blocked_player_is_no_substitute_either():
    matcher = recipe("block_lists")
    ann = duos_ticket("ann", queries=[{"at_sec": 0, "query": '-properties.player:("mal" "zed")'}])
    matcher.add_many([ann, *map(duos_ticket, ("bo", "cy", "dee"))], 0)
    [lobby] = matcher.sweep(0).lobbies
    matcher.apply({"type": "leave", "lobby_id": lobby.lobby_id, "players": ["bo"]}, 10)
    matcher.add_many([duos_ticket("mal")], 10)
    assert not matcher.sweep(10).backfills
    matcher.add_many([duos_ticket("eli")], 11)
    assert [fill.tickets for fill in matcher.sweep(11).backfills] == [["eli"]]


def test_low_priority_games_count_on_the_ranked_ladder():
    queues = [(lobby["queue"], lobby["ladder"]) for lobby in lobbies("recipes/low_priority")]
    assert queues == [("ranked", "ranked"), ("low_priority", "ranked")]
