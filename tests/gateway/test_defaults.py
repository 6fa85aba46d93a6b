"""A gateway that is given nothing: its key, its SQLite file, and what surrounds it."""

import resource
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from evenmatch.gateway.database.connection import connect
from evenmatch.gateway.database.files import default_database
from evenmatch.schemas.errors import EvenmatchError
from tests.faults.rig import duelist, wait_for
from tests.gateway.harness import Api, free_port


def modes(folder):
    return {stat.S_IMODE(each.stat().st_mode) for each in folder.iterdir()}


def readiness(port):
    return Api(port).ask("GET", "/readyz").status


@pytest.fixture(scope="module")
def site(new_site):
    with new_site(has_keys=False) as site:
        yield site


@pytest.mark.kafka
def test_a_key_and_a_database_are_made_once_wherever_it_starts(site, tmp_path):
    first, state = site.run("gateway").ready(), site.directory / "evenmatch"
    key = (state / "gateway.key").read_text().strip()
    assert first.console == f"{first.api.url}/#key={key}" and len(key) > 40
    assert Api(first.port).ask("GET", "/v1/health").status == 401
    assert first.api.get("/v1/health")["role"] == "operator"
    assert modes(state) == {0o600}

    long_header = {"Cookie": "x" * 16_000}
    assert first.api.ask("GET", "/v1/health", None, long_header).status == 200
    assert first.api.ask("GET", "/v1/health", None, {"Cookie": "x" * 17_000}).status == 400
    first.kill()

    second = site.run("gateway", cwd=tmp_path).ready()
    assert second.api.key == key
    assert len(list(state.glob("*.db"))) == 1 and not list(tmp_path.iterdir())
    second.kill()

    with_a_key = site.run("gateway", environment={"EVENMATCH_API_KEY": "own"}).ready()
    assert "key=" not in with_a_key.console
    assert Api(with_a_key.port, key).ask("GET", "/v1/health").status == 401
    with_a_key.kill()


def test_a_database_in_the_working_folder_is_moved_once_nothing_has_it_open(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    left = tmp_path / default_database("topic").name
    with closing(sqlite3.connect(left, isolation_level=None)) as running:
        running.executescript("PRAGMA journal_mode = WAL; CREATE TABLE kept AS SELECT 7")
        with pytest.raises(EvenmatchError, match="Stop the gateway"):
            default_database("topic")
    moved = default_database("topic")
    with closing(connect(str(moved))) as db:
        assert db.value("SELECT * FROM kept") == 7 and modes(moved.parent) == {0o600}
    assert [each.name for each in tmp_path.iterdir()] == ["state"]


def test_a_database_that_others_could_read_is_closed_to_them(tmp_path):
    (path := tmp_path / "what? 100% #1.db").touch(0o644)
    with closing(connect(str(path), may_create=True)) as db:
        db.run("CREATE TABLE kept AS SELECT 7")
        assert modes(tmp_path) == {0o600} and len(list(tmp_path.iterdir())) == 3


@pytest.mark.kafka
def test_an_erasure_waits_for_a_reader_and_holds_nothing_up(site, tmp_path):
    def stored():
        return b"".join(each.read_bytes() for each in tmp_path.iterdir())

    path, probes = tmp_path / "gateway.db", free_port()
    running = site.run("gateway", f"--http-port={probes}", database=str(path)).ready()
    api = running.api
    api.post("/v1/tickets", duelist("t1", players=["forget-me"]))
    api.reaches("t1", "accepted")
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM tickets")
        site.send("erasures", {"player": "forget-me"})
        api.until("/v1/tickets/t1", lambda it: it["players"] == ["(erased)"])
        api.post("/v1/tickets", duelist("t2"))
        assert api.get("/v1/tickets/t2")["status"] == "accepted"
        assert b"forget-me" in stored()
    wait_for(lambda: b"forget-me" not in stored(), "the name to go", 30)

    assert readiness(probes) == 200
    path.unlink()
    wait_for(lambda: readiness(probes) == 503, "/readyz to fail", 30)
    assert "Restart the gateway" in api.ask("GET", "/v1/tickets/t2").body["error"]
    assert not path.exists()
    running.kill()


@pytest.mark.kafka
def test_with_no_room_on_the_disk_it_is_not_ready_and_then_loses_nothing(site, tmp_path):
    def limit_files(most_bytes):
        pid = running.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            resource.prlimit(
                int(child), resource.RLIMIT_FSIZE, (most_bytes, resource.RLIM_INFINITY)
            )

    probes, database = free_port(), str(tmp_path / "gateway.db")
    running = site.run("gateway", f"--http-port={probes}", database=database).ready()
    limit_files(0)
    running.api.post("/v1/tickets", duelist("while-full"))
    wait_for(lambda: readiness(probes) == 503, "/readyz to fail", 60)
    assert running.api.ask("GET", "/v1/tickets/while-full").status == 503
    limit_files(resource.RLIM_INFINITY)
    running.api.reaches("while-full", "accepted")
    wait_for(lambda: readiness(probes) == 200, "/readyz to pass", 60)
    running.kill()


@pytest.mark.kafka
def test_it_starts_among_the_variables_that_kubernetes_sets_for_services(site):
    environment = {}
    for name in ("", "_GATEWAY", "_HTTP", "_DATABASE", "_BROKERS", "_API", "_CONFIG"):
        address = "tcp://127.0.0.1:8080"
        own = {"SERVICE_HOST": "127.0.0.1", "SERVICE_PORT": "8080", "SERVICE_PORT_HTTP": "8080"}
        own |= {"PORT": address, "PORT_8080_TCP": address, "PORT_8080_TCP_PROTO": "tcp"}
        own |= {"PORT_8080_TCP_PORT": "8080", "PORT_8080_TCP_ADDR": "127.0.0.1"}
        environment |= {f"EVENMATCH{name}_{key}": value for key, value in own.items()}
    running = site.run("matcher", environment=environment, takes_port=False).ready()
    running.kill()
