"""Judges of lobbies, with their own idea of the rules that the workload uses."""

import re
from collections import Counter

from tests.faults.history import AUTOMATIC
from tests.faults.workload import queues_of

CLAUSE = re.compile(r"\+properties\.(\w+):(?:\[(\S+) TO (\S+)\]|(\w+))")


def lobbies_are_legal(history):
    """Each under the version of the settings that it names."""
    running = {
        ticket["backfill"]["lobby_id"]: ticket
        for ticket_id, ticket in history.tickets.items()
        if "backfill" in ticket and not AUTOMATIC.fullmatch(ticket_id)
    }
    for lobby in history.lobbies:
        name, joiners = lobby["lobby_id"], [history.tickets[each] for each in lobby["tickets"]]
        seated, queue = _players(lobby["teams"]), history.queue_of(lobby)
        if lobby["type"] == "lobby":
            earlier = []
        elif before := history.seatings.get((name, lobby["revision"] - 1)):
            stayed = set(seated) - set(_players(joiners))
            absent = set(_players(before["teams"])) - stayed
            may_leave = (absent & history.may_drop_out) | history.leavers.get(name, set())
            if not _keeps_its_teams(before, lobby, stayed, may_leave):
                yield f"{name} moved or lost a player who was seated"
            if isinstance(queue.get("teams"), int):  # New settings add no team to a running game.
                queue = queue | {"teams": len(before["teams"])}
            earlier = _seated_tickets(history, before, stayed)
            seated = [player for player in seated if player not in stayed]
        elif name in running:
            joiners, earlier = [*joiners, running[name]], []
        else:
            yield f"{name} was filled, but nobody asked"
            continue
        if seated != _players(joiners):
            yield f"{name} seats {seated}, not {_players(joiners)}"
        if not _has_its_shape(lobby, queue):
            yield f"{name} is {[len(team['players']) for team in lobby['teams']]}"
        if not _has_a_region(lobby, queue, joiners):
            yield f"{name} plays in {lobby['region']}"
        if "roles" in queue and not _fills_its_roles(lobby, queue, joiners):
            yield f"{name} has the roles {[team['roles'] for team in lobby['teams']]}"
        if "rules" in queue and not set.intersection(*(_maps(each) for each in joiners + earlier)):
            yield f"{name} shares no map"
        for ticket in joiners:
            others = [other for other in joiners + earlier if other is not ticket]
            if not _suits(lobby, ticket, others):
                yield f"{name} breaks a rule of {ticket['ticket_id']}"


def _players(groups):
    return sorted(player for group in groups for player in group["players"])


def _maps(ticket):
    return set(ticket["properties"]["maps"])


def _keeps_its_teams(before, after, stayed, may_leave):
    return all(
        set(old["players"]) - may_leave <= stayed & set(new["players"]) <= set(old["players"])
        for old, new in zip(before["teams"], after["teams"])
    )


def _seated_tickets(history, last, stayed):
    """Those of a lobby and its backfills so far, as long as their parties are whole."""
    seatings = [
        history.seatings.get((last["lobby_id"], n)) for n in range(last.get("revision", 0) + 1)
    ]
    seatings = filter(None, seatings)
    tickets = [history.tickets.get(each) for seating in seatings for each in seating["tickets"]]
    return [ticket for ticket in tickets if ticket and stayed.issuperset(ticket["players"])]


def _has_its_shape(lobby, queue):
    teams, sizes = queue.get("teams"), [len(team["players"]) for team in lobby["teams"]]
    if teams is None:
        return len(sizes) == 1
    if isinstance(teams, dict):
        named = {team["name"]: size for team, size in zip(lobby["teams"], sizes)}
        missing = [team["size"] - named.get(name, 0) for name, team in teams.items()]
        return named.keys() == teams.keys() and _may_lack(lobby, missing)
    seats = queue.get("team_size") or sum(queue["roles"].values())
    missing = [seats - size for size in sizes]
    if len(sizes) != teams or missing != [team["open_seats"] for team in lobby["teams"]]:
        return False
    if "min_players" not in queue:
        return _may_lack(lobby, missing)
    longest_sec = max(each["waited_sec"] for each in lobby["details"]) + 0.001
    fewest = min(rung["value"] for rung in queue["min_players"] if rung["at_sec"] <= longest_sec)
    return min(missing) >= 0 and (lobby["type"] == "backfill" or sum(sizes) >= fewest)


def _may_lack(lobby, missing):
    """Seats that players have left may be filled a few at a time."""
    return min(missing) >= 0 if lobby["type"] == "backfill" else not any(missing)


def _fills_its_roles(lobby, queue, tickets):
    given = {player: role for team in lobby["teams"] for player, role in team["roles"].items()}
    listed = [(p, t["roles"][p]) for t in tickets for p in t["players"] if p in t.get("roles", ())]
    taken = [Counter(team["roles"].values()) for team in lobby["teams"]]
    missing = [seats - each[role] for each in taken for role, seats in queue["roles"].items()]
    return all(given.get(player) in roles for player, roles in listed) and _may_lack(lobby, missing)


def _has_a_region(lobby, queue, tickets):
    if "max_ping_ms" not in queue:
        return True
    pings = [ticket["pings"].get(lobby["region"], float("inf")) for ticket in tickets]
    is_open = lobby["region"] not in queue.get("closed_regions", ())
    return is_open and max(pings) <= queue["max_ping_ms"]


def _suits(lobby, ticket, others):
    size = len(_players(lobby["teams"]))
    return (
        ticket["pool"] == lobby["pool"]
        and lobby["queue"] in queues_of(ticket)
        and any(set(ticket["players"]) <= set(team["players"]) for team in lobby["teams"])
        and all(rung["min"] <= size <= rung["max"] for rung in ticket.get("ranges", ()))
        and all(_accepts(ticket, other) and _accepts(other, ticket) for other in others)
    )


def _accepts(ticket, other):
    """By the ticket's last rung, since the workload's rungs only widen."""
    query = ticket["queries"][-1]["query"] if ticket.get("queries") else ""
    for name, low, high, term in CLAUSE.findall(query):
        value = other["properties"].get(name)
        if not (value == term if term else float(low) <= value <= float(high)):
            return False
    return True


def short_lobbies_ask_for_players(history):
    asked = {
        (found[1], int(found[2])) for found in map(AUTOMATIC.fullmatch, history.tickets) if found
    }
    short = {
        place
        for place, lobby in history.seatings.items()
        if history.queue_of(lobby).get("auto_backfill")
        and any(team["open_seats"] for team in lobby["teams"])
    }
    for lobby_id, revision in short - asked:
        # No one is asked for in place of an erased player, or of a leaver without `refill`.
        seated = {p for each in history.seatings_of[lobby_id] for p in _players(each["teams"])}
        refills = all(each.get("refill", True) for each in history.commands.get(lobby_id, ()))
        if refills and seated.isdisjoint(history.erased_players):
            yield f"{lobby_id} is short at revision {revision}, and has no backfill ticket"
    for lobby_id, revision in asked - short:
        if not history.leavers.get(lobby_id):
            yield f"{lobby_id} has a backfill ticket that it did not need at revision {revision}"
