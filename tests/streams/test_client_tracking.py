"""The orders in which news can arrive, which a real broker does not let a test choose."""

from itertools import permutations

import pytest
from msgspec.structs import replace

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import BackfillRequest, Finish, Outcome, Status, Team, Ticket
from evenmatch.streams.client import TicketEndedError
from evenmatch.streams.client.building import backfill_records, backfill_ticket, leave_of
from evenmatch.streams.client.commands import Commands
from evenmatch.streams.client.tracking import MAX_UNCLAIMED, Tracker
from tests.schemas.sample_records import FULL

TICKET = Ticket("t1", ("ann",), pool="eu")


def status(name, at=0.0, pool="eu", ticket_id="t1"):
    return Status(ticket_id, ("ann",), "ann", pool, "default", at, name)


def deliver(tracker, *records):
    for record in records:
        tracker.deliver(record)


def test_a_lobby_counts_before_its_status_and_only_in_its_pool():
    tracker = Tracker()
    progress = tracker.track(TICKET)
    lobby = progress.lobby()
    deliver(tracker, status("expired", pool="us"), replace(FULL["lobby"], pool="us"))
    assert not lobby.done()
    deliver(tracker, FULL["lobby"])
    assert lobby.result(0) == FULL["lobby"]


@pytest.mark.parametrize("status_first", [True, False])
def test_a_backfill_request_does_not_take_an_earlier_requests_fill(status_first):
    tracker = Tracker()
    progress = tracker.track(replace(TICKET, ticket_id="ask", backfill=BackfillRequest("l1")))
    fill = progress.lobby()
    earlier, own = replace(FULL["backfill"], at=1.0), replace(FULL["backfill"], at=2.0)
    matched = status("matched", at=2.0, ticket_id="ask")
    deliver(tracker, *([matched, earlier, own] if status_first else [earlier, own, matched]))
    assert fill.result(0) == own


def test_a_ticket_sent_again_shares_its_news_until_no_one_holds_it():
    tracker = Tracker()
    first = tracker.track(TICKET)
    deliver(tracker, status("queued"))
    assert tracker.track(TICKET).status(0).result(0).status == "queued"
    first.lobby().cancel()
    first.status(5)
    del first
    assert len(tracker) == 0


def test_a_leaver_must_have_been_in_the_lobby():
    with pytest.raises(RecordError, match="'zed' is not in lobby l1"):
        backfill_ticket(FULL["lobby"], ["zed"], {})


def test_a_backfill_is_a_leave_unless_it_has_terms_of_its_own():
    lobby = replace(FULL["lobby"], teams=[Team(["a", "bo"]), Team(["c"], open_seats=1)])
    leave, ticket = backfill_records(lobby, "bo", {})
    assert (leave.players, leave.refill, ticket) == (("bo",), True, None)
    assert leave.formation.teams == (("a", "bo"), ("c",))
    leave, ticket = backfill_records(lobby, ["bo"], {"properties": {"mode": "casual"}})
    assert (leave.refill, ticket.players, ticket.backfill.details) == (False, ("a", "c"), None)
    leave, ticket = backfill_records(lobby, [], {})
    assert leave is None and (ticket.ranges[0].min, ticket.ranges[0].max) == (4, 4)


def refill(tracker, commands, leave_id):
    leave = leave_of(FULL["lobby"], FULL["lobby"].teams[0].players[0], True, leave_id)
    sent = commands.track(leave)
    progress = tracker.track_refill(leave, sent)
    sent.stamp(1.0)
    return progress


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_two_leaves_share_the_matchers_request_whatever_comes_first(order):
    tracker, commands = Tracker(), Commands()
    both = [refill(tracker, commands, name) for name in "ab"]
    fill = replace(FULL["backfill"], at=2.0)
    asked = [status(name, at, ticket_id="ask") for name, at in (("queued", 1), ("matched", 2))]
    partitions = [
        *((commands, [Outcome("leave", n, 1, True, sent_at=1, backfill_id="ask")]) for n in "ab"),
        (tracker, [replace(each, owner="evenmatch") for each in asked]),
        (tracker, [fill]),
    ]
    for number in order:
        deliver(partitions[number][0], *partitions[number][1])
    for progress in both:
        assert progress.lobby().result(0) == fill and progress.ticket_id().result(0) == "ask"
        assert [each.status for each in progress.statuses] == ["queued", "matched"]


def test_a_refused_leave_ends_its_request():
    tracker, commands = Tracker(), Commands()
    progress = refill(tracker, commands, "a")
    lobby = progress.lobby()
    deliver(commands, Outcome("leave", "a", 1, False, code="finished", reason="over", sent_at=1))
    assert (lobby.exception(0).status.status, lobby.exception(0).status.code) == (
        "rejected",
        "finished",
    )


