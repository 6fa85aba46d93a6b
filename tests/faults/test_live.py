"""Live operations on the model of Kafka, one situation at a time."""

import json

import pytest

from evenmatch.schemas.settings_version import FORMAT, SettingsVersion
from evenmatch.streams.monitoring import metrics
from tests.faults.rig import duelist, win
from tests.faults.simulation import World

pytestmark = pytest.mark.usefixtures("quiet_logs")
DUELS = "[queues.duel]\nteams = 2\nteam_size = 1\n"
ELO = '[ladders.default]\nmodel = "elo"\nk = {}\n'


def counted(metric):
    return metric.collect()[0].samples[0].value


def player(name, **fields):
    return {"type": "ticket", "ticket_id": name, "players": [name], "queue": "duel"} | fields


def endings(world):
    return {s["ticket_id"]: s["status"] for s in world.read("statuses") if s["status"] != "queued"}


def running(toml=DUELS, *names):
    world = World(toml=toml)
    for name in names or ["matcher"]:
        world.start(name)
    world.run(3)
    return world


def test_waiting_tickets_keep_their_wait_and_those_of_a_removed_queue_end():
    world = running(f"{DUELS}paused = true\n[queues.gone]\nteam_size = 9")
    world.send("tickets", player("a"))
    world.send("tickets", player("b"))
    world.send("tickets", player("c", queue="gone"))
    world.run(20)
    assert endings(world) == {}
    world.apply(DUELS)
    world.run(2)
    (lobby,) = world.read("lobbies")
    assert lobby["settings_version"] == 1
    assert all(20 <= each["waited_sec"] <= 22 for each in lobby["details"])
    (ended,) = [each for each in world.read("statuses") if each["status"] == "rejected"]
    assert ended["ticket_id"] == "c" and "'gone'" in ended["reason"]
    assert counted(metrics.SETTINGS_OVERRIDDEN) == 2 and counted(metrics.SETTINGS_VERSION) == 1


def test_a_pause_alone_overrides_no_file():
    world = running()
    pause = SettingsVersion(FORMAT, 1, world.kafka.now, None, pauses={"duel": True})
    world.kafka.append(world.kafka.prefix + "settings", 0, None, pause.encode())
    world.run(2)
    world.send("tickets", player("a"))
    world.send("tickets", player("b"))
    world.run(2)
    assert endings(world) == {} and counted(metrics.SETTINGS_OVERRIDDEN) == 0


def test_a_closed_region_gets_no_lobby_until_it_opens_again():
    world = running(f"{DUELS}max_ping_ms = 100")
    world.apply(f'{DUELS}max_ping_ms = 100\nclosed_regions = ["eu"]')
    world.run(2)
    for name in "ab":
        world.send("tickets", player(name, pings={"eu": 10, "us": 90}))
    world.run(2)
    for name in "cd":
        world.send("tickets", player(name, pings={"eu": 10}))
    world.run(5)
    assert [each["region"] for each in world.read("lobbies")] == ["us"]
    world.apply(None)
    world.run(2)
    lobbies = sorted(world.read("lobbies"), key=lambda each: each["at"])
    assert [(e["region"], e["settings_version"]) for e in lobbies] == [("us", 1), ("eu", 2)]


def test_a_service_that_was_stopped_rates_each_result_as_if_it_had_run():
    def changes(stopped):
        world = running(ELO.format(10), "ratings")
        if stopped:
            world.stop(world.processes[0])
        for number, k in enumerate((20, 40, 80)):
            world.send("results", win(f"m{number}", f"w{number}", f"l{number}"))
            world.run(1)
            world.apply(ELO.format(k))
            world.run(2)
        if stopped:
            world.start("ratings")
        world.run(5)
        return sorted(each["change"] for each in world.read("ratings") if each["change"] > 0)

    assert changes(stopped=True) == changes(stopped=False) == [5, 10, 20]


def test_a_successor_goes_on_under_the_stored_version_even_without_the_topic():
    world = running("")
    world.apply(DUELS)
    world.run(2)
    world.send("tickets", player("a"))
    world.run(1)
    world.kill(world.processes[0])
    del world.kafka.logs["evenmatch.settings", 0]
    world.start()
    world.send("tickets", player("b"))
    world.run(12)
    assert [each["settings_version"] for each in world.read("lobbies")] == [1]


@pytest.mark.parametrize(
    ("service", "toml"),
    [("ratings", '[ladders.default]\nmodel = "trueskill"'), ("matcher", "[queues.x]\nlater = 1")],
)
def test_a_version_that_cannot_be_taken_up_is_counted_and_stops_nothing(service, toml):
    world, before = running(DUELS + ELO.format(10), service), counted(metrics.SETTINGS_REFUSED)
    world.send("results", win("m1"))
    world.run(1)
    world.apply(toml)
    world.run(2)
    assert counted(metrics.SETTINGS_REFUSED) > before
    world.stop(world.processes[0])
    world.start(service)
    world.send("results", win("m2", "cat", "dan"))
    for name in "ab":
        world.send("tickets", player(name))
    world.run(5)
    if service == "ratings":
        assert [abs(each["change"]) for each in world.read("ratings")] == [5] * 4
    else:
        assert [each["settings_version"] for each in world.read("lobbies")] == [None]


