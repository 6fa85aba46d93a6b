"""Tickets that search several queues, in the tables and through real services."""

import asyncio
import random
import time
from collections import Counter

import pytest

from evenmatch import AsyncClient, Client, Matcher, Settings, result_of
from evenmatch.gateway.filler.batch import Entry
from evenmatch.gateway.questions import players, queues, tickets, what_if
from evenmatch.schemas.records import Abort, Cancel, Erase, Leave, Rating, Ready, Status, Ticket
from tests.gateway.harness import RANKED, dump
from tests.gateway.tables import START, fill, fill_in_any_order

SETTINGS = Settings.from_toml("""
[queues.duel]
teams = 2
team_size = 1
ladder = "duel"
bracket = 20
patience_sec = 40
[queues.trio]
team_size = 3
ladder = "team"
bracket = 10
ready_check_sec = 5
cooldown_sec = [600, 3600]
patience_sec = 40
[queues.raid]
team_size = 40
patience_sec = 15
[queues.apart]
team_size = 2
""")
NAMES = ("duel", "trio", "raid")


def entries_of(events, now):
    made = *events.statuses, *events.lobbies, *events.outcomes
    return [Entry(each, 0, now) for each in made]


def evening(rng):
    """A real matcher's, with ready checks, cancels and aborts. Returns it, and each partition."""
    matcher, partitions = Matcher(SETTINGS), {"tickets": [], "lobbies": []}

    def take(events, now):
        partitions["lobbies"] += [Entry(each, 0, now) for each in events.lobbies]
        for status in events.statuses:
            entries = partitions.setdefault(f"statuses {sum(status.players[0].encode()) % 3}", [])
            entries.append(Entry(status, len(entries), now))
        for status in events.statuses:
            for player in status.players if status.status == "proposed" else ():
                take(matcher.apply(Ready(status.ticket_id, player, rng.random() < 0.9), now), now)
        for lobby in events.lobbies if rng.random() < 0.2 else ():
            take(matcher.apply(Abort(lobby.lobby_id), now), now)

    for number in range(120):
        now, party = START + number, tuple(f"p{number}{n}" for n in range(rng.choice([1, 1, 2])))
        own = {"ratings": dict.fromkeys(party, rng.gauss(1500, 150))}
        own["patience_sec"] = rng.choice([None, None, 4.0])  # for all its queues at once
        sent = Ticket(
            f"t{number}", party, queues=tuple(rng.sample(NAMES, rng.randint(1, 3))), **own
        )
        partitions["tickets"].append(Entry(sent, number, now))
        take(matcher.add_many([sent], now), now)
        take(matcher.apply(Cancel(f"t{rng.randrange(number + 1)}"), now), now)
        take(matcher.sweep(now), now)
    return matcher, partitions.values()


def every_page(ask):
    pages = [ask(None)]
    while pages[-1].next:
        pages.append(ask(pages[-1].next))
    return [each for page in pages for each in page.tickets]


@pytest.mark.parametrize("seed", range(3))
def test_each_queues_figures_agree_with_the_matcher(db, seed):
    matcher, partitions = evening(rng := random.Random(seed))
    fill_in_any_order(db, partitions, rng, SETTINGS)
    told = [it.record for each in partitions for it in each if isinstance(it.record, Status)]
    seated = Counter(each.queue for each in told if each.status == "matched")
    now, summaries = START + 120, []
    for queue in NAMES:
        name = "default", queue
        view = queues.queue_view(db, SETTINGS, now, name, "15m")
        summaries.append(summary := view.summary)
        searching = {
            each.ticket.ticket_id
            for each in matcher.waiting()
            if any(it.queue == queue and not it.code for it in each.searches)
        }
        waiting = every_page(lambda at, n=name: queues.waiting_tickets(db, n, now, {}, 3, at))
        assert sorted(each.ticket_id for each in waiting) == sorted(searching)
        assert [each.since for each in waiting] == sorted(each.since for each in waiting)
        assert summary.waiting == sum(it.waiting for it in view.groups["rating"]) == len(searching)
        spans = queues._spans(db, name, now, 900, 10, queues.Totals).values()
        assert sum(span.growth for span in spans) == summary.waiting
        assert summary.matched == sum(it.matched for it in view.groups["rating"]) == seated[queue]
        for code, count in view.expiries.items():
            expired = every_page(
                lambda at, n=name, c=code: queues.expired_tickets(db, n, now, "15m", c, 3, at)
            )
            assert [each.code for each in expired] == [code] * count
    assert sum(each.waiting - each.waiting_guests for each in summaries) == len(matcher)
    assert sum(each.expired - each.expired_guests for each in summaries) == sum(
        each.status == "expired" for each in told
    )
    for figure in ("waiting_guests", "expired_guests", "matched_elsewhere"):
        assert any(getattr(each, figure) for each in summaries), figure


