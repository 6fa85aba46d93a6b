"""Single faults, staged on the model of Kafka, where the clock moves at no cost."""

import json
from itertools import count
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, TopicPartition

from evenmatch.matcher.core import Matcher
from evenmatch.schemas.errors import EvenmatchError, StateError
from evenmatch.skill.ratings.rater import Rater
from evenmatch.streams.loop.changelog import CHECKPOINT_KEY, Checkpoint, decode_checkpoint
from evenmatch.streams.monitoring import metrics
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.dead_letters import error_facts
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError
from tests.faults.deployment import ALLOCATOR
from tests.faults.model_clients import failure
from tests.faults.rig import duelist, win
from tests.faults.simulation import World

pytestmark = pytest.mark.usefixtures("quiet_logs")
TICKETS, CHANGELOG = ("evenmatch.tickets", 0), ("evenmatch.matcher-changelog", 0)
QUEUES = """
queues.ranked = { teams = 2, team_size = 1, bracket = 100 }
queues.checked = { teams = 2, team_size = 1, ready_check_sec = 10 }
"""


@pytest.fixture
def world():
    return World(toml=QUEUES, partitions=1)


def play(world, *records, topic="tickets", seconds=2):
    for record in records:
        world.send(topic, record)
    world.run(seconds)


def statuses(world):
    return {each["ticket_id"]: each["status"] for each in world.read("statuses")}


def letters(world):
    return [error_facts(each.headers.items()) for each in world.kafka.read("dead-letters")]


def stopped_with_a_waiting_ticket(world):
    process = world.start()
    play(world, duelist("a"))
    world.stop(process)


def test_the_backlog_is_read_before_the_first_sweep(world):
    world.fetch_sizes = (1,)
    world.send("tickets", duelist("stale", patience_sec=30), age_sec=600)
    for record in duelist("a"), duelist("b"), {"type": "cancel", "ticket_id": "b"}:
        world.send("tickets", record, age_sec=20)
    world.start()
    world.run(5)
    assert statuses(world) == {"stale": "expired", "a": "queued", "b": "cancelled"}


def test_a_stall_too_short_to_lose_the_partition_is_an_outage_too(world):
    world.fetch_sizes = (1,)
    process = world.start()
    play(world, duelist("a"))
    world.send("tickets", duelist("b"))
    world.send("tickets", {"type": "cancel", "ticket_id": "b"})
    world.freeze(process, 4)
    world.run(2)
    assert statuses(world) == {"a": "queued", "b": "cancelled"}


def test_a_ready_check_gets_a_fresh_deadline_after_an_outage(world):
    process = world.start()
    play(world, duelist("a", queue="checked"), duelist("b", queue="checked"))
    world.kill(process)
    world.run(60)
    world.start()
    world.run(3)
    play(world, *({"type": "ready", "ticket_id": n, "player": n, "accept": True} for n in "ab"))
    assert statuses(world) == {"a": "matched", "b": "matched"}


def test_a_tickets_time_is_its_timestamp_but_never_the_future(world):
    world.start()
    world.send("tickets", duelist("old", pool="1", patience_sec=20, at=9e9), age_sec=15)
    world.send("tickets", duelist("ahead", pool="2", patience_sec=20, at=0), age_sec=-3000)
    world.run(8)
    assert statuses(world) == {"old": "expired", "ahead": "queued"}
    world.run(15)
    assert statuses(world)["ahead"] == "expired"


@pytest.mark.parametrize("pool", [{}, {"pool": None}], ids=["left out", "null"])
def test_tickets_with_no_pool_meet_from_any_partition(pool):
    world = World(partitions=2)
    world.start()
    for partition, name in enumerate("ab"):
        ticket = json.dumps(duelist(name, **pool)).encode()
        world.kafka.append("evenmatch.tickets", partition, None, ticket)
    world.run(5)
    assert statuses(world) == {"a": "matched", "b": "matched"}


def test_a_ticket_with_an_empty_pool_ends_once_whatever_its_partitions():
    world = World(partitions=3)
    world.start()
    for partition in range(3):
        ticket = json.dumps(duelist("a", pool="")).encode()
        world.kafka.append("evenmatch.tickets", partition, None, ticket)
    world.run(5)
    assert [each["status"] for each in world.read("statuses")] == ["rejected"]


