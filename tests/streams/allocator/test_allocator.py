"""The allocator's core with its real HTTP client, against local servers."""

import base64
import errno
import json
import time
from contextlib import closing, contextmanager
from email.utils import formatdate
from pathlib import Path
from threading import Event

import msgspec
import pytest
from aiohttp.http_writer import StreamWriter
from msgspec.structs import replace
from standardwebhooks import Webhook

from evenmatch.schemas.allocator_settings import AllocatorSettings
from evenmatch.schemas.errors import SettingsError, StateError
from evenmatch.schemas.records import Abort, Assignment
from evenmatch.schemas.settings import Settings
from evenmatch.streams.services.allocator import gates, service
from evenmatch.streams.services.allocator.caller import Caller
from evenmatch.streams.services.allocator.providers import UnusableAnswerError
from evenmatch.streams.services.allocator.service import AllocatorService
from tests.faults.rig import wait_for
from tests.schemas.sample_records import FULL
from tests.streams.allocator.agones import Agones, mutual_tls
from tests.streams.http_server import serving

KEY = b"a key of at least 24 bytes"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
SERVER = 200, b'{"connection": "192.0.2.1:7000"}'


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(service, "FIRST_PAUSE_SEC", 0.01)


@contextmanager
def allocator(url, **keys):
    keys = keys if keys.get("kind") == "agones" else {"secret": SECRET} | keys
    settings = Settings(allocator=AllocatorSettings(url, **keys))
    with closing(AllocatorService(settings, Caller(settings.allocator))) as running:
        yield running


def give(core, name="l1", age_sec=0, **fields):
    lobby = replace(FULL["lobby"], lobby_id=name, **fields)
    core.add(msgspec.to_builtins(lobby), time.time() - age_sec, time.time())
    return lobby


def outcomes(core, count):
    found, deadline = [], time.monotonic() + 30
    while len(found) < count:
        assert time.monotonic() < deadline, found
        core.advance(time.time())
        found += core.take_outputs(time.time())
        time.sleep(0.002)
    return found


def outcome(url, lobby=None, **keys):
    with allocator(url, **keys) as running:
        core = running.restore({}, time.time())
        give(core, **lobby or {})
        return outcomes(core, 1)[0]


def given_up(name, cause):
    return Abort(name, "eu", reason=f"no server: {cause}", if_unassigned=True)


def recording(*answers):
    """Gives the answers in turn, and then the last again."""

    def answer(request, body):
        answer.calls.append((request.headers, body))
        return answers[min(len(answer.calls), len(answers)) - 1]

    answer.calls = []
    return answer


@pytest.mark.parametrize("secret", [SECRET, SECRET.rstrip("=")])
def test_a_hook_gets_the_lobby_signed_and_under_one_id_in_every_attempt(secret):
    hook, name = recording((503, b""), (429, b""), SERVER), "l1\r\nx-injected: 1"
    with serving(hook) as url:
        found = outcome(url, {"name": name}, secret=secret)
    assert found == Assignment(name, "192.0.2.1:7000", "eu", if_unassigned=True)
    assert len(hook.calls) == 3 and len({headers["webhook-id"] for headers, _ in hook.calls}) == 1
    for headers, body in hook.calls:
        assert Webhook(secret).verify(body, dict(headers))["lobby_id"] == name
        assert Webhook(KEY).verify(body, dict(headers)) and "x-injected" not in headers


@pytest.mark.parametrize(
    ("answer", "calls", "cause"),
    [
        ((503, b"internal secret"), 3, "HTTP 503"),
        ((403, b""), 1, "HTTP 403"),
        ((200, b"<html>"), 1, "an unusable answer"),
        ((200, b'{"connection": ""}'), 1, "an unusable answer"),
        ((200, b'{"connection": "%s"}' % (b"x" * 9000)), 1, "an unusable answer"),
        ((200, b" " * 1_100_000 + SERVER[1]), 1, "an unusable answer"),
    ],
    ids=range(6),
)
def test_a_lobby_with_no_server_is_aborted_after_bounded_attempts(answer, calls, cause):
    hook = recording(answer)
    with serving(hook) as url:
        assert outcome(url, attempts=3) == given_up("l1", cause)
    assert len(hook.calls) == calls


@pytest.mark.parametrize("padding", [0, 170], ids=["whole", "where the log cuts it"])
def test_a_token_in_the_url_is_not_logged_though_an_error_page_quotes_it(caplog, padding):
    def not_found(request, _):
        return 404, f"Cannot POST {'.' * padding}{request.path}".encode()

    with serving(not_found) as url:
        outcome(f"{url}/hook/s3cret-in-the-path?key=s3cret-in-the-query")
    [logged] = caplog.records
    assert "Cannot POST" in logged.detail and "s3c" not in logged.detail


