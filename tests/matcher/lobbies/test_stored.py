"""Lobbies in the changelog: those of format 1, large ones, and what is freed when."""

import json
from pathlib import Path

import msgspec
import pytest

from evenmatch import Settings
from tests.matcher.helpers import cancel, solos, stored_text, ticket, waiting
from tests.matcher.lobbies.game import DOUBLES, Game

DATA = Path(__file__).parents[2] / "data"
# Written by release 0.2.0 by time 9. Every later release must read it: never write it again.
RELEASED = json.loads((DATA / "matcher_changelog_1_lobbies.json").read_text())
IDS = {name: lobby["lobby_id"] for name, lobby in RELEASED["lobbies"].items()}
MOUSE = {"queue": "short", "properties": {"input": "mouse"}}


@pytest.fixture
def upgraded(new_game):
    game = new_game("")
    game.settings = msgspec.convert({"queues": RELEASED["queues"]}, Settings)
    game.stored, game.now = {key: text.encode() for key, text in RELEASED["entries"].items()}, 10
    return game.restart()


def command(game, kind, name, **fields):
    game.send({"type": kind, "lobby_id": IDS[name], **fields})
    return game.outcomes[-1]


def test_format_1_keeps_each_lobbys_state_and_tickets(upgraded):
    assert command(upgraded, "assignment", "assigned", connection="host:1").repeat
    assert command(upgraded, "finish", "aborted", pool="other").code == "aborted"
    assert command(upgraded, "abort", "formed", **{"except": ["gus"]}).counts == {"returned": 2}
    assert upgraded.news("duo")[-1].waited_sec == 6


def test_format_1_keeps_what_those_seated_asked_for(upgraded):
    assert command(upgraded, "leave", "assigned", players=["dee"]).code == "teams_unknown"
    formation = {"queue": "default", "teams": RELEASED["lobbies"]["assigned"]["teams"]}
    assert command(upgraded, "leave", "assigned", players=["dee"], formation=formation).done
    upgraded.send(ticket("stalker"), at=11).send(ticket("x", query="+properties.mode:ranked"))
    assert (upgraded.joiners(), upgraded.story("x")[-1]) == (["x"], "assigned")


def test_format_1_keeps_open_backfills_and_binds_them(upgraded):
    upgraded.send(ticket("stalker", pool="third"), ticket("mouse", **MOUSE)).wait_until(106)
    assert upgraded.joiners() == []
    assert upgraded.send(ticket("x", pool="third"), at=107).joiners() == ["mouse", "x"]
    assert upgraded.send(*solos("pqrs", **MOUSE), at=108).joiners() == ["mouse", *"pqrx"]


def test_format_1_keeps_the_id_that_a_replacement_stands_for(upgraded):
    assert upgraded.send(cancel("jo", pool="other")).story("jo") == ["cancelled"]


@pytest.mark.parametrize("player", ["eve", "ida", "quin", "mo"])
def test_an_erasure_reaches_pages_of_format_1_and_loses_no_lobby(upgraded, player):
    upgraded.erase(player).restart()
    assert [each for each in upgraded.stored.values() if f'"{player}"' in stored_text(each)] == []
    assert command(upgraded, "assignment", "formed", connection="host:2").done
    assert upgraded.story("duo") == upgraded.story("gus") == ["assigned"]
    assert command(upgraded, "finish", "aborted", pool="other").code == "aborted"


def test_format_1_is_not_rewritten_and_empties_in_time(upgraded):
    pages = {key: value for key, value in upgraded.stored.items() if key.startswith('["page"')}
    assert pages.items() <= upgraded.wait_until(20).stored.items()
    assert upgraded.wait_until(4000).stored == {}


def test_a_large_lobby_is_stored_in_parts_that_go_with_it(new_game):
    bulk = {f"p{n}": "x" * 1000 for n in range(20)}
    game = new_game(DOUBLES, *solos("abcd", properties=bulk))
    assert max(map(len, game.stored.values())) < 33_000
    game.command("leave", players=["a"], refill=False)
    game.restart().command("abort")
    assert [each.ticket.properties for each in game.matcher.waiting()] == [bulk] * 3
    assert [key for key in game.stored if key.startswith('["seats"')] == []


def test_a_lobby_gives_its_seats_up_when_it_ends():
    game = Game(DOUBLES, *solos("abcd", properties={"note": "x" * 1000}))
    assert sum(map(len, game.stored.values())) > 4000
    game.command("finish")
    assert sum(map(len, game.stored.values())) < 400


def test_a_lobby_too_old_to_abort_still_knows_what_its_tickets_asked_for(new_game):
    picky = ticket("a", query="-properties.player:stalker")
    game = new_game(f"{DOUBLES}[limits]\nabort_sec = 10", picky, *solos("bcd"))
    game.send(ticket("stalker"), at=20).command("assignment", connection="host:1")
    game.command("leave", players=["d"])
    assert game.send(picky, ticket("x"), at=21).joiners() == ["x"]
    assert game.story("a") == ["queued", "matched", "assigned"]
    game.restart().command("leave", players=["x"])
    assert game.joiners() == ["x"]


def test_a_lobby_that_never_ends_is_forgotten_but_not_while_it_asks_for_players(new_game):
    picky = ticket("a", query="-properties.player:stalker")
    game = new_game(f"{DOUBLES}[limits]\nticket_memory_sec = 20", picky, *solos("bcd"))
    game.command("leave", players=["d"])
    game.send(ticket("stalker"), at=100).send(cancel("stalker"), ticket("x"), at=101)
    assert (game.joiners(), waiting(game.matcher)) == (["x"], [])
    assert (game.wait_until(122).stored, game.matcher.awaits_results()) == ({}, False)