def test_ratings_are_loaded_before_the_first_sweep_and_followed_after(world):
    world.fetch_sizes = (1,)
    world.kafka.append("evenmatch.ratings", 0, b"junk", b"junk")
    for rating in range(1500, 2000, 50):
        world.send("ratings", {"player": "a", "rating": rating})
    world.start()
    play(world, duelist("a", queue="ranked"), duelist("b", queue="ranked"), seconds=8)
    assert statuses(world) == {"a": "queued", "b": "queued"}
    world.kafka.append("evenmatch.ratings", 0, b'["default","a"]', None)
    world.run(1)
    assert statuses(world) == {"a": "matched", "b": "matched"}


def test_a_result_that_crashes_the_core_is_set_aside(world, monkeypatch):
    apply = Rater.apply

    def crash_halfway(self, record, now):
        ratings = apply(self, record, now)
        return 1 / 0 if record.match_id == "cursed" else ratings

    monkeypatch.setattr(Rater, "apply", crash_halfway)
    world.start("ratings")
    play(world, win("first"), win("cursed"), win("last"), topic="results", seconds=5)
    ann = [(r["match_id"], r["games"]) for r in world.read("ratings") if r["player"] == "ann"]
    assert ann == [("first", 1), ("last", 2)]
    assert [(each["offset"], "ZeroDivision" in each["message"]) for each in letters(world)] == [
        ("1", True)
    ]


@pytest.mark.parametrize("method", ["add_checked", "sweep"])
def test_a_ticket_that_crashes_the_core_is_rejected_alone(world, monkeypatch, method):
    real = getattr(Matcher, method)

    def crash(self, *arguments):
        events = real(self, *arguments)
        return 1 / 0 if any(w.ticket.ticket_id == "cursed" for w in self.waiting()) else events

    monkeypatch.setattr(Matcher, method, crash)
    world.start()
    others = duelist("a"), duelist("b"), duelist("waits", pool="2")
    play(world, others[0], duelist("cursed", pool="1"), *others[1:], seconds=6)
    expected = {"a": "matched", "b": "matched", "waits": "queued", "cursed": "rejected"}
    assert statuses(world) == expected


def test_a_lobby_whose_queries_outgrow_its_topic_is_sent_without_details(world):
    world.kafka.record_limit, ranges = 100_000, [{"at_sec": 0, "min": 50, "max": 50}]
    queries = [{"at_sec": 0, "query": "-properties.player:" + "x" * 3000}]
    world.start()
    play(world, *(duelist(f"t{n}", ranges=ranges, queries=queries) for n in range(50)), seconds=5)
    [lobby], [letter] = world.read("lobbies"), letters(world)
    assert (len(lobby["tickets"]), lobby["details"]) == (50, [])
    assert "it was sent without" in letter["message"]


def test_a_lobby_too_large_for_the_allocator_to_store_is_aborted():
    world = World(toml=ALLOCATOR.format("http://127.0.0.1:9"), partitions=1)
    world.kafka.record_limit = 100_000
    escaped = {f"p{n}": "\x01" * 500 for n in range(20)}  # Six times as long in JSON as in Avro.
    world.start("allocator")
    world.run(2)
    world.start()
    play(world, *(duelist(name, properties=escaped) for name in "ab"), seconds=5)
    aborts = [each for each in world.read("tickets") if each["type"] == "abort"]
    assert aborts[0]["lobby_id"] == world.read("lobbies")[0]["lobby_id"]
    assert "too many for one record" in letters(world)[0]["message"]


def test_a_sweep_that_always_crashes_stops_the_service(world, monkeypatch):
    monkeypatch.setattr(Matcher, "sweep", lambda *_: 1 / 0)
    world.start()
    with pytest.raises(ZeroDivisionError):
        play(world, duelist("a"), seconds=10)
    assert statuses(world) == {}