def test_nor_is_it_when_a_connection_breaks_under_the_request(caplog, monkeypatch):
    async def broken(*_, **__):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr(StreamWriter, "write", broken)
    with serving(recording(SERVER)) as url:
        assert outcome(f"{url}/s3cret", attempts=1).reason == "no server: no connection"
    [logged] = caplog.records
    assert url in logged.detail and "s3c" not in logged.detail


def test_a_slow_lobby_holds_up_no_other_and_is_given_up_in_time():
    release = Event()

    def hook(_, body):
        if json.loads(body)["lobby_id"] == "slow":
            release.wait(30)
        return SERVER

    with serving(hook) as url, allocator(url, timeout_sec=60, give_up_sec=3) as running:
        core = running.restore({}, time.time())
        for name in ("slow", "a", "b", "c"):
            give(core, name)
        *quick, last = outcomes(core, 4)
        release.set()
    assert [type(each) for each in quick] == [Assignment] * 3
    assert last == given_up("slow", "no answer in time")


def test_only_the_settings_addresses_are_called():
    usual, regional, other = recording(SERVER), recording(SERVER), recording(SERVER)
    with serving(usual) as url, serving(regional) as in_asia, serving(other) as elsewhere:
        for region in ("asia", elsewhere):
            outcome(url, {"region": region}, regions={"asia": in_asia})
        with serving(lambda *_: (307, b"", {"Location": elsewhere})) as redirecting:
            assert outcome(redirecting).reason == "no server: HTTP 307"
    assert (len(usual.calls), len(regional.calls), other.calls) == (1, 1, [])


def test_a_restored_core_takes_the_answer_to_a_call_that_its_forerunner_made():
    hook = recording(SERVER)
    with serving(hook) as url, allocator(url) as running:
        core = running.restore({}, time.time())
        give(core)
        stored = dict(core.take_changes())
        first = outcomes(core, 1)  # Its transaction fails.
        again = running.restore(stored, time.time())
        assert outcomes(again, 1) == first and len(hook.calls) == 1
        assert [value for _, value in again.take_changes()] == [None]


def test_lobbies_from_before_the_first_start_are_left_alone_but_later_ones_are_aborted():
    hook = recording(SERVER)
    with serving(hook) as url, allocator(url, queues=(FULL["lobby"].queue,)) as running:
        stored = dict(running.restore({}, time.time() - 600).take_changes())
        core = running.restore(stored, time.time())
        give(core, "in play", age_sec=700)
        give(core, "of another queue", queue="other")
        give(core, "stranded", age_sec=300)
        give(core, "rehearsed", pool="rehearsal:1")
        assert outcomes(core, 1) == [given_up("stranded", "the allocator was not running")]
        assert (len(core), hook.calls) == (0, [])
        with pytest.raises(StateError, match="later release"):
            running.restore({"began": b'{"v": 2}'}, 0)


@pytest.mark.parametrize("as_date", [False, True])
def test_no_lobby_is_asked_for_before_retry_after(as_date):
    now = time.time()
    hook = recording(
        (429, b"", {"Retry-After": formatdate(now + 20, usegmt=True) if as_date else 20}), SERVER
    )
    with serving(hook) as url, allocator(url, give_up_sec=60) as running:
        core = running.restore({}, now)
        give(core, "first")
        core.advance(now)
        core.take_changes()
        wait_for(lambda: core.next_due() == 0, "the refusal")
        core.advance(now)
        give(core, "second")
        give(core, "too old to wait", age_sec=50)
        core.advance(now + 5)
        assert core.take_outputs(now) == [given_up("too old to wait", "HTTP 429")]
        assert len(hook.calls) == 1 and len(core) == 2
        core.advance(now + 21)
        assert [type(each) for each in outcomes(core, 2)] == [Assignment] * 2


@pytest.mark.parametrize("header", ["soon", "-5", "", "Thu, 99 Foo 99999 00:00:00 GMT"])
def test_a_retry_after_that_cannot_be_read_asks_for_nothing(header):
    with serving(recording((503, b"", {"Retry-After": header}), SERVER)) as url:
        assert outcome(url).connection == "192.0.2.1:7000"


def test_the_changelog_of_release_3908e43_opens_whole():
    stored = json.loads(Path(__file__).with_name("changelog_of_3908e43.json").read_text())
    hook, entries = recording(SERVER), {key: value.encode() for key, value in stored.items()}
    with serving(hook) as url, allocator(url) as running:
        core = running.restore(entries, began := json.loads(stored["began"])["at"])
        core.advance(began + 1)
        assert {each.lobby_id for each in outcomes(core, 2)} == {"retried", "new"}
        assert dict(core.take_changes()) == dict.fromkeys(stored.keys() - {"began"})
    for headers, body in hook.calls:
        lobby = json.loads(stored[headers["webhook-id"]])["lobby"]
        lobby["details"] = [each | {"party_bonus": 0} for each in lobby["details"]]
        assert json.loads(body).items() >= lobby.items()
    assert len(hook.calls) == 2


@contextmanager
def cluster(folder, answer):
    context, files = mutual_tls(folder)
    with serving(answer, context) as url:
        yield url, {"kind": "agones", "namespace": "games", "fleet": "arena"} | files


