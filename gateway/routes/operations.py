"""For those on call: how the gateway stands, search, outcomes, and the log of actions."""

from msgspec import Struct

from evenmatch.gateway.questions import actions, outcomes
from evenmatch.gateway.questions.actions import Actions
from evenmatch.gateway.questions.paging import Cursor, Limit
from evenmatch.gateway.questions.search import SearchResults, starting_with
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.access import Caller
from evenmatch.gateway.web.routing import Routes
from evenmatch.schemas.gateway_settings import Role
from evenmatch.schemas.records import CommandName, Name, Outcome, Seconds

routes = Routes()


class Health(Struct):
    """`key` is the name of the caller's."""

    key: str
    role: Role
    kafka_is_up: bool
    stale_sec: float


class Outcomes(Struct):
    """Oldest first. None yet means that it is not known what came of the command."""

    outcomes: list[Outcome]


@routes.add("GET /v1/health", "read")
async def get_health(gateway: Gateway, caller: Caller) -> Health:
    """Who the caller is, whether writes would be taken, and how stale reads are."""
    return Health(caller.name, caller.role, gateway.outbox.is_up, round(gateway.stale_sec, 1))


@routes.add("GET /v1/search", "read")
async def search(gateway: Gateway, q: Name) -> SearchResults:
    """The first ten players, tickets and lobbies whose ids start with `q`."""
    return await gateway.database.read(starting_with, q)


@routes.add("GET /v1/outcomes/{of}/{command_id}", "read")
async def list_outcomes(
    gateway: Gateway, of: CommandName, command_id: Name, since: Seconds = 0.0
) -> Outcomes:
    """What came of a command, by the `of`, `id` and `at` of its receipt."""
    return Outcomes(await gateway.database.read(outcomes.of_command, of, command_id, since))


@routes.add("GET /v1/actions", "operator")
async def list_actions(gateway: Gateway, limit: Limit = 50, after: Cursor | None = None) -> Actions:
    """Who did what to which thing, why, and what came of it. Newest first."""
    await gateway.actions.write()
    return await gateway.database.read(actions.latest, limit, after)
