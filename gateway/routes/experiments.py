"""Experiments: list, check, start, report and stop."""

from msgspec import Struct

from evenmatch.experiments.report import Report
from evenmatch.experiments.standing import Standing
from evenmatch.gateway.questions.paging import Limit
from evenmatch.gateway.routes.settings import Applied, Newest, Note, publish, signed
from evenmatch.gateway.state import Gateway
from evenmatch.gateway.web.access import Caller
from evenmatch.gateway.web.problems import RefusalError
from evenmatch.gateway.web.routing import Routes
from evenmatch.schemas.experiment import Terms
from evenmatch.schemas.records import Count, Name, Size
from evenmatch.streams.operations import experiments
from evenmatch.streams.operations.experiments import UnknownExperimentError
from evenmatch.streams.operations.live_settings import Plan

routes = Routes()


class Proposal(Terms, frozen=True, kw_only=True):
    """`toml` is the trial's whole settings file, of which the queues and ladders count."""

    toml: str


class Start(Proposal, frozen=True, kw_only=True):
    expect: Newest | None = None
    note: Note = ""


class Choice(Struct, forbid_unknown_fields=True):
    """With `adopt` the trial's settings stay in force. Otherwise it is dropped."""

    adopt: bool = False


class Ending(Choice):
    expect: Newest | None = None
    note: Note = ""


class Started(Struct):
    """An experiment's id is the version of the live settings that started it."""

    id: int


@routes.add("GET /v1/experiments", "read")
async def list_experiments(
    gateway: Gateway, limit: Limit = 20, before: Count | None = None
) -> list[Standing]:
    """The experiments before an id, newest first, each with how it stands."""
    if not any(each.experiment for each in gateway.live.versions):
        return []
    gateway.outbox.require_kafka()
    live = gateway.live
    found = await gateway.reports.run(experiments.standings, live.own, live.versions)
    return [each for each in found if before is None or each.experiment.id < before][:limit]


@routes.add("GET /v1/experiments/{id}", "read", refusals=(404,))
async def get_report(gateway: Gateway, id: Size, queue: Name | None = None) -> Report:
    """The arms compared, in one queue or in those that the trial changes."""
    _require(gateway, id)
    live = gateway.live
    return await gateway.reports.run(experiments.report, live.own, live.versions, id, queue)


@routes.add("POST /v1/experiments/check", "operator", changes_nothing=True)
async def check_experiment(gateway: Gateway, body: Proposal) -> Plan:
    """What the trial changes, or why it cannot be alternated."""
    gateway.outbox.require_kafka()
    return await gateway.changes.run(experiments.plan_start, gateway.live.own, body.toml, body)


@routes.add("POST /v1/experiments", "operator", refusals=(409,))
async def start_experiment(gateway: Gateway, caller: Caller, body: Start) -> Started:
    """Alternate the live settings with a trial's."""
    note = signed(body.note, caller)
    return Started(await publish(gateway, experiments.start, body.toml, body, note, body.expect))


@routes.add("POST /v1/experiments/{id}/stop/check", "operator", 200, (404,), changes_nothing=True)
async def check_stop(gateway: Gateway, id: Size, body: Choice) -> Plan:
    """What stopping would change, and what would become of waiting tickets."""
    _require(gateway, id)
    return await gateway.changes.run(experiments.plan_stop, gateway.live.own, id, body.adopt)


@routes.add("POST /v1/experiments/{id}/stop", "operator", refusals=(404, 409))
async def stop_experiment(gateway: Gateway, caller: Caller, id: Size, body: Ending) -> Applied:
    """Adopt or drop the trial. Its report is kept."""
    _require(gateway, id)
    before, note = len(gateway.live.versions), signed(body.note, caller)
    version = await publish(gateway, experiments.stop, id, body.adopt, note, body.expect)
    return Applied(version, is_new=version > before)


def _require(gateway: Gateway, number: int) -> None:
    try:
        experiments.numbered(gateway.live.versions, number)
    except UnknownExperimentError as error:
        raise RefusalError(404, str(error)) from None
    gateway.outbox.require_kafka()