def test_agones_gives_servers_over_mutual_tls_until_the_fleet_is_empty(tmp_path):
    agones = Agones(ready=2)
    with cluster(tmp_path, agones) as (url, keys):
        assert outcome(url, {"name": "no label / value"}, **keys).connection == "192.0.2.1:7000"
        assert outcome(url, port_name="voice", **keys).connection == "192.0.2.1:9000"
        assert outcome(url, {"name": "l3"}, **keys).reason == "no server: HTTP 429"
    assert agones.servers[0]["annotations"]["evenmatch/lobby-id"] == "no label / value"


def test_a_wrong_port_name_costs_a_few_servers_and_once_mended_nothing(tmp_path, caplog):
    agones, broken, others = Agones(ready=100), [True], Agones(ready=1, fleet="other")

    def fleets(request, body):
        status, answer = (others if b'"other"' in body else agones)(request, body)
        is_broken = broken and b'"other"' not in body
        return status, answer if is_broken else answer.replace(b"voice", b"game")

    with (
        cluster(tmp_path, fleets) as (url, keys),
        allocator(url, port_name="game", fleets={"duel": "other"}, **keys) as running,
    ):
        core = running.restore({}, time.time())
        for number in range(100):
            give(core, f"l{number}", age_sec=1)
        assert {each.reason for each in outcomes(core, 100)} == {"no server: an unusable answer"}
        assert len(agones.allocated()) == gates.MAX_UNUSABLE
        assert running.follow([core]) and not running.is_asking
        [said] = [each for each in caplog.records if each.levelname == "ERROR"]
        assert "port_name is 'game'" in said.detail and "'default', 'voice'" in said.detail
        give(core, "of another fleet", queue="duel")
        assert outcomes(core, 1)[0].connection == "192.0.2.1:9000"

        broken.clear()
        give(core, "the trial", age_sec=-gates.FIRST_TRIAL_SEC)
        core.advance(time.time() + gates.FIRST_TRIAL_SEC)
        assert outcomes(core, 1)[0].lobby_id == "the trial"
        give(core, "the next")
        assert outcomes(core, 1)[0].connection == "192.0.2.1:9000"
        assert running.follow([core]) and running.is_asking


def test_a_provider_that_stays_broken_loses_few_servers_in_an_hour():
    gate, taken = gates.Gate("a fleet"), 0
    for second in range(3600):
        if gate.admits(second):
            gate.under_way, taken = gate.under_way + 1, taken + 1
            gate.hear(UnusableAnswerError("no such port"), second)
    assert gates.MAX_UNUSABLE < taken <= 12


@pytest.mark.parametrize("missing", [("cert_file", "key_file"), ("ca_file",)])
def test_each_side_must_prove_itself(tmp_path, missing):
    agones = Agones(ready=1)
    with cluster(tmp_path, agones) as (url, keys):
        assert outcome(url, **keys | dict.fromkeys(missing)).reason == "no server: no connection"
    assert agones.allocated() == []


def test_a_retry_finds_the_server_whose_answer_was_lost(tmp_path):
    agones, lost = Agones(ready=2), []

    def losing_the_first(request, body):
        answer = agones(request, body)
        lost.append(answer)
        return (504, b"") if len(lost) == 1 else answer

    with cluster(tmp_path, losing_the_first) as (url, keys):
        assert outcome(url, **keys).connection == "192.0.2.1:7000"
    assert len(lost) == 2 and len(agones.allocated()) == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('url = "ftp://host"\nsecret = "s3cret"', "`url` must be like"),
        ('url = "https://me:s3cret@host"\nsecret = "x"', "no login"),
        ('url = "https://host:port"\nsecret = "s3cret"', "`url` must be like"),
        ('url = "https://two..dots"\nsecret = "s3cret"', "`url` must be like"),
        ('url = "https://host"', "needs a `secret`"),
        ('url = "https://host"\nsecret = 5', "must be text"),
        ('url = "https://host"\nsecret = "whsec_s3cret"', "at least 24 bytes"),
        ('url = "https://host"\nsecret = "s3cret, and of over 24 bytes"', "must be whsec_"),
        ('url = "https://host"\nsecret = "whsec_s3cret, and of over 24 bytes"', "not base64"),
        ('url = "https://host"\nsecret = { env = "NOT_SET_AT_ALL" }', "is not set"),
        ('url = "https://host"\nkind = "agones"', "needs a `fleet`"),
        ('url = "https://host"\nkind = "agones"\nfleet = "f"\nca_file = "gone"', "ca_file cannot"),
    ],
)
def test_bad_settings_are_refused_by_name_and_show_no_secret(table, message):
    with pytest.raises(SettingsError, match=message) as refusal:
        settings = Settings.from_toml(f"[allocator]\n{table}")
        assert "s3cret" not in repr(settings)
        Caller(settings.allocator)
    assert "s3cret" not in str(refusal.value)
