"""A lobby's life as a backend meets it through the clients, with the real services."""

import asyncio
import json
import urllib.error
import urllib.request

import pytest

from evenmatch import AsyncClient, Client, TicketEndedError
from evenmatch.streams.broker.runtime import free_ports
from tests.faults.rig import Rig, duelist, wait_for, win
from tests.streams.allocator.agones import Agones
from tests.streams.allocator.test_allocator import SECRET, SERVER, recording
from tests.streams.http_server import serving

WAIT_SEC = 60
PAIRS = "[queues.pairs]\nteams = 2\nteam_size = 2\n"


def player(name, **fields):
    return {"ticket_id": name, "players": [name], "queue": "pairs", "pool": "eu", **fields}


def seated(lobby):
    return sorted(name for team in lobby.teams for name in team.players)


def hook_at(url, keys=""):
    return f'[allocator]\nurl = "{url}"\nsecret = "{SECRET}"\n{keys}'


def test_leavers_are_replaced_on_the_terms_of_those_seated_until_the_game_ends(
    kafka_settings, tmp_path
):
    with Rig(kafka_settings.kafka, tmp_path, PAIRS) as rig, Client(rig.settings) as client:
        rig.start("matcher", "ratings")
        blocks = [{"at_sec": 0, "query": "-properties.player:troll"}]
        ann, *_ = client.submit_many([player("ann", queries=blocks), *map(player, "bcd")])
        lobby = ann.lobby(WAIT_SEC)
        assert client.assign(lobby, "192.0.2.1:7000").outcome(WAIT_SEC).state == "assigned"

        first, second = (client.request_backfill(lobby, left=[name]) for name in "bc")
        assert next(second.statuses(WAIT_SEC)).status == "queued"
        client.submit_many([player("troll"), player("e"), player("f")])
        assert seated(first.lobby(WAIT_SEC)) == seated(second.lobby(WAIT_SEC)) == ["ann", *"def"]
        with pytest.raises(TicketEndedError) as stranger:
            client.request_backfill(lobby, left=["zed"]).lobby(WAIT_SEC)
        assert stranger.value.status.code == "not_in_lobby"

        withdrawn = client.request_backfill(lobby, left=["e"])
        withdrawn.cancel()
        assert [each.status for each in withdrawn.statuses(WAIT_SEC)] == ["queued", "cancelled"]
        once, again = (client.leave(lobby, "f", leave_id="f-left") for _ in range(2))
        assert once.outcome(WAIT_SEC).players == ("f",) and again.outcome(WAIT_SEC).done

        result = client.report_result(win("m", "ann", "d", lobby_id=lobby.lobby_id))
        refused = client.abort(lobby).outcome(WAIT_SEC)
        assert (refused.done, refused.code) == (False, "finished")
        assert result.outcome(WAIT_SEC).done
        other = client.report_result(win("m", "d", "ann")).outcome(WAIT_SEC)
        assert other.code == "already_reported"
        assert client.refund({"refund_id": "r", "match_id": "m"}).outcome(WAIT_SEC).state == "void"
        assert client.start_season({"season": "two"}).outcome(WAIT_SEC).done

        view = json.loads(rig.command("top", "--once", "--json").stdout)
        assert {"of": "abort", "done": 0, "refused": {"finished": 1}} in view["commands"]
        assert "abort: 0 done; refused: 1 finished" in rig.command("top", "--once").stdout
        tailed = rig.command("tail", "outcomes", "--from-start", "--idle-exit", "0").stdout
        assert "already_reported" in [json.loads(line)["code"] for line in tailed.splitlines()]


def test_a_player_holds_one_id_through_aborts(kafka_settings, tmp_path):
    async def play(settings):
        async with AsyncClient(settings) as client:
            ann, b, c, d = await client.submit_many(map(player, ["ann", *"bcd"]))
            lobby = await ann.lobby(WAIT_SEC)
            await client.cancel("b")  # While the lobby awaits its server.
            aborted = await (await client.abort(lobby, except_="c")).outcome(WAIT_SEC)
            assert aborted.done and aborted.counts["returned"] == 2
            await client.cancel("d")
            used = await client.submit(player("ann", players=["impostor"]))
            for gone in b, c, d, used:
                with pytest.raises(TicketEndedError, match="cancelled|rejected"):
                    await gone.connection(WAIT_SEC)

            e, *_ = await client.submit_many(map(player, "efg"))
            lobby = await e.lobby(WAIT_SEC)
            await client.assign(lobby, "the second")
            assert await ann.connection(WAIT_SEC) == "the second"
            assert seated(await ann.lobby(WAIT_SEC)) == ["ann", *"efg"]

            request = await client.request_backfill(lobby, left=["e"])
            await client.submit(player("h"))
            assert seated(await request.lobby(WAIT_SEC)) == ["ann", *"fgh"]
            left = await (await client.leave(lobby, ["f"], refill=False)).outcome(WAIT_SEC)
            assert left.done and left.backfill_id is None
            assert (await (await client.finish(lobby)).outcome(WAIT_SEC)).state == "finished"

    with Rig(kafka_settings.kafka, tmp_path, PAIRS) as rig:
        rig.start("matcher")
        asyncio.run(play(rig.settings))


