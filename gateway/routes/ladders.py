"""Ladders: their leaderboards, their seasons, and imports into them."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta

from evenmatch.gateway.questions import boards
from evenmatch.gateway.questions.boards import Ladder, Leaderboard
from evenmatch.gateway.questions.paging import Cursor, Limit
from evenmatch.gateway.routes.bodies import CommandReceipt, Note, Receipt, record, send_command
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.gateway.web.routing import Fields, Routes
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Name, Rating, Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater

routes = Routes()

Friends = Annotated[
    list[Name],
    Meta(
        max_length=500,
        description="Ids with commas between them. Or give it once for each id, commas and all.",
    ),
]
Imports = Annotated[list[Rating], Meta(min_length=1, max_length=10_000)]


class ImportReceipt(Receipt):
    """Kafka has this many `ratings`. The log of actions says when they have been taken."""

    ratings: int


@routes.add("GET /v1/ladders", "read")
async def list_ladders(gateway: Gateway) -> list[Ladder]:
    """The ladders, each with how many players it ranks, their regions, and its season."""
    return await gateway.database.read(boards.ladders, gateway.live.settings.ladders)


@routes.add("GET /v1/ladders/{ladder}/leaderboard", "read", refusals=(404,))
async def get_leaderboard(
    gateway: Gateway,
    ladder: Name,
    limit: Limit = 50,
    after: Cursor | None = None,
    around: Name | None = None,
    region: Name | None = None,
    players: Friends | None = None,
) -> Leaderboard:
    """A ladder's players, best first: by rank where there is one, and without those in placement.

    `region` keeps those who last played there, and `players` those named. Positions count among
    those who are kept. `around` gives the page that has this player in its middle, and adds them
    to `players`. For the next page, ask the same with `after`.
    """
    board = await gateway.find(
        "such player on this board",
        boards.leaderboard,
        *(ladder, limit, after),
        around=around,
        region=region,
        players=players,
    )
    is_known = board.players or ladder in gateway.live.settings.ladders
    if not is_known and not await gateway.database.read(boards.is_known, ladder):
        raise RefusalError(404, "no such ladder is known")
    return board


@routes.add("POST /v1/seasons", "operator", 202)
async def start_season(
    gateway: Gateway, body: Fields[Season], note: Note | None = None
) -> CommandReceipt:
    """Start a season on a ladder: ratings keep a share of their lead, and placement starts again.

    A `season` starts once, however often it is sent.
    """
    return await send_command(gateway, record(Season, body))


@routes.add("POST /v1/ratings", "operator", 202)
async def import_ratings(
    gateway: Gateway, body: Rating | Imports, note: Note | None = None
) -> ImportReceipt:
    """Overwrite ratings, as when moving from another system: one rating or a list.

    If the ratings service would refuse any of them, none is sent.
    """
    ratings = body if isinstance(body, list) else [body]
    await asyncio.to_thread(_try_out, gateway.live.settings, ratings)
    await gateway.outbox.send(ratings)
    return ImportReceipt(True, len(ratings))


def _try_out(settings: Settings, ratings: list[Rating]) -> None:
    """An import has no outcome to tell of a refusal, so a rater that is thrown away judges it."""
    rater, now = Rater(settings), time.time()
    for number, rating in enumerate(ratings, 1):
        try:
            rater.apply(rating, now)
        except RecordError as error:
            raise RecordError(f"rating {number} of {len(ratings)}: {error}") from None
