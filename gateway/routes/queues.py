"""What waits, and how the queues have done."""

import time

from evenmatch.gateway.database.tally import Grouping
from evenmatch.gateway.questions import queues
from evenmatch.gateway.questions.paging import Cursor, Limit
from evenmatch.gateway.questions.queues import Period, QueueList, QueueTickets, QueueView
from evenmatch.gateway.questions.services import Services, services
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.routing import Routes
from evenmatch.schemas.records import DEFAULT, Name

routes = Routes()


@routes.add("GET /v1/queues", "read")
async def list_queues(
    gateway: Gateway, period: Period = "15m", limit: Limit = 100, after: Cursor | None = None
) -> QueueList:
    """What waits in each queue of each pool, and the wait to expect."""
    settings, now = gateway.live.settings, time.time()
    return await gateway.database.read(queues.queue_list, settings, now, period, limit, after)


@routes.add("GET /v1/queues/{queue}", "read", refusals=(404,))
async def get_queue(
    gateway: Gateway, queue: Name, pool: Name = DEFAULT, period: Period = "15m"
) -> QueueView:
    """One queue over time: waits by rating, region and role, quality, and expiries by cause."""
    settings, now = gateway.live.settings, time.time()
    found = await gateway.database.read(queues.queue_view, settings, now, (pool, queue), period)
    return gateway.require("such queue", found)


@routes.add("GET /v1/queues/{queue}/waiting", "read")
async def list_waiting(
    gateway: Gateway,
    queue: Name,
    pool: Name = DEFAULT,
    rating: Name | None = None,
    region: Name | None = None,
    role: Name | None = None,
    limit: Limit = 50,
    after: Cursor | None = None,
) -> QueueTickets:
    """The tickets that wait, longest first.

    `rating`, `region` and `role` each take the `label` of one of the queue's `groups`.
    """
    group: dict[Grouping, str | None] = {"rating": rating, "region": region, "role": role}
    name, now = (pool, queue), time.time()
    return await gateway.database.read(queues.waiting_tickets, name, now, group, limit, after)


@routes.add("GET /v1/queues/{queue}/expired", "read")
async def list_expired(
    gateway: Gateway,
    queue: Name,
    pool: Name = DEFAULT,
    period: Period = "15m",
    code: Name | None = None,
    limit: Limit = 50,
    after: Cursor | None = None,
) -> QueueTickets:
    """The tickets that expired in a period, newest first.

    `code` takes a key of the queue's `expiries`.
    """
    name, now = (pool, queue), time.time()
    return await gateway.database.read(
        queues.expired_tickets, name, now, period, code, limit, after
    )


@routes.add("GET /v1/services", "read")
async def list_outages(gateway: Gateway) -> Services:
    """Which of the services behind the figures are down, and how long they have been silent."""
    absent = set(gateway.presence.absent())
    if gateway.live.own.allocator is None:
        absent.discard("allocator")
    return await gateway.database.read(services, absent, gateway.news.as_of, time.time())
