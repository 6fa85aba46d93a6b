"""Judges of a ticket's search: its run of statuses, its queues, and that it gets somewhere."""

from collections import defaultdict
from itertools import combinations, pairwise
from math import inf

from tests.faults import planted
from tests.faults.history import ENDINGS
from tests.faults.workload import queues_of

# Longer than a ticket is held for a queue that cannot fill, or sits out after an abort.
PLANTED_GRACE_SEC = 35


def one_run_of_statuses(history):
    for ticket_id, statuses in history.runs.items():
        patience_sec = history.tickets.get(ticket_id, {}).get("patience_sec", inf)
        for before, status in pairwise(statuses):
            is_a_repeat = before["status"] == "queued" and _news(before) == _news(status)
            # Past its patience it may miss a change, and then hear of its undoing.
            if is_a_repeat and status.get("waited_sec", 0) < patience_sec:
                yield f"{ticket_id} was told twice that it is queued"
        ending, check = None, None
        for status in statuses:
            name = status["status"]
            if ending and (ending, name) != ("matched", "assigned"):
                yield f"{ticket_id} was {name} after it was {ending}"
            if name in ("proposed", "matched") and check not in (None, status["lobby_id"]):
                yield f"{ticket_id} was {name} in {status['lobby_id']} during another's check"
            ending = ending or (name if name in ENDINGS else None)
            check = status["lobby_id"] if name == "proposed" else None


def _news(status):
    codes = [each["code"] for each in status.get("searches", ())]
    return status["status"], status.get("replaces"), status.get("cools_until"), codes


def every_queue_is_searched(history):
    """A ticket that an abort returns has the queues of the one that it replaces."""
    for ticket_id, statuses in history.runs.items():
        ticket = history.tickets.get(ticket_id, {})
        if not ticket.get("queues") or ticket["invalid"]:
            continue
        searched = set(ticket["queues"])
        for status in statuses:
            searched -= {
                it["queue"] for it in status.get("searches", ()) if it["code"] == "expired"
            }
            if status["status"] in ("proposed", "matched"):
                if status["queue"] not in searched:
                    yield f"{ticket_id} was {status['status']} in {status['queue']}"
            elif status["status"] == "queued":
                yield from _faults_in_the_searches(history, ticket, status)
    for lobby in history.lobbies:
        for ticket_id in lobby["tickets"]:
            for ending in history.endings.get(ticket_id, ()):
                if ending["status"] == "matched" and ending["queue"] != lobby["queue"]:
                    yield f"{ticket_id} plays {lobby['queue']}, and was told {ending['queue']}"


def _faults_in_the_searches(history, ticket, status):
    searches, name = status.get("searches", ()), ticket["ticket_id"]
    if (told := [each["queue"] for each in searches]) != queues_of(ticket):
        yield f"{name} asked for {queues_of(ticket)}, and was told of {told}"
    for search in searches:
        if search["code"] == "expired":
            # With a patience of its own, it leaves all its queues at once.
            patience_sec = history.versions[0].get(search["queue"], {}).get("patience_sec", inf)
            is_due = status["at"] >= ticket["since"] + patience_sec - history.early_sec
            is_true = is_due and ticket["patience_sec"] > patience_sec
        else:
            is_open = search["code"] in (None, "paused")
            is_true = is_open in may_enter(history, search["queue"], ticket)
        if not is_true:
            yield f"{name} was told {search}"


def may_enter(history, name, ticket):
    """The answers under all the settings of the run."""
    queues = [version.get(name) for version in history.versions + history.trials]
    return {queue is not None and _fits(ticket, queue) for queue in queues}


def _fits(ticket, queue):
    """Being out of reach of every region shuts out only a ticket that has other queues."""
    if ticket.get("queues") and min(ticket.get("pings", {"": 0}).values()) > queue.get(
        "max_ping_ms", inf
    ):
        return False
    return "backfill" in ticket or len(ticket["players"]) <= queue.get("team_size", 2)


def planted_groups_play(history):
    for (kind, mode), tickets in _planted(history).items():
        stuck = [
            ticket
            for ticket in tickets
            if ticket["ticket_id"] not in history.endings
            and ticket["made"] < history.now - PLANTED_GRACE_SEC
        ]
        for some in combinations(stuck, planted.NEEDS[kind]):
            players = {ticket["players"][0] for ticket in some}
            maps = set.intersection(*(set(ticket["properties"]["maps"]) for ticket in some))
            if len(players) == len(some) and maps:
                yield f"{[ticket['ticket_id'] for ticket in some]} of {mode} could play, and wait"
                break


def a_head_start_moves_only_the_line(history):
    """That it uses up no patience is part of invariant 1."""
    for lobby in history.lobbies:
        for seat in lobby["details"]:
            ticket = history.tickets[seat["ticket_id"]]
            waited_sec = lobby["at"] - ticket["since"] + history.early_sec
            if ticket.get("priority_sec") and seat["waited_sec"] > waited_sec:
                yield f"{seat['ticket_id']} counts its head start as a wait"
    for (kind, _), tickets in _planted(history).items():
        if kind == "head_start" and len(tickets) >= len(planted.head_start()):
            first, second = (history.endings.get(each["ticket_id"]) for each in tickets[:2])
            is_seated = first and first[0]["status"] == "matched"
            if is_seated and (not second or second[0]["at"] > first[0]["at"] + history.early_sec):
                yield f"{tickets[1]['ticket_id']} had a head start, and was passed over"


def _planted(history):
    """By kind and group, in order of sending, and then the tickets that aborts returned."""
    groups = defaultdict(list)
    for ticket in history.tickets.values():
        mode = ticket.get("properties", {}).get("mode", "")
        if mode.startswith(planted.PLANTED) and ticket["patience_sec"] == planted.PATIENCE_SEC:
            groups[mode.removeprefix(f"{planted.PLANTED}_").rpartition("_")[0], mode].append(ticket)
    return groups
