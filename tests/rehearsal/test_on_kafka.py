"""`evenmatch rehearse` against real services on a real broker, through Kafka and the gateway."""

import json
import os
import signal
import subprocess
import sys
import uuid
from base64 import b64encode
from contextlib import closing
from itertools import count

import pytest

from evenmatch.rehearsal.promises import Promise
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.operations.snapshot import LiveState
from tests.faults.rig import MAIN, Rig
from tests.gateway.harness import Site, free_port
from tests.rehearsal.in_process import LENIENT, SHOOTER
from tests.streams.http_server import serving

pytestmark = pytest.mark.kafka

# Never so short that a busy machine is taken for a broken promise.
PLAN = ["--players", "150", "--seconds", "12", "--news-sec", "60", "--json"]
SECRET = "whsec_" + b64encode(b"a rehearsal's web hook secret").decode()
MISHAPS = {"lobbies with bots", "backfills", "seats with a block list", "tickets asked if ready"}
MISHAPS |= {"tickets in several queues", "lobbies of an experiment's trial"}
ENDED = "finished", "aborted"
COMMANDS = {"assignments", "aborts", "leaves", "finishes", "results"}


class Fleet:
    """A provider that has no server for every fourth call."""

    def __init__(self):
        self.pools, self._calls = [], count()

    def __call__(self, request, body):
        self.pools.append(json.loads(body)["pool"])
        if next(self._calls) % 4 == 1:
            return 429, b""
        return 200, b'{"connection": "fleet.example:7777"}'


@pytest.fixture(scope="module")
def site(shared_broker, tmp_path_factory):
    prefix, fleet = f"t{uuid.uuid4().hex[:8]}.", Fleet()
    kafka = KafkaSettings(brokers=shared_broker.get().address, prefix=prefix, partitions=2)
    with serving(fleet) as url:
        toml = f"{SHOOTER}\n[allocator]\nurl = '{url}'\nsecret = '{SECRET}'\nattempts = 1"
        with Site(kafka, tmp_path_factory.mktemp("site"), toml, has_keys=False) as site:
            running = site.run("matcher", "ratings", "allocator", "gateway").ready()
            site.fleet, site.api = fleet, running.api
            (trial := site.directory / "trial.toml").write_text(LENIENT)
            started = site.command("experiment", "start", str(trial), "--slice-sec", "2")
            assert started.returncode == 0, started.stderr
            site.api.until("/v1/settings", lambda settings: settings["version"] == 1)
            yield site


def start(site, *options, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", MAIN, "rehearse", *map(str, options)],
        env=os.environ | {"XDG_STATE_HOME": str(site.directory)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def report_of(rehearsal, exit_code=0):
    printed, progress = rehearsal.communicate(timeout=240)
    assert rehearsal.returncode == exit_code, printed + progress
    return json.loads(printed)


def broken(report):
    return {Promise(each["promise"]): each["broken"] for each in report["verdicts"]}


def assert_nothing_is_left(site, report):
    with closing(LiveState(site.settings)) as state:
        assert [each for matcher in state.matchers() for each in matcher.waiting()] == []
    lobbies = {
        each["lobby_id"] for each in site.read("lobbies") if report["run_id"] in each["pool"]
    }
    ended = {each["lobby_id"] for each in site.read("outcomes") if each["state"] in ENDED}
    assert lobbies and lobbies <= ended
    assert site.read("ratings") == site.read("dead-letters") == []


@pytest.mark.parametrize("way", ["kafka", "gateway"])
def test_every_promise_is_kept_with_a_fleet_that_sometimes_fails(site, way):
    options = ["--gateway", site.api.url] if way == "gateway" else []
    report = report_of(start(site, *PLAN, *options, "--real-servers", "--config", site.config))
    assert broken(report) == dict.fromkeys(Promise, 0) | {Promise.ACCOUNT: 0 if options else None}
    assert report["counts"].keys() >= MISHAPS | COMMANDS, report
    assert report["waits"].keys() >= {"ranked", "casual"}
    assert any(report["run_id"] in pool for pool in site.fleet.pools)
    if options:
        alike = report["counts"]["records alike on the gateway and Kafka"]
        assert alike > 2 * report["counts"]["tickets"]
    assert_nothing_is_left(site, report)


@pytest.mark.parametrize("way", ["kafka", "gateway"])
def test_by_default_it_takes_no_server_and_cleans_up_when_interrupted(site, way):
    options = ["--gateway", site.api.url] if way == "gateway" else ["--config", site.config]
    rehearsal = start(site, *PLAN, *options, "--seconds", "200", "--game-sec", "2")
    for line in rehearsal.stderr:
        if "backfills" in line and " 0 backfills" not in line:
            break
    rehearsal.send_signal(signal.SIGINT if way == "gateway" else signal.SIGTERM)
    report = report_of(rehearsal)
    assert report["seconds"] < 200 and not any(broken(report).values())
    assert not any(report["run_id"] in pool for pool in site.fleet.pools)
    assert_nothing_is_left(site, report)


def test_a_deployment_with_no_matcher_fails_in_words(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        done = rig.command("rehearse", "--players", "20", "--seconds", "1", "--news-sec", "1")
    assert done.returncode == 1, done.stderr
    assert f"BROKEN     {Promise.NEWS.value}" in done.stdout
    assert "did not hear a first status" in done.stdout


def test_a_gateway_whose_account_is_not_kafkas_is_caught(site, kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as other_topics:
        plan = ["--players", "20", "--seconds", "2", "--news-sec", "5", "--json"]
        rehearsal = start(site, *plan, "--gateway", site.api.url, "--config", other_topics.config)
        report = report_of(rehearsal, exit_code=1)
    assert broken(report)[Promise.ACCOUNT] >= report["counts"]["tickets"] > 0


def test_what_cannot_be_reached_is_named(site, tmp_path):
    elsewhere = tmp_path / "elsewhere.toml"
    elsewhere.write_text(site.config.read_text().replace(site.kafka.prefix, "nothing-here."))
    for options, environment, cause in (
        (["--gateway", site.api.url], {"EVENMATCH_API_KEY": "wrong"}, "401"),
        (["--gateway", f"http://127.0.0.1:{free_port()}"], {}, "Cannot connect"),
        (["--gateway", "127.0.0.1:8080"], {}, "must be like http://"),
        (["--config", elsewhere], {}, "nothing-here.statuses does not exist"),
    ):
        rehearsal = start(site, *options, **environment)
        assert cause in rehearsal.communicate(timeout=120)[1]
        assert rehearsal.returncode == 2
