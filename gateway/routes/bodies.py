"""Bodies are the records of the topics, less what the route's address says already."""

import time
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from msgspec import NODEFAULT, Meta, Struct, defstruct, field
from msgspec.structs import fields

from evenmatch.gateway.state import Gateway
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.extras import field_of
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.records import CommandName, Finish, Record, Result
from evenmatch.skill.ratings.results import checked_players
from evenmatch.streams.client.commands import Command, id_and_home

R = TypeVar("R", bound=Record)
EventId = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Note = Annotated[str, Meta(max_length=200, description="Why, for the log of actions.")]
# A studio's results may use these names for things of its own. One of another shape is ignored.
_ANY_SHAPE = frozenset({"roles", "parties", "bots", "joined"})


class Receipt(Struct):
    """Kafka has the record."""

    accepted: bool


class CommandReceipt(Receipt):
    """Kafka has the command. `GET /v1/outcomes/{of}/{id}?since={at}` says what came of it."""

    of: CommandName
    id: str
    at: float


ACCEPTED = Receipt(True)


async def send_command(gateway: Gateway, command: Command, *more: Record) -> CommandReceipt:
    of: Any = command.__struct_config__.tag
    receipt = CommandReceipt(True, of, id_and_home(command)[0], time.time())
    await gateway.outbox.send([command, *more])
    return receipt


async def send_result(gateway: Gateway, result: Result, pool: str | None) -> CommandReceipt:
    """`pool` is that of its lobby, if it is known."""
    checked_players(result, gateway.live.settings.limits.result_players)
    # The matcher reads results too, but only a finish is sure to reach it before later tickets.
    finish = [Finish(result.lobby_id, pool)] if result.lobby_id and pool else []
    return await send_command(gateway, result, *finish)


def shaped_like(kind: type[Struct], name: str, optional: set[str], **more: Any) -> Any:
    """For the OpenAPI document: a record whose `optional` fields may be left out.

    `more` gives one of its fields another type, or adds one that is optional.
    """
    described: list[Any] = []
    for each in fields(kind):
        hint = more.pop(each.name, each.type)
        if each.name in optional:
            described.append((each.name, hint | None, None))
        elif each.default_factory is not NODEFAULT:
            described.append((each.name, hint, field(default_factory=each.default_factory)))
        else:
            described.append((each.name, hint, field(default=each.default, name=each.encode_name)))
    described += [(key, hint | None, None) for key, hint in more.items()]
    tag = kind.__struct_config__.tag
    return defstruct(name, described, tag=tag, kw_only=True, forbid_unknown_fields=True)


def record(kind: type[R], body: Mapping[str, Any], **addressed: object) -> R:
    """As the topic's reader would take it. A field that the address gives too must agree."""
    for name, value in addressed.items():
        if body.get(name) not in (None, value):
            raise RecordError(
                f"`{name}` is {body[name]!r:.80} in the body, but should be {value!r}"
            )
    name = str(kind.__struct_config__.tag)
    left_out: list[str] = []
    parsed = parse_record({**body, **addressed} if addressed else body, name, left_out)
    # Here the sender can be told, and nothing need be dropped.
    for fault in left_out:
        if field_of(fault) not in _ANY_SHAPE:
            raise RecordError(f"invalid {name}: {fault}")
    if not isinstance(parsed, kind):
        raise RecordError(f"`type` is {body['type']!r}; this route takes a {name}")
    return parsed
