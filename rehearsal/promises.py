"""The promises, and how a history shows that one was broken.

Players act while news is on its way, so much that looks wrong is only a race: a cancel may cross
its match. A breach is therefore shown by order alone. A pool's records are read in order, so if a
lobby holds a ticket that was sent after Kafka had some request, the matcher knew of that request
when it made the lobby.
"""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.fairness import miscounted, over_its_limits
from evenmatch.rehearsal.history import LobbyHistory, TicketHistory
from evenmatch.schemas.records import Backfill, Lobby, Status

# A result reaches the matcher by way of the ratings service, and so not in its pool's order.
RESULT_REACHES_MATCHER_SEC = 5.0
# Patience runs from the rehearsal's stamp to the matcher's clock, which may be this far ahead.
CLOCKS_APART_SEC = 10.0


class Promise(Enum):
    ENDED_GAME = "No one is sent to a finished or aborted game"
    BLOCKED = "No one meets a player whom they blocked"
    SEATED_TWICE = "No one is seated twice"
    CANCELLED = "No one is seated after cancelling"
    ROSTER = "A lobby lists those who are in it, with parties whole and in their roles"
    FAIR = "Players count at their ratings in their roles, within the queue's limits"
    SEARCH = "A ticket searches all its queues and no other, for all its patience"
    COOLDOWN = "Those who dodge or leave sit out their cooldown, and no one else does"
    NEWS = "No one is left without news"
    ANSWERED = "Every command is answered"
    ACCOUNT = "The gateway's account equals Kafka's"


class Breach(NamedTuple):
    promise: Promise
    evidence: str


def review_status(history: TicketHistory, status: Status, now: float) -> Iterator[Breach]:
    ticket, name = history.ticket, f"ticket {history.ticket.ticket_id}"
    if status.status in ("proposed", "matched"):
        if status.queue not in (ticket.queues or [ticket.queue]):
            yield Breach(Promise.SEARCH, f"{name} was {status.status} in {status.queue}, unasked")
    elif status.status == "queued":
        if (searched := tuple(each.queue for each in status.searches)) != ticket.queues:
            after = " after an abort" if status.replaces else ""
            told = f"was told of [{', '.join(searched)}]{after}"
            yield Breach(Promise.SEARCH, f"{name} asked for {', '.join(ticket.queues)}, and {told}")
    elif status.status == "expired":
        waited_sec, patience_sec = now - history.sent_at, ticket.patience_sec or 0
        if waited_sec < patience_sec - CLOCKS_APART_SEC:
            early = f"expired after {waited_sec:.1f} s, with a patience of {patience_sec:g}"
            yield Breach(Promise.SEARCH, f"{name} {early}")


def review_ticket(history: TicketHistory) -> Iterator[Breach]:
    name = f"ticket {history.ticket.ticket_id}"
    seats = sorted(history.seats.items(), key=lambda seat: seat[1].at)
    if (ending := history.ending) and seats and seats[-1][1].at > ending.at:
        promise = Promise.CANCELLED if ending.status == "cancelled" else Promise.SEATED_TWICE
        yield Breach(promise, f"{name} was {ending.status}, then seated in {seats[-1][0].lobby_id}")
    for (first, _), (second, _) in pairwise(seats):
        again = f"was seated in {first.lobby_id} and then in {second.lobby_id}"
        abort = first.asked.get("abort")
        if not first.is_aborted:
            yield Breach(Promise.SEATED_TWICE, f"{name} {again}, with no abort")
        elif first.was_left_by(history):
            yield Breach(Promise.SEATED_TWICE, f"{name} {again}, though it had left the first")
        elif abort and history.cancel and history.cancel.received_at < abort.sent_at:
            yield Breach(Promise.CANCELLED, f"{name} {again}, though it cancelled before the abort")
        elif first.leaves_out(history):
            yield Breach(Promise.CANCELLED, f"{name} {again}, though the abort left it out")


def review_lobby(lobby: LobbyHistory, tickets: Mapping[str, TicketHistory]) -> Iterator[Breach]:
    """`tickets` are by any id that they have had."""
    yield from _review_the_end(lobby)
    unlisted = lobby.told.keys() - {id for seating, _ in lobby.seatings for id in seating.tickets}
    if unlisted and lobby.has_record:
        evidence = f"{_names(unlisted)} came to lobby {lobby.lobby_id}, and no backfill said so"
        yield Breach(Promise.NEWS, evidence)
    seated: list[TicketHistory] = []
    is_roster_known = lobby.has_record and not unlisted
    for seating, heard_at in sorted(lobby.seatings, key=lambda each: _revision(each[0])):
        joiners = [lobby.told[each] for each in seating.tickets if each in lobby.told]
        for ticket_id in seating.tickets:
            if ticket_id not in lobby.told:
                is_roster_known = False
                yield _seated_and_not_told(lobby, ticket_id, tickets.get(ticket_id))
        # The matcher had read all that Kafka received before this.
        known_until = max((each.sent_at for each in joiners), default=0.0)
        yield from _review_joiners(lobby, seating, joiners, known_until)
        # Once a result is sent its players scatter, before the matcher hears of it.
        if "result" not in lobby.asked or heard_at < lobby.asked["result"].sent_at:
            leaves = [(each, lobby.leaves.get(each)) for each in seated]
            surely = joiners + [t for t, leave in leaves if not leave or leave.sent_at > heard_at]
            maybe = joiners + [
                t for t, leave in leaves if not leave or leave.received_at >= known_until
            ]
            yield from _review_blocks(lobby, joiners, surely)
            if is_roster_known:
                yield from _review_roster(seating, surely, maybe)
        seated += joiners


