"""Real gateways on a real broker, a PostgreSQL of the tests' own, and a small HTTP client."""

import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import psycopg

from evenmatch.gateway.database.connection import connect
from evenmatch.gateway.database.migrations import scripts
from evenmatch.streams.broker.runtime import free_ports
from tests.faults.rig import MAIN, Rig, wait_for

QUEUES = """
[queues.duel]
teams = 2
team_size = 1
ladder = "duel"
[queues.checked]
team_size = 2
ready_check_sec = 60
cooldown_sec = 600
[queues.thrifty]
teams = 2
team_size = 1
target_wait_sec = 1
[queues.patient]
teams = 2
team_size = 1
target_wait_sec = 200
[queues.picky]
teams = 2
team_size = 1
bracket = 50
patience_sec = 3600
"""
RANKED = """
[queues.heroes]
teams = 2
team_size = 2
roles = { tank = 1, healer = 1 }
ladder = "ranked"
mode = "arena"
cooldown_sec = [600, 3600]
[queues.raid]
team_size = 6
target_wait_sec = 1
ladder = "ranked"
[queues.duel]
teams = 2
team_size = 1
ladder = "cup"
[ladders.ranked]
reads = ["roles", "parties", "modes"]
placement_games = 1
tiers = { bronze = 0, silver = 1400, gold = 1600, diamond = 1900 }
rank = { divisions = 3 }
[ladders.cup]
placement_games = 5
tiers = { bronze = 0, silver = 1400, gold = 1600, diamond = 1900 }
rank = { divisions = 3, decay = { from_tier = "diamond" } }
"""
KEYS = {role: f"{role}-secret" for role in ("read", "service", "operator")}


def free_port():
    return free_ports(1)[0]


def fresh(name):
    return f"{name}-{uuid.uuid4().hex[:6]}"


def part(name):
    return quote(name, safe="")


def program(name):
    """Debian keeps servers in a folder that is not on everyone's PATH."""
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert found, f"this test needs {name}: install it, and put it on PATH"
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def dump(url):
    """Every row of every table, as text."""
    made, dropped = (
        re.findall(rf"{it} TABLE (\w+)", "".join(scripts())) for it in ("CREATE", "DROP")
    )
    tables = [table for table in made if table not in dropped]
    with closing(connect(url)) as db:
        return str([db.all(f"SELECT * FROM {table}") for table in tables])


