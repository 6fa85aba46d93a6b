"""The tables and the questions, given records directly."""

import random
import time
from contextlib import closing
from math import nan
from pathlib import Path

import pytest
from msgspec.structs import replace

from evenmatch import Matcher, Settings
from evenmatch.gateway.database import migrations
from evenmatch.gateway.database.connection import connect
from evenmatch.gateway.filler.batch import Entry
from evenmatch.gateway.filler.erasure import digest
from evenmatch.gateway.filler.retention import DAY_SEC, prune
from evenmatch.gateway.filler.skills import Forgotten
from evenmatch.gateway.questions import boards, lobbies, outcomes, players, queues, tickets, what_if
from evenmatch.schemas.errors import EvenmatchError, StateError
from evenmatch.schemas.gateway_settings import GatewaySettings
from evenmatch.schemas.records import Abort, Assignment, Erase, Form, Outcome, Rating, Ticket
from tests.gateway.harness import dump
from tests.gateway.tables import SETTINGS, START, fill, fill_in_any_order


def evening(count):
    """Each topic's entries, from a real matcher. Odd tickets are matched after 3 s."""
    matcher, topics = Matcher(SETTINGS), {"tickets": [], "statuses": [], "lobbies": []}
    for number in range(count):
        name, now = f"player{number}x", START + 3 * number
        own = {"ratings": {name: 1500.0}, "pings": {"eu": 20.0}, "properties": {"mail": f"{name}@"}}
        ticket = Ticket(f"t{number}", (name,), queue="duel", **own)
        added, swept = matcher.add_many([ticket], now), matcher.sweep(now)
        made = [ticket], added.statuses + swept.statuses, swept.lobbies
        for entries, records in zip(topics.values(), made):
            for record in records:
                entries.append(Entry(record, len(entries), now))
    return topics


@pytest.mark.parametrize("seed", range(4))
def test_topics_may_be_read_in_any_order(db, url, seed):
    rng, topics = random.Random(seed), evening(21)
    topics["erasures"] = [Entry(Erase("player4x", START + 100), 0, START + 100)]
    fill_in_any_order(db, topics.values(), rng)

    view = queues.queue_view(db, SETTINGS, START + 100, ("default", "duel"), "15m")
    assert (view.summary.matched, view.summary.lobbies, view.summary.waiting) == (20, 10, 1)
    assert view.summary.wait_p90_sec == pytest.approx(3, rel=0.05)
    assert [(each.label, each.matched, each.waiting) for each in view.groups["region"]] == [
        ("eu", 20, 1)
    ]
    assert (view.series[0].waiting, view.series[-1].waiting) == (0, 1)
    assert tickets.ticket_view(db, "t5", None).lobby.tickets == ["t4", "t5"]
    assert "player5x" in dump(url) and "player4x" not in dump(url)


def test_one_large_batch_stores_what_many_small_ones_do(db, new_database):
    names = [f"nul\0 é😀\\{number}" for number in range(80)]
    entries = [entry for topic in evening(120).values() for entry in topic]
    for number, name in enumerate(names * 2):
        records = Rating(name, 1000 + number), Form(name, START, hot=1, state="hot")
        entries += [Entry(record, number, START) for record in records]
    fill(db, entries[:-100], entries[-100:])
    with closing(connect(new_database(), may_create=True)) as other:
        migrations.migrate(other)
        fill(other, *(entries[start : start + 9] for start in range(0, len(entries), 9)))
        for question in (
            lambda db: [tickets.ticket_view(db, f"t{number}", None) for number in range(120)],
            lambda db: [players.player_view(db, name) for name in (*names, "player7x")],
            lambda db: players.history(db, names[0], None, 5, None).changes,
        ):
            assert question(db) == question(other) and all(question(db))


