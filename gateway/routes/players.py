"""Results and telemetry in; ratings and form out."""

from typing import Annotated

from msgspec import Meta

from evenmatch.gateway.questions import matches, players
from evenmatch.gateway.questions.matches import MatchView
from evenmatch.gateway.questions.paging import Cursor, Limit
from evenmatch.gateway.questions.players import History, PlayerView, Waits
from evenmatch.gateway.routes.bodies import (
    ACCEPTED,
    CommandReceipt,
    Note,
    Receipt,
    record,
    send_command,
    send_result,
)
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.routing import Fields, Routes
from evenmatch.schemas.records import Erase, Name, Refund, Result, Sample
from evenmatch.streams.operations.erasure import Erasure, erase

routes = Routes()


@routes.add("POST /v1/results", "service", 202)
async def report_result(gateway: Gateway, body: Fields[Result]) -> CommandReceipt:
    """Rate a match, and finish the lobby that it names.

    A `match_id` counts once, however often it is sent.
    """
    result = record(Result, body)
    lobby_id = result.lobby_id
    pool = await gateway.if_at_hand(gateway.lobby_pools.ask(lobby_id)) if lobby_id else None
    return await send_result(gateway, result, pool)


@routes.add("GET /v1/matches/{match_id}", "read", refusals=(404, 409))
async def get_match(gateway: Gateway, match_id: Name, ladder: Name | None = None) -> MatchView:
    """The result that counted, its rating changes, and the outcomes of results and refunds.

    `ladder` is needed only if several ladders have a match of this id.
    """
    return await gateway.find("such match", matches.match_view, match_id, ladder)


@routes.add("POST /v1/samples", "service", 202)
async def report_samples(
    gateway: Gateway, body: Sample | Annotated[list[Sample], Meta(max_length=10_000)]
) -> Receipt:
    """Telemetry for live form: one sample or a list.

    A player's sample for one `at` counts once.
    """
    await gateway.outbox.send(body if isinstance(body, list) else [body])
    return ACCEPTED


@routes.add("POST /v1/refunds", "operator", 202)
async def refund(
    gateway: Gateway, body: Fields[Refund], note: Note | None = None
) -> CommandReceipt:
    """Take back a match, or give a player's opponents what they lost.

    A `refund_id` counts once.
    """
    return await send_command(gateway, record(Refund, body))


@routes.add("POST /v1/erasures", "operator")
async def erase_player(gateway: Gateway, body: Fields[Erase], note: Note | None = None) -> Erasure:
    """Remove a player from all that evenmatch keeps.

    The answer says what was found, which services have done their part, and how long Kafka may
    still hold old records.
    """
    player = record(Erase, body).player
    gateway.outbox.require_kafka()
    return await gateway.erasures.run(erase, gateway.live.own, [player])


@routes.add("GET /v1/players/{player}", "read", refusals=(404,))
async def get_player(gateway: Gateway, player: Name) -> PlayerView:
    """A player's ratings, form, and latest tickets and lobbies."""
    return await gateway.find("such player", players.player_view, player)


@routes.add("GET /v1/players/{player}/tickets", "read")
async def list_waits(
    gateway: Gateway, player: Name, limit: Limit = 50, after: Cursor | None = None
) -> Waits:
    """A player's tickets, each with its wait and what held it up."""
    return await gateway.database.read(players.waits, player, limit, after)


@routes.add("GET /v1/players/{player}/history", "read")
async def get_history(
    gateway: Gateway,
    player: Name,
    ladder: Name | None = None,
    limit: Limit = 100,
    after: Cursor | None = None,
) -> History:
    """A player's rating changes, each with why it gave the points that it did."""
    return await gateway.database.read(players.history, player, ladder, limit, after)