def test_a_ticket_has_each_ladders_rating_and_an_erasure_takes_them_all(db, url):
    ratings = [Rating("ann", 1234.5, "duel"), Rating("ann", 2345.5, "team")]
    sent = Ticket("t", ("ann",), queues=("duel", "trio"), role_ratings={"ann": {"tank": 3456.5}})
    queued = entries_of(Matcher(SETTINGS).add_many([sent], START), START)
    fill(db, [Entry(each, 0, START) for each in (*ratings, sent)], queued, settings=SETTINGS)
    for queue, band, rating in (("duel", "1200-1399", 1234.5), ("trio", "2200-2399", 2345.5)):
        found = queues.waiting_tickets(db, ("default", queue), START, {"rating": band}, 5, None)
        assert [(it.rating, it.queues) for it in found.tickets] == [(rating, ["duel", "trio"])]
    fill(db, [Entry(Erase("ann"), 0, START + 1)])
    assert not [trace for trace in ("ann", "1234.5", "2345.5", "3456.5") if trace in dump(url)]


def test_a_ticket_in_a_ready_check_is_under_that_lobbys_queue(db):
    matcher = Matcher(SETTINGS)
    sent = [Ticket(name, (name,), queues=("gone", "raid", "trio")) for name in ("ann", "bo", "cy")]
    calls = matcher.add_many(sent, START), matcher.sweep(START), matcher.sweep(START + 10)
    told = [entry for events in calls for entry in entries_of(events, START)]
    fill(db, [Entry(each, 0, START) for each in sent], told, settings=SETTINGS)
    assert db.one("SELECT status, queue FROM tickets WHERE ticket_id = 'ann'") == (
        "proposed",
        "trio",
    )


def test_an_explanation_and_a_preview_take_the_queues_together(db, url):
    sent = [
        Ticket("both", ("ann",), queues=("duel", "trio")),
        Ticket("far", ("bo",), queue="duel", ratings={"bo": 2500.0}),
        Ticket("near", ("cy",), queue="trio"),
        Ticket("guest", ("dee",), queues=("raid", "trio")),
        Ticket("unlinked", ("eve",), queue="apart"),
    ]
    queued = entries_of(Matcher(SETTINGS).add_many(sent, now := time.time()), now)
    fill(db, [Entry(each, 0, now) for each in sent], queued, settings=SETTINGS)
    found = what_if.explanation(url, SETTINGS, tickets.ticket_view(db, "both", None))
    assert [(it.queue, it.others, it.candidates) for it in found.queues] == [
        ("duel", 1, 0),
        ("trio", 2, 2),
    ]
    previews = {name: what_if.preview(url, SETTINGS, SETTINGS, name) for name in ("duel", "trio")}
    assert (previews["duel"].other_queues, previews["duel"].tickets) == (["raid", "trio"], 4)
    assert [each.after.figures["lobbies"] for each in previews.values()] == [0, 1]


