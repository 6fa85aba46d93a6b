"""A pause changes nothing else, whoever asks for it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion, changes
from evenmatch.streams.cluster.topics import ensure_topics
from evenmatch.streams.operations import live_settings
from evenmatch.streams.operations.direct import write
from tests.faults.rig import wait_for
from tests.gateway.harness import QUEUES

# Written by 3908e43: an apply, a rollback to the files, and a pause from its console.
RELEASED = Path(__file__).parents[1] / "data" / "live_settings_3908e43.jsonl"
OWN = Settings.from_toml("[queues.duel]\nteam_size = 2\n[queues.event]\npaused = true")


def after(*steps, toml=None):
    versions = [SettingsVersion(FORMAT, 1, 0, toml)]
    for queue, paused in steps:
        plan = live_settings.plan_pause(OWN, versions, queue, paused)
        versions.append(replace(versions[-1], toml=plan.toml, pauses=plan.pauses))
    return versions[-1]


def test_a_pause_lies_over_whatever_file_a_service_has():
    theirs = Settings.from_toml("[queues.duel]\nteam_size = 5\n[queues.other]")
    paused = after(("duel", True), ("event", True)).over(theirs)
    assert list(map(str, changes(theirs, paused))) == ["queues.duel.paused: false -> true"]
    assert after(("duel", True), ("duel", False)).over(theirs) is theirs


@pytest.mark.parametrize("toml", [None, "[queues.event]\npaused = true\n"])
def test_a_queue_that_is_written_as_paused_can_be_resumed_and_paused_again(toml):
    assert not after(("event", False), toml=toml).over(OWN).queues["event"].paused
    assert after(("event", False), ("event", True), toml=toml).over(OWN).queues["event"].paused


@pytest.mark.parametrize(
    ("edit", "kept"),
    [
        ("[queues.duel]\nteam_size = 3", {"duel": True}),
        ("[queues.duel]\npaused = false", {"duel": True}),
        ("[queues.duel]\npaused = true", {}),
        ("[queues.other]", {}),
    ],
)
def test_an_edit_keeps_a_pause_unless_it_takes_it_over_or_removes_the_queue(edit, kept):
    assert live_settings.pauses_kept(OWN, after(("duel", True)), edit) == kept


@pytest.mark.kafka
def test_pauses_made_at_once_all_hold(new_site):
    with new_site() as site, ThreadPoolExecutor() as pool:
        names = ["duel", "checked", "picky"]
        assert live_settings.set_paused(site.settings, "duel", False) is None
        list(pool.map(lambda name: live_settings.set_paused(site.settings, name, True), names))
        assert live_settings.show(site.settings).pauses == dict.fromkeys(names, True)


@pytest.mark.kafka
def test_what_the_release_stored_opens_whole_and_its_pause_can_be_lifted(kafka_settings):
    kafka, stored = kafka_settings.kafka, RELEASED.read_bytes().splitlines()
    ensure_topics(kafka, ["settings"])
    write(kafka, kafka.prefix + "settings", [(0, b"%d" % n, each) for n, each in enumerate(stored)])
    first, back, paused = (
        each.over(kafka_settings) for each in live_settings.history(kafka_settings)
    )
    assert [step.value for step in first.queues["duel"].bracket] == [50, 200]
    assert first.queues["duel"].closed_regions == ("eu",)
    assert back is kafka_settings
    assert paused.ladders["duel"].tiers["gold"] == 1600 and paused.queues["squad"].team_size == 4
    resumed = live_settings.set_paused(kafka_settings, "duel", False).over(kafka_settings)
    assert list(map(str, changes(paused, resumed))) == ["queues.duel.paused: true -> false"]


@pytest.mark.kafka
def test_a_matcher_goes_by_its_own_file_through_pauses_from_the_api_and_the_command(new_site):
    with new_site() as site:
        api, gateways_file = site.run("gateway").ready().api, site.config.read_text()

        def start_matcher(team_size):
            own = QUEUES.replace("team_size = 1", f"team_size = {team_size}", 1)
            site.config.write_text(gateways_file.replace(QUEUES, own))
            return site.start("matcher").wait_for_log("ready")

        def queue_up(*names):
            tickets = [{"ticket_id": name, "players": [name], "queue": "duel"} for name in names]
            site.send("tickets", *(each | {"type": "ticket"} for each in tickets))
            wait_for(lambda: site.lag(["matcher"]) == 0, "the tickets to be read")

        def lobbies(count):
            found = wait_for(lambda: len(all_ := site.read("lobbies")) >= count and all_, "lobbies")
            found.sort(key=lambda each: each["at"])  # They may be on different partitions.
            return [(len(each["tickets"]), each["settings_version"]) for each in found]

        matcher = start_matcher(team_size=2)
        api.post("/v1/queues/duel/pause")
        wait_for(lambda: "took up live settings" in matcher.log, "the pause")
        queue_up(*"abcd")
        assert "duel is running, at version 2" in site.command("settings", "resume", "duel").stdout
        assert lobbies(1) == [(4, 2)]

        assert "duel is paused" in site.command("settings", "pause", "duel").stdout
        assert api.until("/v1/settings", lambda it: it["paused"] == ["duel"])["from_files"]
        matcher.end()
        start_matcher(team_size=3)
        queue_up(*"efghij")
        api.post("/v1/queues/duel/resume")
        assert lobbies(2) == [(4, 2), (6, 4)]
        assert "no such queue" in site.command("settings", "pause", "dual").stderr