def test_two_matchers_with_different_files_are_noticed_and_an_apply_settles_it():
    world, before = running(""), counted(metrics.SETTINGS_DIFFERENCES)
    pools = [f"pool-{n}" for n in range(12)]
    for pool in pools:
        world.send("tickets", duelist("first", pool=pool))
    world.run(1)
    world.settings = World(toml=DUELS).settings
    world.start()
    world.run(5)
    assert counted(metrics.SETTINGS_DIFFERENCES) > before
    world.apply(DUELS)
    world.run(2)
    for pool in pools:
        for name in "ab":
            world.send("tickets", player(name, pool=pool))
    world.run(2)
    assert sorted(each["pool"] for each in world.read("lobbies")) == sorted(pools)


@pytest.mark.parametrize("partition", range(3))
def test_a_cancel_with_a_pool_as_its_key_and_no_pool_reaches_the_open_ticket(partition):
    world, before = running(), counted(metrics.MISKEYED_CANCELS)
    world.send("tickets", player("open", pool="eu"))
    world.run(1)
    for name in ("open", "yet to come"):
        cancel = json.dumps({"type": "cancel", "ticket_id": name}).encode()
        world.kafka.append("evenmatch.tickets", partition, b"eu", cancel)
    world.run(2)
    world.send("tickets", player("yet to come", pool="eu"))
    world.run(2)
    in_eu = [(s["ticket_id"], s["status"]) for s in world.read("statuses") if s["pool"] == "eu"]
    assert sorted(in_eu) == [("open", "cancelled"), ("open", "queued"), ("yet to come", "queued")]
    assert counted(metrics.MISKEYED_CANCELS) == before + 2


def test_an_abort_returns_the_others_once_with_their_wait_though_one_has_queued_again():
    world = running("[queues.duel]\nteam_size = 4")
    for name in "abcd":
        world.send("tickets", player(name), age_sec=30)
    world.run(1)
    (lobby,) = world.read("lobbies")
    world.send("tickets", player("again", players=["b"]))
    for _ in range(2):
        world.send("tickets", {"type": "abort", "lobby_id": lobby["lobby_id"], "except": ["a"]})
        world.run(1)
        world.kill(world.processes[0])
        world.start()
        world.run(10)
    world.send("tickets", player("e"))
    world.run(1)
    second = max(world.read("lobbies"), key=lambda each: each["at"])
    waits = {each["players"][0]: each["waited_sec"] for each in second["details"]}
    assert sorted(waits) == list("bcde") and min(waits["c"], waits["d"]) >= 30
    replaced = [each["replaces"] for each in world.read("statuses") if each.get("replaces")]
    assert {"c", "d"} <= set(replaced) <= {"b", "c", "d"} and len(set(replaced)) == len(replaced)


def test_a_ticket_between_two_erasures_meets_only_the_later():
    world = running(f"{DUELS}paused = true")
    world.send("tickets", player("old", players=["ann"]))
    world.erase("ann")
    world.send("tickets", player("new", players=["ann"]))
    world.send("tickets", player("bob's", players=["bob"]))
    world.erase("bob")
    world.run(2)
    assert endings(world) == {"old": "cancelled", "bob's": "cancelled"}
    world.send("tickets", player("bob's", players=["bob"]))  # A repeat is still known.
    world.run(2)
    assert len(world.read("statuses")) == 5
    stored = {entry.key: entry.value for entry in world.kafka.read("matcher-changelog")}
    assert not any(b"bob" in key + value for key, value in stored.items() if value)


def test_a_successor_whose_clock_is_behind_stores_no_negative_wait():
    world = running()
    world.send("tickets", player("a"))
    for _ in range(2):
        world.run(1)
        world.stop(world.processes[0])
        world.kafka.clock_offset -= 30
        world.start()
        world.send("tickets", player("b"))
    world.run(1)
    (lobby,) = world.read("lobbies")
    world.send("tickets", {"type": "abort", "lobby_id": lobby["lobby_id"]})
    world.run(1)
    assert min(each["waited_sec"] for each in lobby["details"]) == 0
    assert len(world.read("lobbies")) == 2


def test_a_tombstone_alone_brings_the_old_rating_back_and_an_erasure_does_not():
    world = running(ELO.format(10), "ratings")

    def games_after(match_id):
        world.send("results", win(match_id))
        world.run(10)
        return [each["games"] for each in world.read("ratings") if each["player"] == "ann"][-1]

    assert games_after("m1") == 1
    world.kafka.append("evenmatch.ratings", -1, b'["default","ann"]', None)
    assert games_after("m2") == 2
    world.erase("ann")
    world.run(1)
    world.kill(world.processes[0])
    world.start("ratings")
    world.send("results", win("m1"))  # A repeat from before the erasure counts for nothing.
    assert games_after("m3") == 1