def test_a_queue_whose_patience_has_run_out_is_out_of_the_explanation(db, url):
    matcher, start = Matcher(SETTINGS), time.time() - 20
    sent = [Ticket(name, (name,), queues=("raid", "trio")) for name in ("ann", "bo")]
    made = matcher.add_many(sent, start), matcher.sweep(start), matcher.sweep(start + 19)
    batches = [Entry(each, 0, start) for each in sent], *(entries_of(it, start) for it in made)
    fill(db, *batches, settings=SETTINGS)
    found = what_if.explanation(url, SETTINGS, tickets.ticket_view(db, "ann", None))
    assert [(it.state, it.others) for it in found.queues] == [("left_out", 0), ("waiting", 1)]


def test_a_players_cooldown_shows_before_they_queue_again_and_goes_with_an_abort(db):
    matcher, now = Matcher(SETTINGS), time.time()

    def apply(*records):
        nonlocal now
        now += 1
        made = [*(matcher.apply(each, now) for each in records), matcher.sweep(now)]
        fill(db, *(entries_of(each, now) for each in made), settings=SETTINGS)
        return [lobby for each in made for lobby in each.lobbies]

    def cooldowns():
        views = (players.player_view(db, name) for name in ("ann", "bo", "cy"))
        return {it.player: round(it.cools_until - now, -2) for it in views if it.cools_until}

    apply(Ticket("pair", ("ann", "bo"), queue="trio"), Ticket("cy", ("cy",), queue="trio"))
    apply(Ready("pair", "bo", False))
    assert cooldowns() == {"bo": 600}
    apply(Ticket("ann", ("ann",), queue="trio"), Ticket("dee", ("dee",), queue="trio"))
    [lobby] = apply(*(Ready(name, name, True) for name in ("ann", "cy", "dee")))
    apply(Leave(lobby.lobby_id, ("cy",), refill=False))
    assert cooldowns() == {"bo": 600, "cy": 600}
    apply(Abort(lobby.lobby_id))
    assert cooldowns() == {"bo": 600}


def test_the_gateway_and_both_clients_send_queues_own_ratings_and_a_head_start(
    new_site, new_database
):
    def hero(name, *queues):
        own = {"role_ratings": {name: {"tank": 1700, "healer": 1300}}, "priority_sec": 30}
        return {"ticket_id": name, "players": [name], "queues": queues or ("raid", "heroes")} | own

    async def play(settings, client):
        async with AsyncClient(settings) as other:
            third = await other.submit(hero("third"))
            lobby = client.submit(hero("fourth")).lobby(timeout=90)
            assert await third.lobby(timeout=90) == lobby
            result = await other.report_result(result_of(lobby, [{"rank": 1}, {"rank": 2}]))
            assert (await result.outcome(timeout=90)).done
            return lobby

    with new_site(RANKED) as site, Client(site.settings) as client:
        api = site.run("matcher", "ratings", "gateway", database=new_database()).ready().api
        assert "riad" in api.ask("POST", "/v1/tickets", hero("lost", "riad", "x")).body["error"]
        api.post("/v1/tickets", hero("first", "raid", "heroes", "retired"))
        api.post("/v1/tickets", hero("second"))
        api.until("/v1/queues/heroes", lambda it: it["summary"]["waiting_guests"] == 2)
        lobby = asyncio.run(play(site.settings, client))
        given = {player: role for team in lobby.teams for player, role in team.roles.items()}
        counted = {player: it.ratings[player] for it in lobby.details for player in it.players}
        assert counted == {it: {"tank": 1700, "healer": 1300}[role] for it, role in given.items()}

        seen = api.reaches("first", "matched")
        assert (seen["queue"], seen["ticket"]["priority_sec"]) == ("heroes", 30)
        assert [each["code"] for each in seen["searches"]] == [None, None, "unknown_queue"]
        raid = api.until("/v1/queues/raid", lambda it: it["summary"]["matched_elsewhere"] == 4)
        assert (raid["summary"]["waiting"], raid["summary"]["matched"]) == (0, 0)
        rating = api.until("/v1/players/first", lambda it: it["ratings"])["ratings"]["ranked"]
        assert given["first"] in rating["by_role"] and "arena" in rating["by_mode"]
