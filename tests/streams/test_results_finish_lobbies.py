"""The matcher service hears of results, on the model of Kafka and on a real broker."""

import pytest

from tests.faults.rig import Rig, wait_for, win
from tests.faults.simulation import World

QUEUE = "[queues.default]\nteams = 2\nteam_size = 3\nmin_players = 2\nauto_backfill = true\n"


def queue(world, names):
    for name in names:
        world.send("tickets", {"ticket_id": name, "players": [name], "pool": "eu"})


@pytest.fixture
def world():
    world = World(toml=QUEUE)
    world.start()
    world.run(3)
    queue(world, ["ann", "bob"])
    world.run(1)
    return world


def outcomes(world):
    return [(each["of"], each["done"], each.get("code")) for each in world.read("outcomes")]


@pytest.mark.parametrize("matcher", ["runs", "is down", "dies having read it"])
def test_a_result_with_no_pool_finishes_its_lobby_before_the_next_ticket(world, matcher):
    [lobby] = world.read("lobbies")
    [process] = world.processes
    if matcher == "is down":
        world.stop(process)
    world.send("results", win("m1", lobby_id=lobby["lobby_id"], ladder="unheard of"))
    if matcher == "dies having read it":
        process.loop._follow_feeds()
        world.kill(process)
    queue(world, ["cy", "dee"])
    world.send("tickets", {"type": "abort", "lobby_id": lobby["lobby_id"], "pool": "eu"})
    if matcher != "runs":
        world.start()
    world.run(60)
    assert (len(world.read("lobbies")), world.read("backfills")) == (2, [])
    assert outcomes(world) == [("finish", True, None), ("abort", False, "finished")]
    assert world.read("outcomes")[0]["match_id"] == "m1"


def test_a_result_that_is_read_again_after_a_restart_is_answered_once(world):
    [lobby] = world.read("lobbies")
    world.send("results", win("m1", lobby_id=lobby["lobby_id"]))
    queue(world, ["cy", "dee"])
    world.run(1)
    world.stop(world.processes[0])
    world.start()
    world.run(10)
    assert outcomes(world) == [("finish", True, None)]


def test_a_malformed_command_is_answered_and_dead_lettered(world):
    world.send("tickets", {"type": "leave", "lobby_id": "l", "leave_id": "v1", "players": []})
    world.run(1)
    assert outcomes(world) == [("leave", False, "invalid")]
    assert world.read("outcomes")[0]["id"] == "v1"
    assert len(world.kafka.read("dead-letters")) == 1


def test_on_a_real_broker_a_successor_hears_the_result_that_came_while_none_ran(
    kafka_settings, tmp_path
):
    def tickets(*names):
        return [{"ticket_id": name, "players": [name], "pool": "eu"} for name in names]

    with Rig(kafka_settings.kafka, tmp_path, QUEUE) as rig:
        rig.send("tickets", *tickets("ann", "bob"))
        matcher = rig.start("matcher")
        [first] = wait_for(lambda: rig.read("lobbies"), "a lobby")
        matcher.end()
        rig.send("results", win("m1", lobby_id=first["lobby_id"]))
        rig.send("tickets", *tickets("cy", "dee"))
        rig.start("matcher")
        wait_for(lambda: len(rig.read("lobbies")) == 2 or rig.read("backfills"), "their seats")
        assert rig.read("backfills") == []

        [second] = [each for each in rig.read("lobbies") if each != first]
        rig.send("results", win("m2", lobby_id=second["lobby_id"]))
        wait_for(lambda: len(rig.read("outcomes")) == 2, "both lobbies to finish")
        finished = {(each["lobby_id"], each["match_id"]) for each in rig.read("outcomes")}
        assert finished == {(first["lobby_id"], "m1"), (second["lobby_id"], "m2")}