@pytest.mark.parametrize(("stamp", "own_sent_at"), [(7.0, 7.0), (90.0, 8.0)])
def test_a_command_takes_its_own_outcome_though_its_clock_is_ahead(stamp, own_sent_at):
    commands = Commands()
    sent = commands.track(Finish("l1", "eu"))
    answer, own = sent.outcome(), Outcome("finish", "l1", 8, True, pool="eu", sent_at=own_sent_at)
    deliver(commands, replace(own, at=6, sent_at=5), replace(own, pool="us"), own)
    assert not answer.done()
    sent.stamp(stamp)
    assert answer.result(0) == own


@pytest.mark.parametrize("players", [("ann",), ("bob",)])
def test_another_ticket_under_a_used_id_is_rejected_and_the_first_goes_on(players):
    tracker = Tracker()
    first = tracker.track(TICKET)
    second = tracker.track(replace(TICKET, players=players, queue="other"))
    deliver(tracker, status("queued"), FULL["lobby"], status("matched"))
    assert not second.lobby().done()
    deliver(tracker, replace(status("rejected"), code="used_id", players=players))
    deliver(tracker, replace(status("assigned"), connection="the first's"))
    assert first.connection().result(0) == "the first's"
    for question in second.lobby, second.connection:
        with pytest.raises(TicketEndedError, match="rejected"):
            question().result(0)


def test_the_same_ticket_after_its_game_is_not_given_that_games_lobby():
    tracker = Tracker()
    first = tracker.track(TICKET)
    deliver(tracker, status("queued"), FULL["lobby"], status("matched"))
    assert tracker.track(TICKET) is first
    tracker.note_finished(FULL["lobby"].lobby_id)
    second = tracker.track(TICKET).lobby
    assert not second().done()
    deliver(tracker, replace(status("rejected"), code="used_id"))
    assert first.lobby().result(0) == FULL["lobby"]
    with pytest.raises(TicketEndedError, match="rejected"):
        second().result(0)


def test_an_id_that_the_matcher_has_forgotten_serves_again_without_its_old_news():
    tracker = Tracker()
    first = tracker.track(TICKET)
    deliver(tracker, status("queued"), replace(FULL["lobby"], at=1.0), status("matched", 1.0))
    second, lobby = tracker.track(replace(TICKET, queue="other")), replace(FULL["lobby"], at=9e3)
    deliver(tracker, lobby, status("queued", 9e3))
    assert (first.lobby().result(0).at, second.lobby().result(0)) == (1.0, lobby)


def test_a_ticket_that_takes_over_a_wait_is_heard_through_both_handles():
    tracker = Tracker()
    old, new = tracker.track(TICKET), tracker.track(replace(TICKET, ticket_id="t9"))
    deliver(tracker, status("matched"), replace(status("queued", ticket_id="t9"), replaces="t1"))
    deliver(tracker, replace(status("assigned", ticket_id="t9"), connection="server"))
    assert old.connection().result(0) == new.connection().result(0) == "server"


def aborted_twice():
    """Each partition's news of a ticket that two aborts replaced, in that partition's order."""
    lobbies = [replace(FULL["lobby"], lobby_id=f"l{n}", tickets=[f"t{n}"]) for n in (1, 2, 3)]
    second, third = (
        [
            replace(status("queued", ticket_id=new), replaces=old),
            status("matched", ticket_id=new),
            replace(status("assigned", ticket_id=new), connection=f"server of {new}"),
        ]
        for old, new in (("t1", "t2"), ("t2", "t3"))
    )
    return [[status("matched")], second, third, lobbies]


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_a_ticket_is_followed_to_its_replacement_whatever_comes_first(order):
    tracker = Tracker()
    progress = tracker.track(TICKET)
    for partition in order:
        deliver(tracker, *aborted_twice()[partition])
    assert progress.ticket == replace(TICKET, ticket_id="t3")
    assert progress.lobby().result(0).lobby_id == "l3"
    assert progress.connection().result(0) == "server of t3"
    assert len(progress.statuses) == 7


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_ticket_that_does_not_return_from_an_abort_ends(order):
    tracker = Tracker()
    progress = tracker.track(TICKET)
    left_out = replace(status("cancelled", ticket_id="t3"), stands_for=("t1",))
    for partition in order:
        deliver(tracker, *[*aborted_twice()[:2], [left_out]][partition])
    assert progress.connection().exception(0).status == left_out
    assert tracker.pool_of_ticket("t1") == tracker.pool_of_ticket("t3") == "eu"


def test_other_tickets_news_takes_bounded_room():
    tracker = Tracker()
    lobbies = (replace(FULL["lobby"], tickets=[f"x{n}"]) for n in range(MAX_UNCLAIMED + 50))
    deliver(tracker, *lobbies)
    assert len(tracker._unclaimed) == MAX_UNCLAIMED
