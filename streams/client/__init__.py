"""A typed client for the services that submit tickets and report results."""

from evenmatch.streams.client.aio import AsyncClient, AsyncSubscription, AsyncTicketHandle
from evenmatch.streams.client.plain import Client, Subscription, TicketHandle
from evenmatch.streams.client.tracking import TicketEndedError

__all__ = [
    "AsyncClient",
    "AsyncSubscription",
    "AsyncTicketHandle",
    "Client",
    "Subscription",
    "TicketEndedError",
    "TicketHandle",
]
