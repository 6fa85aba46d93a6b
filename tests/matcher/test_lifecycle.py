"""A ticket's life: statuses, several tickets a player, cancels, ready checks and assignments."""

import pytest

from evenmatch import Matcher, RecordError
from tests.matcher.helpers import (
    cancel,
    endings,
    groups,
    having,
    match,
    matcher_for,
    play,
    ready,
    restarted,
    settings_of,
    solos,
    ticket,
    waiting,
)

CHECKED = {"team_size": 2, "ready_check_sec": 15}


def test_statuses_say_whose_ticket_it_is_and_where_it_went():
    events = match([ticket("a", 3, party=2, pool="eu"), ticket("b", 3, owner="bot", pool="eu")])
    lobby_id = events.lobbies[0].lobby_id
    assert [(s.status, s.players, s.owner, s.pool, s.lobby_id) for s in events.statuses] == [
        ("queued", ("a1", "a2"), "a1", "eu", None),
        ("queued", ("b",), "bot", "eu", None),
        ("matched", ("a1", "a2"), "a1", "eu", lobby_id),
        ("matched", ("b",), "bot", "eu", lobby_id),
    ]


def test_a_player_gets_one_seat_across_a_pools_queues_and_one_in_each_pool():
    matcher = Matcher(settings_of({"x": {"team_size": 2}, "y": {"team_size": 2}}))
    tickets = [
        ticket(f"{player} {pool} {queue}", players=[player], pool=pool, queue=queue)
        for pool in ("eu", "us")
        for queue in "yx"
        for player in "ab"
    ]
    events = play(matcher, tickets)
    assert groups(events) == [["a eu y", "b eu y"], ["a us y", "b us y"]]
    assert len(having("superseded", events)) == 4


@pytest.mark.parametrize(
    ("fields", "now", "status"),
    [
        ({}, 12, "superseded"),
        ({}, 12.1, "queued"),
        ({"at": 11}, 60, "superseded"),
        ({"waited_sec": 10}, 11, "queued"),
    ],
)
def test_a_straggler_is_superseded_unless_it_carries_a_wait(fields, now, status):
    matcher = Matcher()
    play(matcher, solos("ab", 2), 10)
    events = play(matcher, [ticket("late", 2, players=["a"], **fields)], now)
    assert [each.status for each in events.statuses] == [status]


def test_a_cancel_ends_the_partys_earlier_tickets_only():
    tickets = [*solos("abc", 9, party_id="P"), ticket("other", 9, party_id="Q")]
    assert endings(match([*tickets, cancel("b")])) == {"a": "cancelled", "b": "cancelled"}
    overtaking = match([tickets[0], cancel("b"), *tickets[1:]])
    assert endings(overtaking) == {"a": "cancelled", "b": "cancelled"}


def test_a_cancel_in_another_pool_ends_nothing():
    assert endings(match([ticket("a", 2), cancel("a", pool="eu")])) == {}


def test_an_ended_id_is_remembered_for_a_stated_time():
    matcher = matcher_for(limits={"ticket_memory_sec": 60})
    first = play(matcher, solos("ab", 2)).lobbies
    assert play(matcher, solos("ab", 2), 59).statuses == []
    matcher.sweep(60)
    assert play(matcher, solos("ab", 2), 60).lobbies[0].lobby_id != first[0].lobby_id


def test_an_assignment_reaches_each_ticket_once():
    matcher = Matcher()
    [lobby] = play(matcher, solos("ab", 2)).lobbies
    assignment = {"type": "assignment", "lobby_id": lobby.lobby_id, "connection": "host:7777"}
    statuses = play(matcher, [assignment, assignment], 5).statuses
    assert [(s.ticket_id, s.status, s.connection, s.lobby_id) for s in statuses] == [
        (name, "assigned", "host:7777", lobby.lobby_id) for name in "ab"
    ]
    [outcome] = matcher.apply(assignment | {"lobby_id": "other"}, 6).outcomes
    assert (outcome.done, outcome.code) == (False, "unknown_lobby")


