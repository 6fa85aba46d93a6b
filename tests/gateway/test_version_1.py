"""A database that the release 3908e43 filled opens whole.

version_1.db.gz was written by that release's matcher and filler, with a pool for each story.
"""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evenmatch.gateway.database import migrations
from evenmatch.gateway.database.connection import DatabaseError, connect
from evenmatch.gateway.filler.batch import Entry
from evenmatch.gateway.filler.erasure import digest
from evenmatch.gateway.questions import actions, lobbies, matches, players, tickets
from evenmatch.schemas.records import Erase
from tests.gateway.harness import dump
from tests.gateway.test_database import START, fill

RELEASED = gzip.decompress(Path(__file__).with_name("version_1.db.gz").read_bytes())


@pytest.fixture
def url(new_database, tmp_path, monkeypatch):
    """The file itself, or on PostgreSQL its rows in the tables of version 1."""
    url = new_database()
    is_sqlite = url.startswith("sqlite:///")
    file = Path(url.removeprefix("sqlite:///")) if is_sqlite else tmp_path / "released.db"
    file.write_bytes(RELEASED)
    if not is_sqlite:
        first = migrations.scripts()[:1]
        with closing(connect(url)) as db, closing(sqlite3.connect(file)) as released:
            with monkeypatch.context() as patch:
                patch.setattr(migrations, "scripts", lambda: first)
                migrations.migrate(db)
            for [table] in released.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
                db.run(f"DELETE FROM {table}")
                db.insert(table, released.execute(f"SELECT * FROM {table}").fetchall())
    return url


@pytest.fixture
def db(url):
    with closing(connect(url)) as db:
        for _ in range(2):
            migrations.migrate(db)
        yield db


def lobby_of(db, pool):
    return lobbies.lobby_view(db, db.value("SELECT lobby_id FROM seatings WHERE pool = ?", pool))


def test_each_lobby_has_its_true_state(db):
    played, running, aborted = (lobby_of(db, pool) for pool in ("played", "running", "aborted"))
    assert (played.state, played.connection) == ("finished", "game.example:1")
    assert [each.change for each in played.rating_changes] == [20, -20]
    assert matches.match_view(db, "m-played", None).result == played.result is not None
    assert lobby_of(db, "void").state == "void"
    # Its abort came too late, and the release showed it all the same.
    assert (running.state, running.abort) == ("assigned", None)
    assert (aborted.state, aborted.abort.reason) == ("aborted", "aborted_p2 crashed")


def test_tickets_players_and_actions_are_kept(db):
    returned = tickets.ticket_view(db, "aborted-1", None)
    assert [each.status for each in returned.history] == ["queued", "matched", "queued", "expired"]
    assert [each.region for each in players.player_view(db, "aborted_p1").tickets] == ["eu", "eu"]
    assert players.player_view(db, "loner").tickets[0].code == "missed_sweep"
    assert players.player_view(db, "played_p2").ranks == {"duel": 2}
    [action] = actions.latest(db, 5, None).actions
    assert (action.key, action.target, action.outcome) == ("desk", "queue duel", "done")
    assert db.column("SELECT topic FROM offsets") == ["evenmatch.statuses"]


def test_what_an_erasure_left_behind_goes_and_later_erasures_reach_old_rows(db, url):
    assert b"declined_p1" in RELEASED and "declined_p1" not in dump(url)
    assert dump(url).count(digest("declined_p1")) == 1
    fill(db, [Entry(Erase(name), 0, START + 2000) for name in ("aborted_p2", "played_p1")])
    assert "aborted_p2" not in dump(url) and "played_p1" not in dump(url)
    assert lobby_of(db, "aborted").abort.reason == "(erased) crashed"


def test_the_releases_filler_cannot_go_on_filling(db):
    with pytest.raises(DatabaseError), db.transaction(writes=True):
        db.run("UPDATE progress SET batch = batch + 1")
