"""Game matchmaking and skill rating on Apache Kafka.

The names here and the records in `evenmatch.schemas.records` are the public Python interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenmatch.matcher.core import Events, Matcher
    from evenmatch.matcher.query import Query, QueryError
    from evenmatch.schemas.errors import EvenmatchError, RecordError, SettingsError
    from evenmatch.schemas.records import Ticket
    from evenmatch.schemas.settings import Settings
    from evenmatch.streams.client import AsyncClient, Client, TicketEndedError, result_of

__all__ = [
    "AsyncClient",
    "Client",
    "EvenmatchError",
    "Events",
    "Matcher",
    "Query",
    "QueryError",
    "RecordError",
    "Settings",
    "SettingsError",
    "Ticket",
    "TicketEndedError",
    "result_of",
]

# Each is imported on first use, so that a command loads NumPy or Kafka only if it needs them.
_MODULES = {
    "matcher.core": ("Events", "Matcher"),
    "matcher.query": ("Query", "QueryError"),
    "schemas.errors": ("EvenmatchError", "RecordError", "SettingsError"),
    "schemas.records": ("Ticket",),
    "schemas.settings": ("Settings",),
    "streams.client": ("AsyncClient", "Client", "TicketEndedError", "result_of"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"evenmatch.{module}"), name)
        raise AttributeError(f"module 'evenmatch' has no attribute {name!r}")