def review_fairness(lobby: LobbyHistory, deployed: Deployed) -> Iterator[Breach]:
    tickets = {ticket_id: history.ticket for ticket_id, history in lobby.told.items()}
    for seating, _ in lobby.seatings:
        faults = list(miscounted(seating, tickets))
        # A backfill does not tell the ratings of those who were seated already.
        if isinstance(seating, Lobby) and (queue := deployed.queue_of(seating)):
            faults += over_its_limits(seating, queue)
        yield from (Breach(Promise.FAIR, each) for each in faults)


def _review_the_end(lobby: LobbyHistory) -> Iterator[Breach]:
    name = f"lobby {lobby.lobby_id}"
    if lobby.is_aborted and "finish" in lobby.done:
        yield Breach(Promise.ANSWERED, f"both the abort and the finish of {name} were called done")
    for command in ("abort", "finish"):
        if command in lobby.done:
            end = lobby.done[command][0]
            for status in (each for each in lobby.connections if each.at > end.at):
                evidence = f"ticket {status.ticket_id} was sent to {name} after its {command}"
                yield Breach(Promise.ENDED_GAME, evidence)
    if _outlived_its_result(lobby):
        yield Breach(Promise.ENDED_GAME, f"{name} stayed open to joiners after its result")
    states = {"aborted"} if lobby.is_aborted else set()
    if lobby.is_finished:
        states.add("finished")
    if lobby.shown_state and states and lobby.shown_state not in states:
        evidence = f"{name} is {min(states)} by its outcomes, and shown as {lobby.shown_state}"
        yield Breach(Promise.ACCOUNT, evidence)


def _outlived_its_result(lobby: LobbyHistory) -> bool:
    """A finish that a result causes names its match. Any other is the rehearsal's own."""
    if "result" not in lobby.done or "finish" not in lobby.done:
        return "result" in lobby.done
    finish, asked = lobby.done["finish"][0], lobby.asked.get("finish")
    due = lobby.heard_at("result") + RESULT_REACHES_MATCHER_SEC
    return finish.match_id is None and asked is not None and asked.sent_at > due


def _seated_and_not_told(
    lobby: LobbyHistory, ticket_id: str, history: TicketHistory | None
) -> Breach:
    seat = f"ticket {ticket_id} has a seat in lobby {lobby.lobby_id}"
    if history and history.ending and history.ending.status == "cancelled":
        return Breach(Promise.CANCELLED, f"{seat}, though it was cancelled")
    for other, status in history.seats.items() if history else ():
        if status.ticket_id == ticket_id:
            return Breach(Promise.SEATED_TWICE, f"{seat}, and one in {other.lobby_id}")
    return Breach(Promise.NEWS, f"{seat}, and was never told")


def _review_joiners(
    lobby: LobbyHistory, seating: Lobby | Backfill, joiners: list[TicketHistory], known_until: float
) -> Iterator[Breach]:
    name = f"lobby {lobby.lobby_id}"
    if isinstance(seating, Backfill) and (end := _end_before(lobby, seating, known_until)):
        yield Breach(Promise.ENDED_GAME, f"{_names(seating.tickets)} joined {name} after its {end}")
    for joiner in joiners:
        ticket = joiner.ticket
        if joiner.cancel and joiner.cancel.received_at < known_until:
            evidence = f"ticket {ticket.ticket_id} was seated in {name} after its cancel"
            yield Breach(Promise.CANCELLED, evidence)
        team = next((each for each in seating.teams if ticket.players[0] in each.players), None)
        if team is None or not set(ticket.players).issubset(team.players):
            yield Breach(Promise.ROSTER, f"ticket {ticket.ticket_id} is not on one team in {name}")
            continue
        # Another of its queues, or other settings, may have no roles.
        for player, roles in (ticket.roles or {}).items() if team.roles else ():
            if (given := team.roles.get(player)) not in roles:
                yield Breach(Promise.ROSTER, f"{player} got the role {given} in {name}, unasked")


def _end_before(lobby: LobbyHistory, backfill: Backfill, known_until: float) -> str | None:
    for command in ("abort", "finish"):
        if command in lobby.done:
            asked = lobby.asked.get(command)
            was_known = asked is not None and asked.received_at < known_until
            if was_known or backfill.at > lobby.done[command][0].at:
                return command
    return "result" if lobby.heard_at("result") + RESULT_REACHES_MATCHER_SEC < known_until else None


def _review_blocks(
    lobby: LobbyHistory, joiners: list[TicketHistory], present: list[TicketHistory]
) -> Iterator[Breach]:
    everyone, newcomers = _players(present), _players(joiners)
    for history in present:
        if met := history.blocked & (everyone if history in joiners else newcomers):
            evidence = f"ticket {history.ticket.ticket_id} blocked {_names(met)}, and met them"
            yield Breach(Promise.BLOCKED, f"{evidence} in lobby {lobby.lobby_id}")


def _review_roster(
    seating: Lobby | Backfill, surely: list[TicketHistory], maybe: list[TicketHistory]
) -> Iterator[Breach]:
    name = f"lobby {seating.lobby_id}"
    listed = [player for team in seating.teams for player in team.players]
    if len(set(listed)) < len(listed):
        twice = {player for player in listed if listed.count(player) > 1}
        yield Breach(Promise.SEATED_TWICE, f"{name} lists {_names(twice)} twice")
    if missing := _players(surely).difference(listed):
        yield Breach(Promise.ROSTER, f"{name} no longer lists {_names(missing)}, who never left")
    if absent := set(listed) - _players(maybe):
        yield Breach(Promise.ROSTER, f"{name} lists {_names(absent)}, who is not in it")


def _revision(seating: Lobby | Backfill) -> int:
    return seating.revision if isinstance(seating, Backfill) else -1


def _players(histories: list[TicketHistory]) -> set[str]:
    return {player for history in histories for player in history.ticket.players}


def _names(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