def test_a_queued_status_estimates_the_wait_from_tickets_like_it():
    matcher = Matcher()
    assert play(matcher, [ticket("a", 2)]).statuses[0].estimated_wait_sec is None
    play(matcher, [ticket("b", 2)])
    play(matcher, solos("cd", 5, party=2), 0)
    play(matcher, [ticket("e", 5, query="*")], 40)
    solo, duo = play(matcher, [ticket("f", 9), ticket("g", 9, party=2)], 41).statuses
    assert (solo.estimated_wait_sec, duo.estimated_wait_sec) == (0, 40)


def test_a_lobby_comes_only_when_every_player_has_accepted():
    matcher = matcher_for(team_size=3, ready_check_sec=15)
    proposed = having("proposed", play(matcher, [ticket("a"), ticket("duo", party=2)], 10))
    assert [(s.ticket_id, s.deadline) for s in proposed] == [("a", 25), ("duo", 25)]
    answers = [ready("a"), ready("a"), ready("duo", player="duo1")]
    assert play(matcher, answers, 11).statuses == []
    [lobby] = play(matcher, [ready("duo", player="duo2")], 12).lobbies
    assert (lobby.lobby_id, lobby.at) == (proposed[0].lobby_id, 12)


@pytest.mark.parametrize(
    ("records", "now"), [([ready("b", False)], 5), ([cancel("b")], 5), ([], 15)]
)
def test_after_a_failed_check_the_rest_go_back_with_their_wait_kept(records, now):
    matcher = matcher_for(**CHECKED)
    play(matcher, solos("ab"))
    play(matcher, [ready("a")], 1)
    events = play(matcher, [*solos("cd", at=2), *records], now)
    assert endings(events) == {"b": "cancelled"}
    assert "a" in [status.ticket_id for status in having("queued", events)]
    assert [status.ticket_id for status in having("proposed", events)] == ["a", "c"]
    assert play(matcher, [ready("c")], now).lobbies == [], "an earlier yes does not carry over"


def test_an_answer_to_another_lobby_is_ignored_and_a_strangers_refused():
    matcher = matcher_for(**CHECKED)
    play(matcher, solos("ab"))
    assert play(matcher, [ready("a", False, lobby_id="earlier")]).statuses == []
    with pytest.raises(RecordError, match="no player 'b'"):
        matcher.apply(ready("a", False, player="b"), 0)
    assert groups(play(matcher, [ready("a"), ready("b")])) == [["a", "b"]]


@pytest.mark.parametrize("accept", [True, False])
def test_a_players_other_tickets_are_held_during_a_check(accept):
    matcher = matcher_for(**CHECKED)
    play(matcher, solos("ab"))
    others = [
        ticket("a again", players=["a"], properties={"x": 1}),
        ticket("c", query="+properties.x:1"),
    ]
    assert having("proposed", play(matcher, others, 1)) == []
    events = play(matcher, [ready("a"), ready("b", accept)], 2)
    assert endings(events).get("a again") == ("superseded" if accept else None)
    assert [s.ticket_id for s in having("proposed", events)] == ([] if accept else ["a again", "c"])


def test_a_check_may_outlast_a_tickets_patience():
    matcher = matcher_for(**CHECKED, patience_sec=1)
    play(matcher, solos("ab"))
    assert matcher.sweep(10).statuses == []
    assert groups(play(matcher, [ready("a"), ready("b")], 14)) == [["a", "b"]]


def test_a_check_survives_a_restart_with_its_answers_and_a_fresh_deadline():
    matcher = matcher_for(journal=True, **CHECKED)
    [first, _] = having("proposed", play(matcher, solos("ab")))
    play(matcher, [ready("a")], 1)
    matcher = restarted(matcher, 100, **CHECKED)
    assert [(s.status, s.deadline) for s in matcher.sweep(100).statuses] == [("proposed", 115)] * 2
    [lobby] = play(matcher, [ready("b", lobby_id=first.lobby_id)], 114).lobbies
    assert lobby.lobby_id == first.lobby_id
    assert waiting(matcher) == []
