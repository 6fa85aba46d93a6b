"""For those on call: how the gateway stands, search, and what operators have done."""

from msgspec import Struct

from evenmatch.gateway.questions.paging import Cursor, Limit, cursor, key_in
from evenmatch.gateway.questions.search import SearchResults, starting_with
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.access import Caller
from evenmatch.gateway.web.routing import Routes
from evenmatch.schemas.gateway_settings import Role
from evenmatch.schemas.records import MAX_SECONDS, Name

routes = Routes()


class Health(Struct):
    """`key` is the name of the caller's."""

    key: str
    role: Role
    kafka_is_up: bool
    stale_sec: float


class Action(Struct):
    """`status` is that of the answer."""

    at: float
    key: str
    action: str
    target: str | None
    status: int


class Actions(Struct):
    actions: list[Action]
    next: str | None


@routes.add("GET /v1/health", "read")
async def get_health(gateway: Gateway, caller: Caller) -> Health:
    """Who the caller is, whether writes would be taken, and how stale reads are."""
    return Health(caller.name, caller.role, gateway.outbox.is_up, round(gateway.stale_sec, 1))


@routes.add("GET /v1/search", "read")
async def search(gateway: Gateway, q: Name) -> SearchResults:
    """The first ten players, tickets and lobbies whose ids start with `q`."""
    return await gateway.database.read(starting_with, q)


@routes.add("GET /v1/actions", "operator")
async def list_actions(gateway: Gateway, limit: Limit = 50, after: Cursor | None = None) -> Actions:
    """What operators have done, newest first."""
    [before] = key_in(after, tuple[float]) if after else [MAX_SECONDS]
    sql = "SELECT * FROM actions WHERE at < ? ORDER BY at DESC LIMIT ?"
    rows = await gateway.database.read(lambda db: db.all(sql, before, limit + 1))
    following = cursor(rows[limit - 1][0]) if len(rows) > limit else None
    return Actions([Action(*row) for row in rows[:limit]], following)