def test_a_burst_is_committed_a_slice_at_a_time_and_counted_once(world):
    world.fetch_sizes = (100,)
    counted = metrics.STATUSES.labels("default", "matched")._value
    before, commits = counted.get(), []

    def fail_every_third_commit(process, point):
        if point == "commit":
            commits.append(None)
            if len(commits) % 3 == 0:
                raise failure(KafkaError._FAIL)

    world.on_reach = fail_every_third_commit
    world.start()
    play(world, *(duelist(f"t{n}") for n in range(1000)), seconds=20)
    assert len(world.read("lobbies")) == 500 and len(commits) > 10
    assert counted.get() - before == 1000


@pytest.mark.parametrize("failing_record", range(1, 13))
def test_a_failure_while_reading_ahead_loses_nothing(world, monkeypatch, failing_record):
    decode, calls = Codec.decode_as, count(1)

    def fail_once(*arguments):
        if next(calls) == failing_record:
            raise SchemaUnavailableError("the registry is down")
        return decode(*arguments)

    world.batch_records, world.fetch_sizes = 4, (4,)
    counted = metrics.STATUSES.labels("default", "queued")._value
    before, names = counted.get(), [f"t{n}" for n in range(20)]
    world.start()
    world.run(2)
    monkeypatch.setattr(Codec, "decode_as", fail_once)
    play(world, *map(duelist, names), seconds=10)
    queued = [each["ticket_id"] for each in world.read("statuses") if each["status"] == "queued"]
    assert sorted(queued) == sorted(names) and counted.get() - before == 20 and world.overlaps


def test_a_rebalance_that_overtakes_a_commit_costs_no_restore(world):
    def overtake_once(process, point):
        if point == "send offsets":
            world.on_reach = lambda *_: None
            raise failure(KafkaError.ILLEGAL_GENERATION, txn_requires_abort=True)

    process = world.start()
    play(world, duelist("a"))
    core, world.on_reach = process.loop.partitions[0].core, overtake_once
    play(world, duelist("b"))
    assert len(world.read("lobbies")) == 1 and process.loop.partitions[0].core is core


def test_a_transaction_that_outlives_its_timeout_gets_longer_next_time(world):
    def write_slowly(process, point):
        if point.startswith("write"):
            world.kafka.pass_time(0.05)

    world.on_reach = write_slowly
    world.start()
    play(world, *(duelist(f"t{n}") for n in range(600)), seconds=600)
    assert len(world.read("lobbies")) == 300
    assert len(world.kafka.logs["evenmatch.statuses", 0].records) > len(world.read("statuses"))


def test_a_season_is_published_over_many_transactions(world, monkeypatch):
    monkeypatch.setattr("evenmatch.skill.ratings.rater.SEASON_BATCH", 10)
    process = world.start("ratings")
    imports = [{"type": "rating", "player": f"p{n}", "rating": 1700} for n in range(100)]
    play(world, *imports, topic="results")
    play(world, {"type": "season", "season": "2"}, topic="results", seconds=1)
    assert 100 < len(world.read("ratings")) < 200
    world.kill(process)
    world.start("ratings")
    world.run(15)
    assert [each["rating"] for each in world.read("ratings")] == [1700] * 100 + [1600] * 100


@pytest.mark.parametrize("method", ["decode_as", "encode_all"])
def test_while_the_registry_is_down_records_wait(world, monkeypatch, method):
    def down(*_):
        raise SchemaUnavailableError("down")

    world.start()
    with monkeypatch.context() as patch:
        patch.setattr(Codec, method, down)
        play(world, duelist("a"), duelist("b"), seconds=10)
    assert statuses(world) == {}
    world.run(3)
    assert (len(world.read("lobbies")), letters(world)) == (1, [])


def test_a_missing_acl_stops_the_service(world):
    def deny(process, point):
        if point == "fence":
            raise failure(KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED)

    world.on_reach = deny
    world.start()
    with pytest.raises(EvenmatchError, match="TRANSACTIONAL_ID_AUTHORIZATION_FAILED"):
        world.run(2)


