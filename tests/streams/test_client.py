"""The clients against the real services."""

import asyncio
import time

import pytest

from evenmatch import AsyncClient, Client, TicketEndedError
from evenmatch.schemas.errors import EvenmatchError, RecordError
from evenmatch.schemas.records import Backfill, Result, ResultTeam, Ticket
from tests.faults.rig import DUEL, Rig, wait_for

WAIT_SEC = 60
QUEUES = """
[queues.checked]
teams = 2
team_size = 1
ready_check_sec = 60
[queues.pairs]
teams = 2
team_size = 2
"""


@pytest.fixture
def rig(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path, QUEUES) as rig:
        yield rig


@pytest.fixture
def client(rig):
    with Client(rig.settings) as client:
        yield client


def duelist(name, **fields):
    return {"players": [name], "ranges": DUEL, **fields}


def test_from_ticket_to_server_to_backfill(rig, client):
    rig.start("matcher")
    tickets = client.submit_many({"players": [name], "queue": "pairs"} for name in "abcd")
    [lobby, *others] = [ticket.lobby(WAIT_SEC) for ticket in tickets]
    assert others == [lobby] * 3
    client.assign(lobby, "10.0.0.1:7777")
    assert tickets[0].connection(WAIT_SEC) == "10.0.0.1:7777"

    for leaver, joiner in ("a", "e"), ("e", "f"):
        request = client.request_backfill(lobby, left=[leaver])
        joining = client.submit(Ticket(joiner, (joiner,), queue="pairs"))
        fill = request.lobby(WAIT_SEC)
        assert isinstance(fill, Backfill) and fill == joining.lobby(WAIT_SEC)
        assert (fill.lobby_id, fill.tickets) == (lobby.lobby_id, [joiner])
        assert {p for team in fill.teams for p in team.players} == {joiner, *"bcd"}
        lobby = fill


def test_a_malformed_output_is_an_error_of_that_record_alone(rig, client, caplog):
    ticket = client.submit(duelist("a"))
    rig.send("lobbies", {"type": "lobby", "pool": [], "tickets": [ticket.ticket.ticket_id]})
    wait_for(lambda: "invalid lobby" in caplog.text, "the record to be skipped")
    rig.start("matcher")
    assert client.submit(duelist("b")).lobby(WAIT_SEC) == ticket.lobby(WAIT_SEC)


def test_ready_checks_and_endings_without_a_lobby(rig, client):
    rig.start("matcher")
    ann, bob = client.submit_many({"players": [n], "queue": "checked"} for n in ("ann", "bob"))
    proposal = next(s for s in bob.statuses(WAIT_SEC) if s.status == "proposed")
    client.answer(proposal, "bob")
    seen = []
    for status in ann.statuses(WAIT_SEC):
        seen.append(status.status)
        if status.status == "proposed":
            ann.answer()
    assert seen == ["queued", "proposed", "matched"]
    assert bob.lobby(WAIT_SEC).lobby_id == proposal.lobby_id

    alone = client.submit(duelist("cho", pool="far"))
    next(alone.statuses(WAIT_SEC))
    with pytest.raises(TimeoutError, match="still queued"):
        alone.lobby(0.05)
    alone.cancel()
    with pytest.raises(TicketEndedError, match="cancelled"):
        alone.lobby(WAIT_SEC)
    with pytest.raises(TicketEndedError, match="rejected.*nowhere") as ended:
        client.submit(duelist("dev", queue="nowhere")).connection(WAIT_SEC)
    assert ended.value.status.players == ("dev",)


def test_results_and_imports_come_back_as_ratings(rig, client):
    rig.start("ratings")
    with client.ratings() as ratings:
        client.import_ratings([{"player": "ann", "rating": 1800}])
        assert ratings.get(WAIT_SEC).rating == 1800
        between = time.time() + 0.002
        time.sleep(0.01)
        client.report_result(Result("m", (ResultTeam(("ann",), 1), ResultTeam(("bob",), 2))))
        changes = [ratings.get(WAIT_SEC), ratings.get(WAIT_SEC)]
    assert {each.player: each.change > 0 for each in changes} == {"ann": True, "bob": False}
    assert list(ratings) == []
    for since, count in (0, 3), (between, 2), (time.time() + 60, 0), (None, 0):
        with client.ratings(since) as again:
            assert all(again.get(WAIT_SEC) for _ in range(count)) and again.get(0.2) is None


def test_samples_are_packed_by_player(rig, client):
    client.report_samples({"player": player, "at": at} for at in range(3) for player in "ab")
    records = rig.read("telemetry")
    assert sorted((each["player"], len(each["samples"])) for each in records) == [
        ("a", 3),
        ("b", 3),
    ]


def test_mistakes_raise_and_send_nothing(rig, client):
    with pytest.raises(RecordError, match="querys"):
        client.submit_many([duelist("ann"), duelist("bob", querys=[])])
    with pytest.raises(RecordError, match="players"):
        client.submit(Ticket("t", ()))
    with pytest.raises(RecordError, match="expected a result, not a ticket"):
        client.report_result(Ticket("t", ("ann",)))
    with pytest.raises(RecordError, match="a sample must be a dict or a record, not str"):
        client.report_samples({"player": "ann", "at": 1})
    with pytest.raises(RecordError, match="Kafka refused"):
        client.submit(duelist("ann", properties={"text": "x" * 2_000_000}))
    assert rig.read("tickets") == []


def test_closing_wakes_those_who_wait(client):
    ticket = client.submit(duelist("ann"))
    with pytest.raises(TimeoutError, match="is `evenmatch run` running"):
        ticket.lobby(0)
    client.close()
    for attempt in ticket.lobby, ticket.cancel, client.ratings, lambda: client.submit(duelist("b")):
        with pytest.raises(EvenmatchError, match="closed"):
            attempt()


def test_many_tickets_in_flight_on_asyncio(rig):
    rig.start("matcher").wait_for_log("ready")

    async def play(client, number):
        ticket = await client.submit(duelist(f"p{number}", pool=f"pool{number % 5}"))
        lobby = await ticket.lobby(WAIT_SEC)
        assert ticket.ticket.ticket_id in lobby.tickets
        return lobby.lobby_id

    async def main():
        async with AsyncClient(rig.settings) as client, await client.lobbies() as lobbies:
            ids = set(await asyncio.gather(*(play(client, number) for number in range(2000))))
            assert len(ids) == 1000
            async for lobby in lobbies:
                ids.remove(lobby.lobby_id)
                if not ids:
                    break
            alone = await client.submit(duelist("ann"))
            with pytest.raises(TimeoutError):
                await alone.lobby(0.05)
            await alone.cancel()
            return [status.status async for status in alone.statuses(WAIT_SEC)]

    assert asyncio.run(main())[-1] == "cancelled"


def test_both_clients_have_the_same_methods():
    from evenmatch.streams import client as module

    def methods(kind):
        found = {n: m for n, m in vars(kind).items() if not n.startswith("_")}
        found = {n: getattr(m, "fget", m) for n, m in found.items()}
        return {n: m.__code__.co_varnames[: m.__code__.co_argcount] for n, m in found.items()}

    for name in "Client", "CommandHandle", "TicketHandle", "Subscription":
        assert methods(getattr(module, name)) == methods(getattr(module, "Async" + name))
