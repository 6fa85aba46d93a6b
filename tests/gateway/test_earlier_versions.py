"""A database that an earlier gateway filled opens whole.

version_1.db.gz was written by the matcher and filler of the release 3908e43, with a pool for each
story. version_2.db.gz was written by those of 07e8279: ann plays bo in `us` and then cy in `eu`,
and cy's next lobby, in `asia`, is aborted.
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
from evenmatch.gateway.questions import actions, boards, lobbies, matches, players, tickets
from evenmatch.schemas.records import Erase
from tests.gateway.harness import dump
from tests.gateway.tables import START, fill


def stored_by(version):
    return gzip.decompress(Path(__file__).with_name(f"version_{version}.db.gz").read_bytes())


@pytest.fixture
def version():
    return 1


@pytest.fixture
def url(version, new_database, tmp_path, monkeypatch):
    """The file itself, or on PostgreSQL its rows in the tables of that version."""
    url = new_database()
    is_sqlite = url.startswith("sqlite:///")
    file = Path(url.removeprefix("sqlite:///")) if is_sqlite else tmp_path / "released.db"
    file.write_bytes(stored_by(version))
    if not is_sqlite:
        first = migrations.scripts()[:version]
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
    assert b"declined_p1" in stored_by(1) and "declined_p1" not in dump(url)
    assert dump(url).count(digest("declined_p1")) == 1
    fill(db, [Entry(Erase(name), 0, START + 2000) for name in ("aborted_p2", "played_p1")])
    assert "aborted_p2" not in dump(url) and "played_p1" not in dump(url)
    assert lobby_of(db, "aborted").abort.reason == "(erased) crashed"


def test_players_are_on_the_board_of_the_region_where_they_played(db):
    board = boards.leaderboard(db, "duel", 5, region="eu")
    assert [each.player for each in board.entries] == ["played_p1", "played_p2"]


@pytest.mark.parametrize("version", [2])
def test_version_2_keeps_its_board_and_gains_regions(db):
    found = [(it.rank, it.player, it.region) for it in boards.leaderboard(db, "duel", 5).entries]
    assert found == [(1, "ann", "eu"), (2, "cy", "eu"), (3, "bo", "us")]
    assert boards.ladders(db, ()) == [boards.Ladder("duel", 3, {"eu": 2, "us": 1}, None)]
    assert matches.match_view(db, "m1", None).state == "played"
    returned = tickets.ticket_view(db, "t2-cy", None)
    assert [each.status for each in returned.history] == ["queued", "matched", "queued"]


@pytest.mark.parametrize(("version", "counter"), [(1, "batch"), (2, "batch_number")])
def test_an_earlier_filler_cannot_go_on_filling(db, counter):
    with pytest.raises(DatabaseError), db.transaction(writes=True):
        db.run(f"UPDATE progress SET {counter} = {counter} + 1")