def test_erased_names_leave_sqlites_files_even_where_pages_were_split(tmp_path):
    rng = random.Random(1)
    names = [f"{rng.getrandbits(48):012x}é" for _ in range(3000)]

    def stored():
        content = b"".join(map(Path.read_bytes, tmp_path.iterdir()))
        return {name for name in names[:1001] if name.encode() in content}

    with closing(connect(str(tmp_path / "gateway.db"), may_create=True)) as db:
        migrations.migrate(db)
        ratings = [Rating(name, rng.gauss(1500, 200)) for name in names for _ in range(3)]
        rng.shuffle(ratings)
        fill(db, *([Entry(it, 0, START) for it in ratings[n::90]] for n in range(90)))
        fill(db, [Entry(Erase(name), 0, START + 1) for name in names[:1000]])
        list(db.purge(["a name that is not there"]))
        assert len(stored()) > 1, "deleting alone leaves some, which is what this test is for"
        list(db.purge(names[:1000]))
        assert stored() == {names[1000]}


def test_a_name_in_free_text_goes_whichever_is_read_first(new_database):
    abort = Outcome("abort", "l", START, True, "l", note="玩家ann lee掉线, as ann leeds planned")
    entries = [[Entry(abort, 0, START)], [Entry(Erase("ann lee"), 0, START + 1)]]
    for batches in (entries, entries[::-1]):
        with closing(connect(new_database(), may_create=True)) as db:
            migrations.migrate(db)
            fill(db, *batches)
            [stored] = outcomes.of_command(db, "abort", "l", 0.0)
            notes = {stored.note, db.value("SELECT words FROM remarks")}
            assert notes == {"玩家(erased)掉线, as ann leeds planned"}


@pytest.mark.parametrize("seed", range(8))
def test_one_id_never_skips_a_status_whatever_order_its_partitions_are_read_in(db, seed):
    matcher, rng = Matcher(SETTINGS), random.Random(seed)
    sent = [Ticket(name, (name,), queue="duel", pings={"eu": 9.0}) for name in ("ann", "bo")]
    told = matcher.add_many(sent, START).statuses
    for turn, left_out in enumerate([(), (), ("ann",)], 1):
        swept = matcher.sweep(START + 40 * turn)
        abort = Abort(swept.lobbies[0].lobby_id, except_=left_out)
        told += swept.statuses + matcher.apply(abort, START + 40 * turn).statuses
    hers = [each for each in told if each.players == ("ann",)]
    partitions = {"tickets": [Entry(sent[0], 0, START)]}
    for status in hers:
        entries = partitions.setdefault(status.ticket_id, [])
        entries.append(Entry(status, len(entries), status.at))
    while unread := [entries for entries in partitions.values() if entries]:
        fill(db, [rng.choice(unread).pop(0)])
        if trail := tickets.trail(db, "ann", None):
            assert [each.status for each in trail.events] == hers[: len(trail.events)]
    assert (len(trail.events), hers[-1].status) == (len(hers), "cancelled")
    assert [each.id for each in trail.events] == sorted({each.id for each in trail.events})
    assert {row.region for row in trail.rows} == {"eu"}


def test_an_id_that_is_used_again_much_later_shows_nothing_of_its_last_game(db):
    matcher, lobby_ids, told = Matcher(SETTINGS), [], []
    for now in (START, START + 2 * SETTINGS.limits.ticket_memory_sec):
        matcher.sweep(now)
        sent = [Ticket(name, (name,), queue="duel") for name in ("ann", "bo")]
        fill(db, [Entry(each, 0, now) for each in sent])
        assert tickets.ticket_view(db, "ann", None).status == "accepted"
        added, swept = matcher.add_many(sent, now), matcher.sweep(now)
        lobby_ids.append(swept.lobbies[0].lobby_id)
        made = [*added.statuses, *swept.statuses, *swept.lobbies]
        if told:
            made += matcher.apply(Abort(lobby_ids[-1]), now).statuses
        fill(db, [Entry(each, offset, now) for offset, each in enumerate(made, len(told))])
        told += made
    assert [lobbies.lobby_view(db, each).state for each in lobby_ids] == ["formed", "aborted"]
    history = tickets.ticket_view(db, "ann", None).history
    assert [each.status for each in history] == ["queued", "matched", "queued"]


