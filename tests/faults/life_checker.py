"""Judges of a lobby's life: each command has its outcome and its effect, and an end is final."""

from collections import Counter, defaultdict

from tests.faults.deployment import RESHAPED
from tests.faults.history import verdict_of
from tests.faults.workload import STRANGER

RUNNING = "formed", "assigned"
LEADS_TO = {"assignment": "assigned", "abort": "aborted", "finish": "finished"}


def lobby_commands_are_answered(history):
    """Once each, in the order of the input, and as the lobby's state at that point demands."""
    for lobby_id in history.commands.keys() | history.lives.keys():
        outcomes = history.lives.get(lobby_id, [])
        commands = history.commands.get(lobby_id, [])
        sent = [(each["type"], each.get("leave_id") or lobby_id) for each in commands]
        answered = [(each["of"], each["id"]) for each in outcomes if not each["match_id"]]
        if sent != answered:
            yield f"{lobby_id} was sent {sent}, and has outcomes for {answered}"
        elif (lobby_id, 0) in history.seatings:
            yield from _faults_in_a_life(history, lobby_id, iter(commands), outcomes)


def _faults_in_a_life(history, lobby_id, commands, outcomes):
    first = history.seatings[lobby_id, 0]
    # An erasure, or a seat in another lobby, takes a player off the roster with no command.
    sure = {p for team in first["teams"] for p in team["players"]} - history.may_drop_out
    seatings = history.seatings_of[lobby_id]
    ever = {p for each in seatings for team in each["teams"] for p in team["players"]}
    # The matcher cannot tell a stranger's name from one that it has erased.
    unsure = {STRANGER} if ever & history.erased_players else set()
    state, connection, left, leave_ids = "formed", None, set(), set()
    for outcome in outcomes:
        if outcome["match_id"]:
            command, due = {"type": "finish"}, "done" if state in RUNNING else "repeat"
            # After a `finish`, a result is answered only to say that its leavers sit out.
            is_news = state in RUNNING or (state == "finished" and outcome["cools_until"])
            if not is_news or outcome["match_id"] not in history.results_for[lobby_id]:
                yield f"{lobby_id} was {state}, and had no cause to be finished by a result"
        else:
            command = next(commands)
            due = _due(command, state, connection, left, leave_ids)
        given = verdict_of(outcome)
        named = set(command.get("players", ()))
        is_unsure = state in RUNNING and bool(named & unsure or named & history.may_drop_out)
        if (given != due and not is_unsure) or outcome["done"] == bool(outcome["code"]):
            yield f"{lobby_id} was {state}, and {command} was answered {given}, not {due}"
        if outcome["done"] and command.get("leave_id"):
            leave_ids.add(command["leave_id"])
        if given == "done":
            state = LEADS_TO.get(command["type"], state)
            connection = command.get("connection", connection)
            if command["type"] == "leave":
                if set(outcome["players"]) & sure != named & sure - left:
                    yield f"{command} took {outcome['players']} out of {lobby_id}"
                left |= named
                asks = outcome["backfill_id"] or first["queue"] in RESHAPED
                if command.get("refill", True) and sure - left and not asks:
                    yield f"{lobby_id} does not ask for players after {command}"
                if outcome["state"] == "finished" and sure <= left:
                    state = "finished"  # No one may be left in it.
        if outcome["state"] != state:
            yield f"{lobby_id} is {state} after {command}, and is said to be {outcome['state']}"


def _due(command, state, connection, left, leave_ids):
    """`done`, `repeat`, or the code of a refusal."""
    if command.get("leave_id") in leave_ids:
        return "repeat"
    if state not in RUNNING:
        return "repeat" if LEADS_TO.get(command["type"]) == state else state
    if command["type"] == "leave":
        if STRANGER in command["players"]:
            return "not_in_lobby"
        return "repeat" if left.issuperset(command["players"]) else "done"
    if command["type"] == "assignment" and command["connection"] == connection:
        return "repeat"
    return "assigned" if command.get("if_unassigned") and state == "assigned" else "done"


def outcomes_have_their_effects(history):
    """And there is no effect without one. Which tickets an abort returns is invariant 9."""
    told = defaultdict(set)
    for status in history.assigned:
        told[status["lobby_id"], status["connection"]].update(status["players"])
    returned = Counter(
        history.lobby_of.get(status["replaces"])
        for status in history.returns
        if status["status"] == "queued"
    )
    for lobby_id, outcomes in history.lives.items():
        first = history.seatings.get((lobby_id, 0), {"teams": ()})
        seated = {p for team in first["teams"] for p in team["players"]} - history.may_drop_out
        for outcome in filter(_acted, outcomes):
            if outcome["of"] == "assignment":
                if untold := seated - told.pop((lobby_id, outcome["connection"]), set()):
                    yield f"{untold} never heard of the server of {lobby_id}"
            elif outcome["of"] == "abort":
                if outcome["counts"].get("returned") != returned[lobby_id]:
                    yield f"{lobby_id} returned {returned[lobby_id]}, not {outcome['counts']}"
            elif outcome["of"] == "leave":
                seated -= set(outcome["players"])
                yield from _faults_after_a_leave(history, outcome)
    for lobby_id, connection in told:
        yield f"players of {lobby_id} were sent to {connection}, which no outcome gave it"
    for lobby_id in history.results_for.keys() - history.ends.keys():
        yield f"{lobby_id} has a result, and still runs"


def _acted(outcome):
    return outcome["done"] and not outcome["repeat"]


def _faults_after_a_leave(history, outcome):
    lobby_id, gone = outcome["lobby_id"], set(outcome["players"]) - history.may_drop_out
    if (asking := outcome["backfill_id"]) and asking not in history.tickets:
        yield f"{lobby_id} is said to ask for players by {asking}, which has no status"
    for seating in history.seatings_of[lobby_id]:
        is_later = seating["at"] > outcome["at"] + history.early_sec
        if is_later and any(gone.intersection(team["players"]) for team in seating["teams"]):
            yield f"{lobby_id} still seats one of {gone}, who left"


def no_one_joins_an_ended_lobby(history):
    for lobby_id, end in history.ends.items():
        ended = f"{lobby_id}, which was {end['state']}"
        for seating in history.seatings_of[lobby_id]:
            if seating["at"] > end["at"] + history.early_sec:
                yield f"{seating['tickets']} were seated in {ended}"
    for status in history.assigned + history.checks:
        end = history.ends.get(status["lobby_id"])
        if end and status["at"] > end["at"] + history.early_sec:
            yield f"{status['ticket_id']} was {status['status']} after the end of its lobby"
    for ticket_id, ticket in history.tickets.items():
        if end := history.ends.get(ticket.get("backfill", {}).get("lobby_id")):
            endings = history.endings.get(ticket_id)
            if not endings or endings[0]["at"] > end["at"] + history.early_sec:
                yield f"{ticket_id} went on asking for players after the end of its lobby"
