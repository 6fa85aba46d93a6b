"""Leaves, finishes and the backfills of a lobby that the matcher remembers."""

import pytest

from evenmatch import Settings
from tests.matcher.helpers import backfill, cancel, ready, solos, teams, ticket
from tests.matcher.lobbies.game import DOUBLES, DUEL, SHORT

RANKED = {"query": "+properties.mode:ranked", "properties": {"mode": "ranked"}}


def result(lobby_id):
    sides = [{"players": ["a"], "rank": 1}, {"players": ["b"], "rank": 2}]
    return {"type": "result", "match_id": "m1", "lobby_id": lobby_id, "teams": sides}


def ask_by_leave(game, gone):
    game.command("leave", players=[gone])


def ask_by_ticket(game, gone):
    staying = [[p for p in team.players if p != gone] for team in game.lobbies[-1].teams]
    game.send(backfill("fill", staying, lobby_id=game.lobby_id))


either_way = pytest.mark.parametrize("ask", [ask_by_leave, ask_by_ticket])


@pytest.mark.parametrize("by_result", [False, True])
def test_no_one_is_sent_to_a_finished_game(new_game, by_result):
    game = new_game(SHORT, *solos("ab"))
    first = game.lobby_id
    game.send(result(first) if by_result else {"type": "finish", "lobby_id": first}, at=60)
    [outcome] = game.outcomes
    assert (outcome.of, outcome.id, outcome.done) == ("finish", first, True)
    assert (outcome.state, outcome.match_id) == ("finished", "m1" if by_result else None)
    assert game.statuses[-1].code == "lobby_finished"
    game.send(backfill("late", [["a"], ["b"]], lobby_id=first), *solos("cd"), at=61)
    assert game.story("late") == ["lobby_finished"]
    assert (game.backfills, game.lobbies[-1].tickets) == ([], ["c", "d"])


def test_a_result_that_finishes_nothing_gets_no_outcome_from_the_matcher(new_game):
    game = new_game(DUEL, *solos("ab"))
    game.send(result(game.lobby_id), result(game.lobby_id), result("other"), result(None))
    assert len(game.outcomes) == 1


@pytest.mark.parametrize(("kind", "fields"), [("finish", {}), ("leave", {"players": ["a"]})])
def test_a_player_who_is_out_of_a_lobby_may_queue_at_once(new_game, kind, fields):
    game = new_game(DOUBLES, *solos("abcd"))
    game.command(kind, **fields, **({"refill": False} if fields else {}))
    assert game.send(ticket("again", players=["a"])).story("again") == ["queued"]


@either_way
def test_those_seated_keep_their_block_lists_and_are_seen_by_a_joiners(new_game, ask):
    game = new_game(DOUBLES, ticket("a", query="-properties.player:stalker"), *solos("bcd"))
    ask(game, "d")
    game.send(ticket("stalker"), ticket("shy", query="-properties.player:b"), at=5)
    assert game.send(ticket("friend"), at=6).joiners() == ["friend"]


@either_way
def test_a_ranked_lobby_is_joined_by_a_ranked_player(new_game, ask):
    game = new_game(DOUBLES, *solos("abcd", **RANKED))
    ask(game, "d")
    game.send(ticket("casual", properties={"mode": "casual"}), at=5)
    assert game.send(ticket("ranked", **RANKED), at=6).joiners() == ["ranked"]


@either_way
def test_those_seated_keep_their_ratings(new_game, ask):
    game = new_game(f"{DOUBLES}bracket = 100", *solos("abcd", rating=2100))
    ask(game, "d")
    game.send(ticket("weak", rating=1500), at=5).send(ticket("strong", rating=2100), at=6)
    assert game.joiners() == ["strong"]
    assert [team.rating for team in game.backfills[0].teams] == [2100, 2100]


@either_way
def test_rules_count_the_attributes_of_those_seated(new_game, ask):
    def hero(name, pick):
        return ticket(name, attributes={name: {"hero": pick}})

    rule = 'rules.unique = { of = "distinct(hero)", min = 4 }'
    game = new_game(DOUBLES + rule, *map(hero, "abcd", "wxyz"))
    ask(game, "d")
    assert game.send(hero("twin", "w"), at=5).send(hero("new", "z"), at=6).joiners() == ["new"]


