"""What bench/speed/client.py times: python client_programs.py PROGRAM SETTINGS_FILE TICKETS

Each program uses only what evenmatch exports, so any release can run it. It prints its CPU seconds.
"""

import asyncio
import sys
import time
from itertools import islice
from typing import Any

from evenmatch import AsyncClient, Client, Settings

LOBBY_SIZE = 10
AT_ONCE = 1000  # tickets in a call, or players who wait at one time
PATIENCE_SEC = 120


def tickets(count: int, prefix: str = "t") -> list[dict[str, Any]]:
    """Simulated players who all accept one another."""
    return [
        {
            "ticket_id": f"{prefix}{number}",
            "players": [f"{prefix}-player{number}"],
            "queries": [{"at_sec": 0, "query": "+properties.mode:casual"}],
            "ranges": [{"at_sec": 0, "min": LOBBY_SIZE, "max": LOBBY_SIZE}],
            "properties": {"mode": "casual", "level": number % 50},
        }
        for number in range(count)
    ]


def submit(settings: Settings, count: int, hears: bool = False) -> float:
    with Client(settings) as client:
        client.submit_many(tickets(LOBBY_SIZE, "warm-up"))
        unsent, began = tickets(count), time.process_time()
        for start in range(0, count, AT_ONCE):
            handles = client.submit_many(unsent[start : start + AT_ONCE])
            for handle in handles if hears else ():
                assert handle.ticket.ticket_id in handle.lobby(PATIENCE_SEC).tickets
        return time.process_time() - began


def play(settings: Settings, count: int) -> float:
    return submit(settings, count, hears=True)


def play_async(settings: Settings, count: int) -> float:
    """A task for each player, as in a web server."""

    async def one_player(client: AsyncClient, ticket: dict[str, Any]) -> None:
        handle = await client.submit(ticket)
        assert ticket["ticket_id"] in (await handle.lobby(PATIENCE_SEC)).tickets

    async def all_players() -> float:
        async with AsyncClient(settings) as client:
            await client.submit_many(tickets(LOBBY_SIZE, "warm-up"))
            unsent, began = tickets(count), time.process_time()
            for start in range(0, count, AT_ONCE):
                wave = unsent[start : start + AT_ONCE]
                await asyncio.gather(*(one_player(client, ticket) for ticket in wave))
            return time.process_time() - began

    return asyncio.run(all_players())


def follow(settings: Settings, count: int) -> float:
    """Reads the lobbies of so many tickets, from the start of the topic."""
    with Client(settings) as client:
        client.lobbies().close()
        began = time.process_time()
        lobbies = islice(client.lobbies(since=0), count // LOBBY_SIZE)
        assert sum(len(lobby.tickets) for lobby in lobbies) == count
        return time.process_time() - began


if __name__ == "__main__":
    _, name, config, size = sys.argv
    programs = {each.__name__: each for each in (submit, play, play_async, follow)}
    print(programs[name](Settings.load(config), int(size)))
