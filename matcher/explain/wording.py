"""An explanation as lines of plain text."""

import json
from collections.abc import Iterator

from evenmatch.matcher.explain.lobby import opposing_roles, players_of, terms_of
from evenmatch.matcher.explain.report import Explanation
from evenmatch.matcher.explain.short import count
from evenmatch.schemas.records import Status
from evenmatch.schemas.text import printable

MAX_LINE_CHARS = 400


def lines(found: Explanation) -> list[str]:
    return [printable(line, MAX_LINE_CHARS) for line in _lines(found)]


def ending(status: Status) -> str:
    lobby = f" in lobby {status.lobby_id}" if status.lobby_id else ""
    reason = f" ({status.reason})" if status.reason else ""
    return f"{status.status}{lobby}{reason}"


def seconds(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") + " s"


def _lines(found: Explanation) -> Iterator[str]:
    if lobby := found.lobby:
        yield f"Lobby {lobby.lobby_id} (pool {found.pool}, queue {found.queue})"
        yield found.summary
        yield from terms_of(lobby)
        if roles := "; ".join(opposing_roles(lobby)):
            yield f"Opposing roles: {roles}"
        for each, players in players_of(lobby):
            yield f"{each.ticket_id} waited {seconds(each.waited_sec or 0.0)}: {players}"
        return
    where = f"queue {found.queue}"
    if found.queues:
        where = f"queues {', '.join(each.queue for each in found.queues)}"
    name = f"Ticket {found.ticket_id} (pool {found.pool}, {where})"
    if found.state == "ended":
        yield f"{name}: {found.summary}"
        return
    yield f"{name} has waited {seconds(found.waited_sec)}."
    if found.state == "proposed" or not found.queues:
        yield from _in_one_queue(found)
    else:
        for part in found.queues:
            yield ""
            yield f"In queue {part.queue}:"
            yield from (line and f"  {line}" for line in _in_one_queue(part))
    if found.state == "waiting" and (outcome := found.outcome):
        waited = seconds(found.waited_sec + outcome.at - found.at)
        what = "expired" if outcome.status == "expired" else ending(outcome)
        if found.queues:
            yield ""
            what += f", in queue {outcome.queue}," if outcome.lobby_id else ""
        yield f"Outcome, if no more records come: {what} after {waited}."


def _in_one_queue(found: Explanation) -> Iterator[str]:
    yield found.summary
    for missing in found.missing_properties:
        nearest = f' The nearest spelling is "{missing.nearest}".' if missing.nearest else ""
        yield f'No other ticket in its queue has the property "{missing.name}".{nearest}'
    if found.others:
        yield from _counts(found)
    if found.state == "waiting":
        yield ""
        yield from _future(found)


def _counts(found: Explanation) -> Iterator[str]:
    yield ""
    yield (
        f"Candidates: {found.candidates:,} of {count(found.others, 'other ticket')}. With its own "
        f"that is {count(found.players_available, 'player')}; a lobby needs {found.players_needed}."
    )
    if found.clauses:
        yield ""
        yield "Its query rules out:"
    for clause in found.clauses:
        yield _row(clause.rules_out, clause.clause, clause.alone)
        for name, values in clause.values_seen.items():
            yield f"{'':11}values of {name} include {', '.join(values)}"
    if found.refusals:
        yield ""
        yield f"It is refused by {count(found.refused_by, 'ticket')}:"
    for refusal in found.refusals:
        own = ", ".join(
            f"it has no {name}"
            if value is None
            else f"its {name} is {json.dumps(value, ensure_ascii=False)}"
            for name, value in refusal.own_values.items()
        )
        like = "by clauses like" if refusal.tickets > 1 else "by the clause"
        yield _row(refusal.tickets, f"{like} {refusal.example}" + (f" ({own})" if own else ""))
    if found.rules:
        yield ""
        yield "The queue's rules rule out:"
    for rule in found.rules:
        yield _row(rule.rules_out, f"{rule.rule}: {rule.detail}", rule.alone)


def _row(tickets: int, text: str, alone: int = 0) -> str:
    return f"{tickets:>9,}  {text}" + (f" (the only obstacle for {alone:,})" if alone else "")


def _future(found: Explanation) -> Iterator[str]:
    if rung := found.next_rung:
        yield (
            f"The next rung, at {seconds(rung.at_sec)} (in {seconds(rung.in_sec)}), "
            f"gives it {count(rung.candidates, 'candidate')} among those waiting now:"
        )
        for ladder, value in rung.changes.items():
            yield f"{'':11}{ladder} becomes {value}"
    else:
        yield "It has no further rung."