@either_way
def test_a_joiner_takes_the_leavers_role_in_the_lobbys_region(new_game, ask):
    def plays(name, role, region="eu"):
        return ticket(name, roles={name: [role]}, pings={region: 20})

    queue = "teams = 2\nroles = { tank = 1, dps = 1 }\nmax_ping_ms = 50"
    game = new_game(queue, *map(plays, "abcd", ["tank", "tank", "dps", "dps"]))
    ask(game, "a")
    game.send(plays("dps", "dps"), plays("far", "tank", "us"), at=5)
    assert game.send(plays("tank", "tank"), at=6).joiners() == ["tank"]


def test_a_leavers_query_binds_while_any_of_their_party_stays(new_game):
    game = new_game(DOUBLES, ticket("p", party=2, query="-properties.player:x"), *solos("cd"))
    game.command("leave", players=["p1"])
    assert game.send(ticket("x"), at=5).joiners() == []
    game.command("leave", players=["p2"])
    assert game.joiners() == ["x"]


@pytest.mark.parametrize("second_at", [20, 299, 400])
def test_two_leaves_add_up(new_game, second_at):
    game = new_game(DOUBLES, *solos("abcd"))
    first = game.command("leave", players=["a"], at=1)
    second = game.command("leave", players=["b"], at=second_at)
    assert (first.backfill_id == second.backfill_id) == (second_at < 300)
    assert sorted(p for team in second.teams for p in team) == ["c", "d"]
    game.send(ticket("x"), at=second_at + 50).send(ticket("y"), at=second_at + 100)
    assert sorted(p for team in teams(game.backfills[-1]) for p in team) == list("cdxy")
    assert game.matcher.waiting() == []


def test_a_stale_backfill_ticket_does_not_put_a_leaver_back(new_game):
    game = new_game(DOUBLES, *solos("abcd"))
    game.command("leave", players=["a"], refill=False)
    ask_by_ticket(game, "b")
    assert game.send(*solos("xy"), at=5).joiners() == ["x", "y"]


def test_a_leave_without_refill_asks_for_no_one(new_game):
    game = new_game(DOUBLES, *solos("abcd"))
    assert game.command("leave", players=["a"], refill=False).backfill_id is None
    game.command("leave", players=["b"])
    game.command("leave", players=["c"], refill=False)
    assert len(game.send(*solos("xyz"), at=5).joiners()) == 1


def test_a_leave_id_acts_once_though_the_leaver_is_back(new_game):
    game = new_game(DOUBLES, *solos("abcd"))
    assert game.command("leave", players=["a"], leave_id="v1").id == "v1"
    game.send(ticket("back", players=["a"]), at=5)
    again = game.command("leave", players=["a"], leave_id="v1")
    assert (again.done, again.repeat, again.players, again.backfill_id) == (True, True, (), None)
    assert game.command("leave", players=["a"], leave_id="v2").players == ("a",)


def test_a_leave_that_names_a_stranger_changes_nothing(new_game):
    game = new_game(DOUBLES, *solos("abcd"))
    refused = game.command("leave", players=["a", "stranger"])
    assert (refused.done, refused.code, game.matcher.waiting()) == (False, "not_in_lobby", [])
    assert game.command("leave", players=["a"]).players == ("a",)


def test_the_last_leaver_finishes_the_lobby(new_game):
    game = new_game(DUEL, *solos("ab"))
    assert game.command("leave", players=["a"]).state == "formed"
    assert game.command("leave", players=["b"]).state == "finished"
    assert game.matcher.waiting() == []


def test_a_leave_calls_off_the_check_of_a_fill_that_counted_on_the_leaver(new_game):
    game = new_game(f"{DOUBLES}ready_check_sec = 20", *solos("abcd"))
    game.send(*map(ready, "abcd")).command("leave", players=["a"])
    game.send(ticket("x"), at=5).command("leave", players=["b"])
    [fill] = game.send(ready("x")).backfills
    assert sorted(p for team in teams(fill) for p in team) == list("cdx")