def test_a_long_wait_keeps_its_obstacle_after_the_game(db):
    matcher = Matcher(SETTINGS)
    told = matcher.add_many([Ticket("long", ("ann",), queue="picky")], START).statuses
    for second in range(0, 300, 10):
        told += matcher.sweep(START + second).statuses
    told += matcher.add_many([Ticket("late", ("bo",), queue="picky")], START + 300).statuses
    swept = matcher.sweep(START + 300)
    assignment = Assignment(swept.lobbies[0].lobby_id, "game.example:1")
    told += swept.statuses + matcher.apply(assignment, START + 301).statuses
    fill(db, [Entry(status, offset, status.at) for offset, status in enumerate(told)])
    view, [wait] = tickets.ticket_view(db, "long", None), players.waits(db, "ann", 5, None).tickets
    assert (view.status, view.held_by) == ("assigned", "no_other_tickets")
    assert (wait.waited_sec, wait.held_by, wait.held_until) == (300, view.held_by, view.held_until)
    assert START + 200 < view.held_until <= START + 300


def test_an_explanation_seats_the_unrated_at_their_ladders_start(db, url):
    low_start = '[queues.q]\nteams = 2\nteam_size = 1\nbracket = 50\nladder = "l"\n'
    settings, now = Settings.from_toml(f"{low_start}[ladders.l]\nstart_rating = 1000"), time.time()
    sent = [
        Ticket("new", ("ann",), queue="q"),
        Ticket("rated", ("bo",), queue="q", ratings={"bo": 1500.0}),
    ]
    records = [*sent, *Matcher(settings).add_many(sent, now).statuses]
    fill(db, [Entry(record, offset, now) for offset, record in enumerate(records)])
    found = what_if.explanation(url, settings, tickets.ticket_view(db, "new", None))
    assert [(each.rule, each.rules_out) for each in found.rules] == [("bracket", 1)]
    assert what_if.preview(url, settings, settings, "q").before.figures["lobbies"] == 0


def test_a_ticket_that_takes_over_an_aborted_ones_wait_shows_it(db):
    def duelist(ticket_id, player):
        return Ticket(ticket_id, (player,), queue="duel")

    matcher = Matcher(SETTINGS)
    steps = [matcher.add_many([duelist("old", "ann")], START)]
    steps += matcher.add_many([duelist("other", "bo")], START + 30), matcher.sweep(START + 30)
    [lobby] = steps[-1].lobbies
    steps.append(matcher.add_many([duelist("new", "ann")], START + 40))
    steps.append(matcher.apply(Abort(lobby.lobby_id, except_=("bo",)), START + 41))
    statuses = [status for events in steps for status in events.statuses]
    fill(db, [Entry(status, offset, status.at) for offset, status in enumerate(statuses)])
    old = tickets.ticket_view(db, "old", None)
    assert old.replaced_by == "new"
    assert [each.status for each in old.history] == ["queued", "matched", "queued"]
    assert tickets.ticket_view(db, "new", None).since == START


def test_a_rating_whose_change_is_no_number_does_not_stop_the_filling(db):
    fill(db, [Entry(Rating("ann", 1500.0, change=nan), 0, START)])
    fill(db, [Entry(Rating("ann", 1510.0, change=10.0), 1, START)])
    changes = players.history(db, "ann", None, 5, None).changes
    assert [(each.rating, each.change) for each in changes] == [(1510, 10), (1500, 0)]


def test_an_erased_players_digest_leads_to_nothing(db, url):
    fill(db, *evening(9).values(), [Entry(Erase("player4x", START + 99), 0, START + 99)])
    assert players.player_view(db, digest("player4x")) is None
    assert dump(url).count(digest("player4x")) == len(db.all("SELECT * FROM erased")) == 1