def test_a_ticket_of_a_removed_queue_is_told_even_if_the_next_process_crashes(world):
    process = world.start()
    play(world, duelist("a", queue="ranked"))
    world.stop(process)
    del world.settings.queues["ranked"]
    for number in range(10):
        world.send("tickets", {"type": "cancel", "ticket_id": f"other{number}"})
    world.fetch_sizes = (1,)
    process = world.start()
    world.run(1.5)
    world.kill(process)
    world.start()
    world.run(12)
    assert statuses(world)["a"] == "rejected"


def test_expired_group_offsets_cost_nothing(world):
    stopped_with_a_waiting_ticket(world)
    world.kafka.offsets.clear()
    world.start()
    play(world, duelist("b"))
    assert [each["status"] for each in world.read("statuses")].count("queued") == 2
    assert len(world.read("lobbies")) == 1


def test_an_offset_that_an_operator_set_is_obeyed(world):
    stopped_with_a_waiting_ticket(world)
    world.send("tickets", duelist("skipped"))
    world.kafka.offsets[TICKETS] = TopicPartition(*TICKETS, 2)
    world.start()
    play(world, duelist("b"))
    assert statuses(world) == {"a": "matched", "b": "matched"}


def recreate_the_changelog(kafka):
    del kafka.logs[CHANGELOG]


def recreate_the_input(kafka):
    del kafka.logs[TICKETS], kafka.offsets[TICKETS]
    kafka.topic_id = "second"
    kafka.append(*TICKETS, None, json.dumps(duelist("b", pool="2")).encode())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(recreate_the_changelog, "changelog has lost"), (recreate_the_input, "tickets was recreated")],
)
def test_lost_data_is_refused_until_it_is_accepted(world, damage, cause):
    stopped_with_a_waiting_ticket(world)
    damage(world.kafka)
    refusing = world.start()
    with pytest.raises(StateError, match=f"{cause}.*--accept-data-loss"):
        world.run(2)
    world.stop(refusing)
    world.accept_loss = True
    accepting = world.start()
    world.run(2)
    world.stop(accepting)
    world.accept_loss = False
    world.start()
    play(world, duelist("c", pool="3"))
    assert statuses(world)["c"] == "queued"


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (CHECKPOINT_KEY.encode(), b'{"version": 2}', "later release"),
        (CHECKPOINT_KEY.encode(), b"\xff", "damaged"),
        (None, b"\xff\xff", ""),
    ],
)
def test_state_that_cannot_be_opened_is_refused(world, key, value, cause):
    stopped_with_a_waiting_ticket(world)
    world.kafka.append(*CHANGELOG, key or world.kafka.read("matcher-changelog")[0].key, value)
    world.start()
    with pytest.raises(StateError, match=f"matcher-changelog, partition 0: .*{cause}"):
        world.run(2)


def test_a_restore_that_compaction_overtook_is_not_taken_for_lost_data(world):
    steps = []

    def be_replaced(process, point):
        steps.append(point)
        if steps[-4:] == ["fence", *["look up offsets"] * 3]:  # It has noted the changelog's end.
            world.on_reach = lambda *_: None
            world.start()
            for ticket in duelist("b"), *(duelist(f"t{n}", pool=f"{n}") for n in range(50)):
                world.send("tickets", ticket)
            world.freeze(process, 10)
            world.kafka.logs[CHANGELOG].compact()
            world.fetch_sizes = (1,)

    stopped_with_a_waiting_ticket(world)
    world.on_reach = be_replaced
    slow = world.start()
    world.run(20)
    assert slow.loop.ready and statuses(world)["a"] == "matched"


def test_a_checkpoint_of_version_1_still_opens():
    stored = (Path(__file__).parent / "checkpoint-v1.json").read_bytes()
    assert decode_checkpoint(stored) == Checkpoint(1, 4711, 12, "q1Sh9nFiQm2ZxDh0hZrE8A")


def test_the_compacted_changelog_empties_once_ids_are_forgotten(world):
    world.start()
    play(world, *(duelist(f"t{n}") for n in range(200)))

    def stored_bytes():
        world.kafka.logs[CHANGELOG].compact()
        return sum(len(each.value or b"") for each in world.kafka.read("matcher-changelog"))

    assert stored_bytes() > 1000
    world.kafka.clock_offset += 2 * world.settings.limits.ticket_memory_sec
    world.run(12)
    assert stored_bytes() < 400