def test_a_forgotten_lobby_is_refilled_from_the_leaves_formation(new_game):
    game = new_game(f"{DOUBLES}[limits]\nticket_memory_sec = 10", *solos("abcd"))
    assert game.command("leave", players=["a"], at=20).code == "unknown_lobby"
    formation = {"queue": "default", "teams": [["a", "b"], ["c", "d"]]}
    assert game.command("leave", players=["a"], formation=formation).done
    assert game.command("leave", players=["c"], formation=formation).teams == (("b",), ("d",))
    game.send(ticket("shy", query="-properties.player:b"), at=50).send(*solos("xy"), at=51)
    assert game.joiners() == ["x", "y"]


def test_an_automatic_backfill_takes_one_joiner_after_a_player_has_queued_again(new_game):
    ladder = "[{ at_sec = 0, value = 10 }, { at_sec = 30, value = 1 }]"
    queue = f"teams = 2\nteam_size = 5\nauto_backfill = true\nmin_players = {ladder}"
    game = new_game(queue, *solos(["ann", "bo", "cy"]))
    game.send(ticket("a2", players=["ann"]), cancel("a2"), at=35).send(ticket("dee"), at=40)
    assert [(fill.at, fill.tickets) for fill in game.backfills] == [(40, ["dee"])]


def test_a_seated_tickets_query_is_the_rung_that_it_would_have_reached(new_game):
    ladder = "[{ at_sec = 0, value = 10 }, { at_sec = 60, value = 1 }]"
    queue = f"teams = 2\nteam_size = 5\nauto_backfill = true\nmin_players = {ladder}"
    pad = ticket("pad", query={0: "+properties.input:pad", 280: "*"}, properties={"input": "pad"})
    game = new_game(queue, pad)
    game.send(ticket("early", properties={"input": "mouse"}, patience_sec=50), at=62)
    game.send(ticket("late", properties={"input": "mouse"}), at=270).wait_until(290)
    assert [(fill.at, fill.tickets) for fill in game.backfills] == [(280, ["late"])]


@pytest.mark.parametrize(("patience_sec", "joins_at"), [(300, [100]), (50, [])])
def test_a_backfill_wakes_at_a_rung_within_the_seated_tickets_patience(
    new_game, patience_sec, joins_at
):
    picky = ticket("a", query={0: "-properties.player:x", 100: "*"}, patience_sec=patience_sec)
    game = new_game(DOUBLES, picky, *solos("bcd"))
    game.command("leave", players=["d"])
    game.send(ticket("x"), at=5).wait_until(120)
    assert [fill.at for fill in game.backfills] == joins_at


@pytest.mark.parametrize(
    ("queue", "filled"),
    [
        ("teams = 3\nteam_size = 2", [[2, 2]]),
        ("teams = 2\nteam_size = 3", [[2, 2]]),
        ("teams = 4\nteam_size = 1", []),
    ],
)
def test_a_running_game_keeps_its_teams_under_new_settings(new_game, queue, filled):
    game = new_game(DOUBLES, *solos("abcd"))
    game.settings = Settings.from_toml(f"[queues.default]\n{queue}")
    assert game.restart().command("leave", players=["a"]).done
    game.send(ticket("x")).wait_until(3)
    assert [[len(team.players) for team in fill.teams] for fill in game.backfills] == filled


def voter(name, *maps):
    return ticket(name, properties={"maps": list(maps)})


@pytest.mark.parametrize("target", ["", "target_wait_sec = 1\n"])
def test_a_joiner_lists_a_map_that_the_lobby_shared_before_anyone_left(new_game, target):
    vote = 'rules.map = { of = "shared(maps)", min = 1 }'
    game = new_game(DUEL + target + vote, voter("a", "bog"), voter("b", "bog", "mine"))
    game.wait_until(10).command("leave", players=["a"])
    assert game.send(voter("c", "mine")).wait_until(20).joiners() == []
    [fill] = game.send(voter("d", "mine", "bog")).wait_until(30).backfills
    assert (fill.tickets, fill.shared) == (["d"], {"map": ["bog"]})


def test_a_backfill_ticket_may_name_the_map_that_is_played(new_game):
    vote = 'rules.map = { of = "shared(maps)", min = 1 }'
    game = new_game(DUEL + vote, voter("a", "bog"), voter("b", "bog", "mine"))
    request = {"lobby_id": game.lobby_id, "teams": [["b"], []]}
    game.send(ticket("fill", players=["b"], properties={"maps": ["mine"]}, backfill=request))
    assert game.send(voter("c", "bog"), voter("d", "mine")).joiners() == ["d"]