def test_a_cancel_with_no_pool_finds_a_ticket_whose_handle_is_gone(kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path, PAIRS) as rig, Client(rig.settings) as client:
        client.submit(player("ann"))
        client.cancel("ann")
        client.cancel("someone else's")
        pools = {r["ticket_id"]: r["pool"] for r in rig.read("tickets") if r["type"] == "cancel"}
    assert pools == {"ann": "eu", "someone else's": "default"}


def test_with_a_fleet_that_is_always_full_tickets_end_with_no_server(kafka_settings, tmp_path):
    with serving(recording((429, b""))) as url:
        toml = "[queues.default]\npatience_sec = 8\n" + hook_at(url, "attempts = 2")
        with Rig(kafka_settings.kafka, tmp_path, toml) as rig, Client(rig.settings) as client:
            rig.start("matcher", "allocator").wait_for_log("ready")
            for ticket in client.submit_many([duelist("ann"), duelist("bob")]):
                with pytest.raises(TicketEndedError) as ended:
                    ticket.connection(WAIT_SEC)
                assert (ended.value.status.status, ended.value.status.code) == (
                    "expired",
                    "no_server",
                )
            assert len(rig.entries("lobbies")) <= 4


@pytest.mark.parametrize("give_up_sec", [600, 0.001], ids=["briefly", "for long"])
def test_what_the_backend_settled_while_the_allocator_was_down_stands(
    kafka_settings, tmp_path, give_up_sec
):
    hook = recording(SERVER)
    with (
        serving(hook) as url,
        Rig(kafka_settings.kafka, tmp_path, hook_at(url, f"give_up_sec = {give_up_sec}")) as rig,
        Client(rig.settings) as client,
    ):
        rig.start("matcher")
        allocator = rig.start("allocator").wait_for_log("ready")
        wait_for(lambda: len(rig.entries("allocator-changelog")) >= 4, "its first commits")
        allocator.end()
        pools = "assigned", "finished", "waiting"
        tickets = client.submit_many(duelist(p + n, pool=p) for p in pools for n in "12")
        playing, over, waiting = (ticket.lobby(WAIT_SEC) for ticket in tickets[::2])
        for command in client.assign(playing, "the backend's"), client.finish(over):
            assert command.outcome(WAIT_SEC).done

        def answered():
            return [each["lobby_id"] for each in rig.read("tickets") if each.get("if_unassigned")]

        rig.start("allocator")
        wait_for(lambda: answered() and rig.lag(["allocator"]) == 0, "the allocator")
        assert playing.lobby_id not in answered() and over.lobby_id not in answered()
        assert answered()[0] == waiting.lobby_id and len(hook.calls) == (give_up_sec > 1)

        # As from an allocator that has not read of the assignment yet.
        late = {"lobby_id": playing.lobby_id, "pool": playing.pool, "if_unassigned": True}
        with client.outcomes() as outcomes:
            rig.send("tickets", late | {"type": "abort"})
            assert next(o for o in outcomes if o.lobby_id == playing.lobby_id).code == "assigned"
        assert tickets[0].connection(WAIT_SEC) == "the backend's"


def test_an_allocator_with_a_wrong_port_name_is_not_ready_and_says_why(kafka_settings, tmp_path):
    agones, [port] = Agones(ready=100, namespace="default"), free_ports(1)

    def readiness():
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/readyz") as page:
                return json.load(page)
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)

    with serving(agones) as url:
        toml = f'[allocator]\nkind = "agones"\nurl = "{url}"\nfleet = "arena"\nport_name = "game"'
        with Rig(kafka_settings.kafka, tmp_path, toml) as rig, Client(rig.settings) as client:
            rig.start("matcher")
            broken = rig.start("allocator", f"--http-port={port}").wait_for_log("ready")
            ann, _ = client.submit_many([duelist("ann"), duelist("bob")])
            wait_for(lambda: readiness() == {"allocator": False}, "it to stop asking")
            assert "port_name is 'game'" in broken.log and len(agones.allocated()) == 3
            broken.end()
            rig.config.write_text(rig.config.read_text().replace('"game"', '"voice"'))
            rig.start("allocator")
            assert ann.connection(WAIT_SEC) == "192.0.2.1:9000"
