"""Format 3 of the changelog, in which a ticket is usually written once."""

import json
from pathlib import Path

import msgspec
import pytest

from evenmatch import Settings
from evenmatch.schemas.errors import StateError
from tests.matcher.helpers import ready, solos, ticket, waiting
from tests.matcher.lobbies.game import DOUBLES, DUEL, Game

# Written by release 0.3.0 by time 9. Every later release must read it: never write it again.
RELEASED = json.loads((Path(__file__).parents[2] / "data/matcher_changelog_3.json").read_text())
MARKED = {"properties": {"note": "marked"}}


def released(game):
    game.settings, game.now = Settings.from_toml(RELEASED["settings"]), 10
    game.stored = {key: bytes.fromhex(value) for key, value in RELEASED["entries"].items()}
    return game


def test_format_3_keeps_every_field_of_an_open_ticket(new_game):
    game = released(new_game("")).restart()
    kept = {each.ticket.ticket_id: each for each in game.matcher.waiting()}
    assert sorted(kept) == ["asked", "asked-too", "full"]
    assert json.loads(msgspec.json.encode(kept["full"].ticket)) == RELEASED["full"]
    assert kept["full"].since == 5
    assert game.send(ready("asked"), ready("asked-too")).story("asked")[-1] == "matched"


def test_format_3_keeps_seats_whether_or_not_their_tickets_had_to_wait(new_game):
    game = released(new_game("")).restart()
    game.send({"type": "abort", "lobby_id": RELEASED["lobby_id"]})
    assert [game.news(each)[0].waited_sec for each in ("early", "late")] == [10, 7]
    assert game.lobbies[0].details[0].properties == {"note": "marked"}


@pytest.mark.parametrize("sort", ["ticket", "lobby"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda fields: [4, *fields[1:]], "format 4"),
        (lambda fields: [4, "another layout"], "format 4"),
        (lambda fields: fields[:1], "damaged"),
        (lambda fields: "text", "damaged"),
    ],
)
def test_a_later_or_damaged_entry_is_refused(sort, change, cause):
    game = released(Game(""))
    key = next(key for key in game.stored if json.loads(key)[0] == sort)
    game.stored[key] = msgspec.msgpack.encode(change(msgspec.msgpack.decode(game.stored[key])))
    with pytest.raises(StateError, match=cause):
        game.restart()


def test_a_lobby_whose_ticket_is_missing_is_refused():
    game = released(Game(""))
    del game.stored['["ticket","default","early"]']
    with pytest.raises(StateError, match="lacks its ticket 'early'"):
        game.restart()


@pytest.mark.parametrize("others_come_at", [0, 5])
def test_a_ticket_is_written_once_on_its_way_to_a_seat(others_come_at):
    matcher, written = Game(DOUBLES).matcher, []
    matcher.add_many([ticket("a", **MARKED)], 0)
    written += matcher.take_changes() if others_come_at else []
    matcher.add_many(solos("bcd"), others_come_at)
    assert len(matcher.sweep(others_come_at).lobbies) == 1
    written += matcher.take_changes()
    assert sum(value.count(b"marked") for _, value in written if value) == 1


def test_a_new_ticket_may_take_the_id_of_one_whose_lobby_still_runs(new_game):
    game = new_game(f"{DUEL}[limits]\nticket_memory_sec = 20", ticket("a", **MARKED))
    game.send(ticket("b"), at=2).command("assignment", at=15, connection="host:1")
    game.send(ticket("a", players=["zed"]), at=30).restart()
    assert waiting(game.matcher) == ["a"]
    game.command("abort", **{"except": ["b"]})
    assert game.lobbies[-1].details[0].properties == MARKED["properties"]
    assert sorted(team.players[0] for team in game.lobbies[-1].teams) == ["a", "zed"]
