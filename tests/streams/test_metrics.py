from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry, Histogram, generate_latest

from evenmatch.matcher.core import Matcher
from evenmatch.schemas.settings import Settings
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.monitoring.metrics import QueueHistogram
from evenmatch.streams.monitoring.queue_labels import MAX_LABELLED_QUEUES, QueueLabels
from evenmatch.streams.services import matcher_metrics
from evenmatch.streams.services.matcher_metrics import QueueGauges, Tally

QUEUES = """
[queues.duel]
team_size = 2
[queues.trio]
team_size = 3
[queues.event]
team_size = 2
paused = true
"""


def test_a_queue_histogram_is_served_as_the_librarys_is():
    batches, buckets = [("a", [0.5, 0, 700]), ("b", []), ("a", [2, 0.25, 1])], (0.5, 1, 60)
    ours, theirs = CollectorRegistry(), CollectorRegistry()
    ours.register(at_once := QueueHistogram("waits", "Waits.", buckets))
    one_by_one = Histogram("waits", "Waits.", ["queue"], buckets=buckets, registry=theirs)
    for queue, batch in batches:
        at_once.observe(queue, batch)
        of_the_queue = one_by_one.labels(queue)
        for value in batch:
            of_the_queue.observe(value)
    assert generate_latest(ours) == generate_latest(theirs)


def test_only_so_many_queues_of_the_settings_are_labelled():
    labels, names = QueueLabels(), [f"q{n:03}" for n in range(MAX_LABELLED_QUEUES + 50)]
    assert labels.admit(["ranked"]) == ["ranked"]
    assert labels.admit(reversed(names)) == names[: MAX_LABELLED_QUEUES - 1]
    assert labels.admit(["ranked", "late"]) == []
    assert [labels.of(name) for name in ("ranked", "late", "rankde")] == ["ranked"] + [
        "(other)"
    ] * 2


@pytest.fixture
def rise(monkeypatch):
    """How far a series has risen in this test. The metrics are the whole process's."""

    def served():
        samples = (sample for family in metrics.MATCHER.collect() for sample in family.samples)
        return {(each.name, *sorted(each.labels.values())): each.value for each in samples}

    monkeypatch.setattr(matcher_metrics, "_labels", QueueLabels())
    before = served()

    def risen(name, *labels):
        series = (f"evenmatch_{name}", *sorted(labels))
        return served()[series] - before.get(series, 0)

    return risen


def test_waits_open_tickets_endings_and_refusals_are_counted_by_queue(rise):
    def ticket(name, **fields):
        return {"ticket_id": name, "players": [name], **fields}

    settings, tally = Settings.from_toml(QUEUES), Tally()
    matcher = Matcher(settings)
    tally.add(matcher.add_many([ticket(name, queue="duel") for name in "abc"], 0))
    tally.add(matcher.add_many([ticket(name, queue="trio") for name in "def"], 7))
    tally.add(matcher.add_many([ticket("g", queue="event"), ticket("h", queue="deul")], 7))
    tally.add(matcher.sweep(10))
    tally.add(matcher.apply({"type": "abort", "lobby_id": "unknown"}, 10))
    partition = SimpleNamespace(matcher=matcher, in_force=SimpleNamespace(settings=settings))
    QueueGauges().report([partition])
    assert rise("statuses_total", "duel", "matched") == 0  # Not until it is committed.
    tally.publish()

    assert [rise("wait_seconds_sum", queue) for queue in ("duel", "trio")] == pytest.approx([20, 9])
    assert [rise("statuses_total", queue, "matched") for queue in ("duel", "trio")] == [2, 3]
    assert rise("statuses_total", "(other)", "rejected") == 1
    assert rise("outcomes_total", "abort", "refused") == 1
    for name, expected in {"open_tickets": [1, 0, 1], "queue_paused": [0, 0, 1]}.items():
        asked = ((f"evenmatch_{name}", {"queue": queue}) for queue in ("duel", "trio", "event"))
        assert [metrics.MATCHER.get_sample_value(*each) for each in asked] == expected
    assert b"deul" not in generate_latest(metrics.MATCHER)