def test_ranks_and_pages_agree_with_sorting(db):
    rng, ratings = random.Random(1), {}
    for batch in range(6):
        entries = []
        for number in range(60):
            name, value = (
                f"p{rng.randrange(90)}",
                rng.choice([-3.5, 1500.0, 1500.25, rng.gauss(1500, 3)]),
            )
            record = Rating(name, value, provisional=rng.random() < 0.1)
            if rng.random() < 0.1:
                record = Forgotten(name, "default")
            ratings[name] = value if isinstance(record, Rating) and not record.provisional else None
            entries.append(Entry(record, 60 * batch + number, START))
        fill(db, entries)
    ranked = {name: value for name, value in ratings.items() if value is not None}
    ranks = {name: 1 + sum(each > own for each in ranked.values()) for name, own in ranked.items()}

    listed, after = [], None
    while not listed or after:
        page = boards.leaderboard(db, "default", 7, after)
        listed, after = listed + [(each.rank, each.player) for each in page.entries], page.next
    assert listed == sorted((rank, name) for name, rank in ranks.items())
    assert page.players == len(ranks)
    assert {name: players.player_view(db, name).ranks["default"] for name in ranks} == ranks


def test_a_history_is_paged_through_changes_of_one_moment(db):
    fill(db, [Entry(Rating("ann", 1500.0 + n), n, START + n // 4) for n in range(10)])
    first = players.history(db, "ann", "default", 5, None)
    second = players.history(db, "ann", None, 5, first.next)
    assert [each.rating - 1500 for each in first.changes + second.changes] == [*range(9, -1, -1)]
    assert second.next is None


def test_retention_by_count_and_by_age_keeps_ratings_and_what_waits(db, url):
    fill(db, *evening(21).values(), [Entry(Rating("kept", 1500.0), 0, START)])
    few = replace(SETTINGS, gateway=GatewaySettings(retention_tickets=5))
    with db.transaction(writes=True):
        prune(db, few, START + 100)
    assert db.column("SELECT ticket_id FROM tickets ORDER BY id") == [
        f"t{n}" for n in range(16, 21)
    ]
    with db.transaction(writes=True):
        prune(db, replace(SETTINGS, gateway=GatewaySettings(retention_days=0.01)), START + 3600)
    assert db.column("SELECT ticket_id FROM tickets") == ["t20"]
    with db.transaction(writes=True):
        prune(db, SETTINGS, START + 400 * DAY_SEC)
    assert "player" not in dump(url).replace('"player":"kept"', "") and "duel" not in dump(url)
    assert players.player_view(db, "kept").ranks == {"default": 1}


def test_a_migration_applies_once_and_wholly_or_not_at_all(db, monkeypatch):
    released = migrations.scripts()
    added = "CREATE TABLE notes (note {text});\n"
    monkeypatch.setattr(migrations, "scripts", lambda: [*released, added + "nonsense;\n"])
    with pytest.raises(EvenmatchError):
        migrations.migrate(db)
    monkeypatch.setattr(migrations, "scripts", lambda: [*released, added])
    migrations.migrate(db)
    migrations.migrate(db)
    assert db.all("SELECT * FROM notes") == []
    monkeypatch.undo()
    with pytest.raises(StateError, match="later release"):
        migrations.migrate(db)


def test_a_database_of_other_topics_is_refused(db):
    for _ in range(2):
        migrations.claim(db, "evenmatch.statuses", "first")
    with pytest.raises(StateError, match="empty database"):
        migrations.claim(db, "evenmatch.statuses", "second")


@pytest.mark.parametrize(
    "bad", ["mysql://me:hunter2@host/db", "postgresql://me:hunter2@[host", ":memory:"]
)
def test_a_bad_url_is_refused_without_its_password(bad):
    with pytest.raises(EvenmatchError, match="database") as refusal:
        connect(bad)
    assert "hunter2" not in str(refusal.value)
