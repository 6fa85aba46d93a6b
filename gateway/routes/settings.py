"""The live settings: look, check, preview, apply, roll back and pause."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from evenmatch.gateway.database.connection import DatabaseError
from evenmatch.gateway.questions import queues, what_if
from evenmatch.gateway.questions.paging import Limit
from evenmatch.gateway.questions.what_if import Preview
from evenmatch.gateway.settings_text import toml_of
from evenmatch.gateway.state import CATCH_UP_SEC, RECHECK_SEC, Gateway
from evenmatch.gateway.web.access import Caller
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.gateway.web.routing import Routes
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.records import Count, Name
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import (
    Change,
    SettingsVersion,
    changes,
    lay_over,
    live_part,
    with_pauses,
)
from evenmatch.streams.operations import live_settings
from evenmatch.streams.operations.live_settings import (
    ConflictError,
    Plan,
    UnknownQueueError,
    set_paused,
)

routes = Routes()

Note = Annotated[str, Meta(max_length=200)]
Newest = Annotated[Count, Meta(description="The newest version. If it is not, the answer is 409.")]


class Draft(Struct, forbid_unknown_fields=True):
    """A settings file, of which the queues and ladders count."""

    toml: str


class Trial(Draft):
    queue: Name


class Application(Draft):
    expect: Newest
    note: Note = ""


class Earlier(Struct, forbid_unknown_fields=True):
    """Version 0 is the services' own files."""

    version: Count


class Rollback(Earlier):
    expect: Newest
    note: Note = ""


class InForce(Struct):
    """With `from_files` each service goes by its own file, and `toml` is the gateway's.

    A pause is not part of `toml`.
    """

    version: int
    from_files: bool
    toml: str
    queues: list[str]
    paused: list[str]


class Version(Struct):
    version: int
    at: float
    note: str
    restores: int | None
    changes: list[Change]
    # The experiment that it starts or carries on.
    experiment: int | None


class Published(Struct):
    """The version now in force."""

    version: int


class Applied(Published):
    """It is not new if the settings asked for were in force already."""

    is_new: bool


@routes.add("GET /v1/settings", "read")
async def get_settings(gateway: Gateway) -> InForce:
    """The queues and ladders in force."""
    newest, in_force = next(reversed(gateway.live.versions), None), gateway.live.settings.queues
    return InForce(
        version=newest.version if newest else 0,
        from_files=newest is None or newest.toml is None,
        toml=toml_of(newest, gateway.live.own),
        queues=list(in_force),
        paused=[name for name, queue in in_force.items() if queue.paused],
    )


@routes.add("GET /v1/settings/history", "read")
async def list_versions(
    gateway: Gateway, limit: Limit = 20, before: Count | None = None
) -> list[Version]:
    """The versions before a number, newest first, each with what it changed."""
    versions = gateway.live.versions[: None if before is None else max(before - 1, 0)]
    return await asyncio.to_thread(_history, gateway.live.own, versions, limit)


@routes.add("POST /v1/settings/check", "operator", changes_nothing=True)
async def check_settings(gateway: Gateway, body: Draft) -> Plan:
    """What applying would change, and what would become of waiting tickets."""
    return await _plan(gateway, live_settings.plan, body.toml)


@routes.add("POST /v1/settings/rollback/check", "operator", changes_nothing=True)
async def check_rollback(gateway: Gateway, body: Earlier) -> Plan:
    """What rolling back would change, and what would become of waiting tickets."""
    return await _plan(gateway, live_settings.plan_rollback, body.version)


@routes.add("POST /v1/settings/preview", "operator", changes_nothing=True)
async def preview_settings(gateway: Gateway, body: Trial) -> Preview:
    """Match a queue's recent tickets again, with and without the change."""
    own = gateway.live.own
    after = await asyncio.to_thread(lambda: lay_over(own, live_part(body.toml, own)))
    # A paused queue would form nothing on either side.
    before, after = (
        with_pauses(each, {body.queue: False}) for each in (gateway.live.settings, after)
    )
    return await gateway.previews.run(what_if.preview, gateway.url, before, after, body.queue)


@routes.add("POST /v1/settings", "operator", refusals=(409,))
async def apply_settings(gateway: Gateway, caller: Caller, body: Application) -> Applied:
    """Replace every service's queues and ladders."""
    note = signed(body.note, caller)
    version = await publish(gateway, live_settings.apply, body.toml, note, body.expect)
    return Applied(version, is_new=version > body.expect)


@routes.add("POST /v1/settings/rollback", "operator", refusals=(409,))
async def roll_back_settings(gateway: Gateway, caller: Caller, body: Rollback) -> Applied:
    """Publish an earlier version again."""
    note = signed(body.note, caller)
    version = await publish(gateway, live_settings.rollback, body.version, note, body.expect)
    return Applied(version, is_new=version > body.expect)


@routes.add("POST /v1/queues/{queue}/pause", "operator", refusals=(404, 409))
async def pause_queue(gateway: Gateway, caller: Caller, queue: Name) -> Published:
    """Stop forming lobbies in a queue. Its tickets keep their place."""
    note = signed(f"pause {queue:.100}", caller)
    return Published(await publish(gateway, set_paused, queue, True, note))


@routes.add("POST /v1/queues/{queue}/resume", "operator", refusals=(404, 409))
async def resume_queue(gateway: Gateway, caller: Caller, queue: Name) -> Published:
    """Form lobbies in a paused queue again."""
    note = signed(f"resume {queue:.100}", caller)
    return Published(await publish(gateway, set_paused, queue, False, note))


async def _plan(gateway: Gateway, plan: Callable[..., Plan], subject: str | int) -> Plan:
    gateway.outbox.require_kafka()
    regions = set[str]()
    with suppress(DatabaseError):  # Settings can be changed without it.
        regions = await gateway.database.read(queues.recent_regions)
    return await gateway.changes.run(plan, gateway.live.own, subject, regions)


async def publish(
    gateway: Gateway, change: Callable[..., SettingsVersion | None], *arguments: object
) -> int:
    gateway.outbox.require_kafka()
    try:
        published = await gateway.changes.run(change, gateway.live.own, *arguments)
    except UnknownQueueError as error:
        raise RefusalError(404, str(error)) from None
    except ConflictError:
        cause = "the settings have changed since they were read, so this change was not made"
        raise RefusalError(409, cause) from None
    version = published.version if published else 0
    give_up = time.monotonic() + CATCH_UP_SEC
    while len(gateway.live.versions) < version and time.monotonic() < give_up:
        await asyncio.sleep(RECHECK_SEC)
    return version


def signed(note: str, caller: Caller) -> str:
    return f"{note} [{caller.name}]".strip()


def _history(own: Settings, versions: list[SettingsVersion], limit: int) -> list[Version]:
    found = []
    for each in reversed(versions[-limit:]):
        changed = []
        with suppress(SettingsError):  # It may be from a later release.
            earlier = versions[each.version - 2].over(own) if each.version > 1 else own
            changed = changes(earlier, each.over(own))
        experiment = each.experiment.id if each.experiment else None
        found.append(Version(each.version, each.at, each.note, each.restores, changed, experiment))
    return found
