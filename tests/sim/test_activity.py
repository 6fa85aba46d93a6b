from msgspec.structs import replace

from evenmatch import Matcher
from evenmatch.schemas.records import Lobby, Status, Team
from evenmatch.sim.activity import Activity, QueueActivity
from tests.matcher.helpers import settings_of, ticket


def status(ticket_id, at, name):
    return Status(ticket_id, (ticket_id,), None, "eu", "ranked", at, name)


def test_a_second_ticket_under_a_used_id_leaves_the_first_waiting():
    activity = Activity(window_sec=60)
    activity.hear(status("a", 0, "queued"), now=0)
    activity.hear(replace(status("a", 1, "rejected"), code="used_id"), now=1)
    [queue] = activity.queues(2)
    assert (queue.waiting, queue.rejected) == (1, 1)


def test_figures_cover_the_window_and_waiting_tickets_outlast_it():
    teams = [Team(["a"], 1500), Team(["b"], 1520)]
    activity = Activity(window_sec=60)
    for record in (
        status("old", 0, "queued"),
        status("early", 1, "queued"),
        status("early", 2, "expired"),
        status("a", 30, "queued"),
        status("b", 80, "queued"),
        status("b", 85, "proposed"),
        status("a", 90, "matched"),
        status("b", 90, "matched"),
        status("b", 91, "assigned"),
        status("bad", 95, "rejected"),
        Lobby("l", 90, "eu", "ranked", ["a", "b"], teams, None, 0.9, None, []),
    ):
        activity.hear(record, now=100)
    assert activity.queues(100) == [
        QueueActivity("eu", "ranked", 1, 100, 1, 0, 0, 1, 35, 55, 0.9, 20)
    ]
    assert activity.queues(200) == [
        QueueActivity("eu", "ranked", 1, 200, 0, 0, 0, 0, None, None, None, None)
    ]
    activity.hear(status("old", 200, "cancelled"), now=200)
    assert activity.queues(300) == []


def test_a_wait_counts_from_before_the_ticket_was_read():
    ticket = {"ticket_id": "a", "players": ["a"], "ranges": [{"at_sec": 0, "min": 2, "max": 2}]}
    [queued] = Matcher().add_many([ticket | {"at": 90, "waited_sec": 200}], now=100).statuses
    activity = Activity(window_sec=60)
    activity.hear(queued, now=100)
    assert (queued.waited_sec, activity.queues(105)[0].longest_wait_sec) == (210, 215)


def test_a_flexible_ticket_waits_in_each_of_its_queues_until_any_seats_it():
    settings = settings_of({"five": {"teams": 2, "team_size": 5}, "duel": {"team_size": 2}})
    matcher, activity = Matcher(settings), Activity(window_sec=60)
    tickets = [ticket(name, queues=["five", "duel", "gone"]) for name in "ab"]
    for queued in matcher.add_many(tickets, 0).statuses:
        activity.hear(queued, now=0)
    assert [(each.queue, each.waiting) for each in activity.queues(1)] == [("duel", 2), ("five", 2)]
    for matched in matcher.sweep(1).statuses + matcher.sweep(30).statuses:
        activity.hear(matched, now=30)
    [duel] = activity.queues(31)
    assert (duel.queue, duel.waiting, duel.wait_p50_sec) == ("duel", 0, matched.at)
