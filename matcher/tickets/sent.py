"""A ticket as it was sent, and as much as can be told of one that is invalid."""

import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct, structs

from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.parsing import loosened, parse_record
from evenmatch.schemas.records import DEFAULT, MAX_NAME_CHARS, PropertyValue, Ticket

TicketLike: TypeAlias = Ticket | Mapping[str, Any]

# These are costly to check, and many tickets have the same, so terms.py checks them once for all.
UNCHECKED = ("queries", "ranges", "properties")

# A Ticket, with every other field checked.
Sent: Any = msgspec.defstruct(
    "Sent",
    [
        (field.name, Any, None)
        if field.name in UNCHECKED
        else (field.name, field.type, field.default)
        for field in structs.fields(Ticket)
    ],
    tag="ticket",
    gc=False,
    forbid_unknown_fields=True,
)
# msgspec keeps what it works out about a Struct, but would study a bare list[Sent] at each call.
Batch: Any = msgspec.defstruct("Batch", [("tickets", list[Sent])], array_like=True)

# msgspec takes a NumPy number for a mapping, and gets an IndexError from it.
UNPACKABLE = (
    ValueError,
    TypeError,
    OverflowError,
    IndexError,
    RecursionError,
    msgspec.MsgspecError,
)


class Rejection(Struct, gc=False):
    """As much as can be read of an invalid ticket."""

    ticket_id: str
    players: tuple[str, ...]
    owner: str | None
    pool: str
    queues: tuple[str, ...]  # at least one
    reason: Reason


def plain_number(value: Any) -> object:
    if _is_numpy_scalar(value):
        return value.item()
    raise TypeError(f"a {type(value).__name__} is not text, a number, a boolean or a list")


def fields_of(ticket: object) -> object:
    """Making a Ticket checks nothing, and msgspec trusts a typed value, so it is taken apart."""
    if not isinstance(ticket, Ticket):
        return ticket
    fields = structs.asdict(ticket)
    if ticket.backfill is not None:
        fields["backfill"] = msgspec.to_builtins(ticket.backfill, enc_hook=plain_number)
    return fields


def tidy(ticket: object) -> dict[str, Any]:
    """Plain fields, with what other JSON writers allow made strict."""
    if isinstance(ticket, Ticket):
        ticket = msgspec.to_builtins(ticket, enc_hook=plain_number)
    if not isinstance(ticket, Mapping):
        raise RecordError(f"a ticket is a dict or a Ticket, not {type(ticket).__name__}")
    return loosened(ticket)


def name_the_field(fields: dict[str, Any], error: Exception) -> str:
    """Packed terms have lost their field names, so the full schema words the error."""
    properties = fields.get("properties")
    try:
        for name, value in properties.items() if isinstance(properties, Mapping) else ():
            if not _is_property_value(value):
                kinds = "text, a finite number of 64 bits, a boolean or a list of text"
                return f"property {name!r:.60} must be {kinds}"
        parse_record(fields, "ticket")
    except RecordError as worded:
        return str(worded)
    except UNPACKABLE:
        pass
    return f"invalid ticket: {error!s:.300}"


def _is_numpy_scalar(value: object) -> bool:
    """Whoever has one has imported NumPy, which the matcher need not wait for."""
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].generic)


def _is_property_value(value: Any) -> bool:
    try:
        msgspec.convert(value.item() if _is_numpy_scalar(value) else value, PropertyValue)
    except msgspec.ValidationError:
        return False
    return True


def rejection(fields: dict[str, Any], code: str, reason: str) -> Rejection:
    listed = fields.get("players")
    listed = listed[:256] if isinstance(listed, list | tuple) else ()
    players = tuple(player for player in listed if _is_name(player))

    def name(key: str, default: str) -> str:
        return str(fields[key]) if _is_name(fields.get(key)) else default

    several = fields.get("queues")
    several = several[:256] if isinstance(several, list | tuple) else ()
    queues = tuple(str(queue) for queue in several if _is_name(queue))
    owner = name("owner", players[0] if players else "") or None
    return Rejection(
        name("ticket_id", ""),
        players,
        owner,
        name("pool", DEFAULT),
        queues or (name("queue", DEFAULT),),
        Reason(code, readable(reason)),
    )


def readable(words: str) -> str:
    """An error may quote half of a surrogate pair, which no record could hold."""
    return words.encode(errors="backslashreplace").decode()


def _is_name(value: object) -> bool:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME_CHARS:
        return False
    return value.encode(errors="replace").decode() == value