class Postgres:
    """From the server's programs on PATH, or where Debian keeps them."""

    def __init__(self):
        on_path = shutil.which("initdb")
        found = (
            [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        )
        assert found, "these tests need PostgreSQL's server: install it, and put initdb on PATH"
        self._programs, self.port = found[-1].parent, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="evenmatch-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            os.chown(self._folder, pwd.getpwnam(self._user).pw_uid, -1)
        self._run("initdb", "--auth=trust", "--username=test", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log", "-o", options)

    @property
    def pid(self):
        return int((self._folder / "data/postmaster.pid").read_text().split()[0])

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        name, server = f"d{uuid.uuid4().hex}", f"postgresql://test@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        with suppress(subprocess.CalledProcessError):
            self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", self._folder / "data"]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, capture_output=True)


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Api:
    def __init__(self, port, key=None):
        self.port, self.key, self.url = port, key, f"http://127.0.0.1:{port}"

    def ask(self, method, path, body=None, headers=None):
        with self._open(method, path, body, headers) as response:
            is_json = response.headers.get_content_type() == "application/json"
            is_stream = response.headers.get_content_type() == "text/event-stream"
            content = b"" if is_stream else response.read()
            return Answer(
                response.status,
                json.loads(content) if is_json and content else content,
                response.headers,
            )

    def get(self, path):
        answer = self.ask("GET", path)
        assert answer.status == 200, answer
        return answer.body

    def post(self, path, body=None):
        answer = self.ask("POST", path, body)
        assert answer.status in (200, 202), answer
        return answer.body

    def until(self, path, condition=bool):
        def look():
            answer = self.ask("GET", path)
            return answer.status == 200 and condition(answer.body) and answer.body

        return wait_for(look, path, 45)

    def reaches(self, ticket_id, status):
        return self.until(f"/v1/tickets/{part(ticket_id)}", lambda it: it["status"] == status)

    def outcome(self, receipt):
        path = f"/v1/outcomes/{receipt['of']}/{part(receipt['id'])}?since={receipt['at']}"
        return self.until(path, lambda it: it["outcomes"])["outcomes"][-1]

    def events(self, ticket_id, after=None):
        return self.stream(f"/v1/tickets/{part(ticket_id)}/events", after)

    def stream(self, path, after=None, bare_ids=False):
        """Yields each event's id and data."""
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self._open("GET", path, None, headers) as response:
            if response.status not in (200, 204):
                raise ConnectionError(response.status)
            for line in response:
                if line.startswith(b"id: "):
                    number, is_bare = int(line[4:]), True
                elif line == b"\n" and bare_ids and is_bare:
                    yield number, None
                elif line.startswith(b"data: ") and line.endswith(b"\n"):
                    is_bare = False
                    yield number, json.loads(line[6:])

    def duel(self, *players, **fields):
        """Matches two players, in a pool of their own. Returns their lobby."""
        players, pool = players or (fresh("ann"), fresh("bo")), fresh("pool")
        ids = [fresh("ticket") for _ in players]
        for ticket_id, player in zip(ids, players):
            ticket = {"ticket_id": ticket_id, "players": [player], "queue": "duel", "pool": pool}
            self.post("/v1/tickets", ticket | fields)
        return self.reaches(ids[0], "matched")["lobby"]

    def hero_ticket(self, pool, players, region, **fields):
        """For the queue of `RANKED`, in any role."""
        ticket = {"ticket_id": fresh("ticket"), "players": players, "pings": {region: 20}}
        ticket |= {"pool": pool, "queue": "heroes"} | fields
        return self.post("/v1/tickets", ticket)["ticket_id"]

    def heroes(self, *parties, region="eu"):
        """Matches four players, in a pool of their own. Returns their lobby."""
        pool = fresh("pool")
        ids = [self.hero_ticket(pool, players, region) for players in parties]
        return self.reaches(ids[0], "matched")["lobby"]

    def finish(self, lobby):
        """The first team wins."""
        teams = [{"players": t["players"], "rank": n} for n, t in enumerate(lobby["teams"], 1)]
        result = {"match_id": fresh("match"), "lobby_id": lobby["lobby_id"], "teams": teams}
        self.post("/v1/results", result | {"ladder": lobby["ladder"]})
        self.until(
            f"/v1/lobbies/{part(lobby['lobby_id'])}", lambda it: len(it["rating_changes"]) > 1
        )
        return result | {"ladder": lobby["ladder"]}

    @contextmanager
    def _open(self, method, path, body, headers):
        own = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        if body is not None:
            own["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method, path, body, own | (headers or {}))
            with connection.getresponse() as response:
                yield response


class Running:
    """One `evenmatch run`, in a process group of its own."""

    def __init__(
        self, site, arguments, cwd=None, environment=None, takes_port=True, python=sys.executable
    ):
        self.port, self._log = free_port(), site.directory / f"{fresh('run')}.log"
        self.api = Api(self.port, KEYS["operator"] if site.has_keys else None)
        command = [python, "-c", MAIN, "run", *arguments, "--config", site.config]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *["--gateway-port", str(self.port)] * takes_port],
                stderr=log,
                cwd=cwd or site.directory,
                env=os.environ | {"XDG_STATE_HOME": str(site.directory)} | (environment or {}),
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        line = '"message": "ready"'
        wait_for(lambda: line in self.log or self.process.poll() is not None, "the services")
        assert line in self.log, self.log
        self.api.key = self.api.key or self.console.partition("#key=")[2]
        return self

    @property
    def console(self):
        """The address that the log gives, if a gateway is among the services."""
        return "".join(re.findall(r'"console": "(.*?)"', self.log))

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Site(Rig):
    def __init__(self, kafka, directory, toml=QUEUES, has_keys=True):
        self.has_keys, self.running = has_keys, []
        for role, secret in KEYS.items() if has_keys else ():
            (path := Path(directory) / f"{role}.key").write_text(secret + "\n")
            toml += f"\n[gateway.keys.{role}-key]\nrole = '{role}'\nfile = '{path}'"
        super().__init__(kafka, directory, toml)

    def run(self, *services, database=None, **options):
        self.running.append(
            Running(self, [*services, *(["--database", database] if database else [])], **options)
        )
        return self.running[-1]

    def __exit__(self, *_):
        for each in self.running:
            each.kill()
        super().__exit__()


@contextmanager
def frozen(running):
    os.killpg(running.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(running.process.pid, signal.SIGCONT)
