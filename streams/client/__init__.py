"""A typed client for the services that submit tickets and report results."""

from evenmatch.streams.client.aio import (
    AsyncClient,
    AsyncCommandHandle,
    AsyncSubscription,
    AsyncTicketHandle,
)
from evenmatch.streams.client.plain import Client, CommandHandle, Subscription, TicketHandle
from evenmatch.streams.client.progress import TicketEndedError
from evenmatch.streams.client.results import result_of

__all__ = [
    "AsyncClient",
    "AsyncCommandHandle",
    "AsyncSubscription",
    "AsyncTicketHandle",
    "Client",
    "CommandHandle",
    "Subscription",
    "TicketEndedError",
    "TicketHandle",
    "result_of",
]
