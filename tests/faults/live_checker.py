"""Judges of live operations."""

import json
import re
from collections import Counter, defaultdict
from math import inf

from tests.faults.planted import LAST_POOL
from tests.faults.workload import server_of

PLAYER = re.compile(rb"player-\d{7}|rated-\d{5}")


def versions_govern(history):
    """That each lobby is legal under its own version is invariant 3."""
    newest, last_formed = len(history.versions) - 1, defaultdict(dict)
    for lobby in history.lobbies:
        by_version, version = last_formed[lobby["pool"]], lobby["settings_version"] or 0
        by_version[version] = max(by_version.get(version, -inf), history.formed_at(lobby))
        if history.queue_of(lobby).get("paused"):
            yield f"{lobby['lobby_id']} formed in a paused queue"
    for lobby in history.lobbies:
        version, at = lobby["settings_version"] or 0, history.formed_at(lobby) + history.early_sec
        if any(old < version and last > at for old, last in last_formed[lobby["pool"]].items()):
            yield f"{lobby['pool']} went back from version {version}"
    for name in ("matcher-changelog", "ratings-changelog"):
        for partition in range(history.settings.kafka.partitions):
            stored = history.stored[name][partition].get("\0settings")
            if (version := json.loads(stored)["version"] if stored else 0) != newest:
                yield f"{name} {partition} is at version {version}, not {newest}"


def aborts_return_tickets_once(history):
    returned = Counter(status["replaces"] for status in history.returns)
    seats = {d["ticket_id"]: (lobby, d) for lobby in history.lobbies for d in lobby["details"]}
    last_seated = defaultdict(lambda: -inf)
    for lobby, seat in seats.values():
        for player in seat["players"]:
            last_seated[player] = max(last_seated[player], lobby["at"])
    chosen_ids = defaultdict(set)
    for status in history.returns:
        chosen_ids[status["ticket_id"]].update(status.get("stands_for", ()))
        lobby, seat = seats.get(old := status["replaces"], (None, None))
        if lobby is None or lobby["lobby_id"] not in history.aborts:
            yield f"{old} returned with no abort"
        elif returned[old] > 1:
            yield f"{old} returned {returned[old]} times"
        elif status["status"] == "queued":
            owed_sec = min(seat["waited_sec"], history.tickets[status["ticket_id"]]["patience_sec"])
            if status.get("waited_sec", 0) < owed_sec - history.early_sec:
                yield f"{status['ticket_id']} lost the wait of {old}"
    dismissed = {(each.get("lobby_id"), *each["players"]) for each in history.farewells}
    stays = Counter(
        (lobby["lobby_id"], p) for lobby, seat in seats.values() for p in seat["players"]
    )
    for ticket_id, (lobby, seat) in seats.items():
        if (abort := history.aborts.get(lobby["lobby_id"])) is None:
            continue
        if any(stays[lobby["lobby_id"], player] > 1 for player in seat["players"]):
            continue  # They left and came back, so a leave may be of either seat.
        left = history.leavers.get(lobby["lobby_id"], ())
        players = set(stayed := [player for player in seat["players"] if player not in left])
        is_told = returned[ticket_id] or (lobby["lobby_id"], *stayed) in dismissed
        is_owed_news = players and history.may_drop_out.isdisjoint(seat["players"])
        if is_owed_news and not is_told and lobby["lobby_id"] in history.ends:
            yield f"{ticket_id} heard nothing of the abort of {lobby['lobby_id']}"
        if not players:
            if returned[ticket_id]:
                yield f"{ticket_id} returned although it had left"
        elif players & set(abort.get("except", ())) - history.erased_players:
            if returned[ticket_id]:
                yield f"{ticket_id} returned although it was excepted"
        elif not (returned[ticket_id] or history.erased_players.intersection(seat["players"])):
            has_moved_on = any(last_seated[player] > lobby["at"] for player in players)
            is_cancelled = not history.cancels.isdisjoint(chosen_ids[ticket_id] | {ticket_id})
            if not (has_moved_on or is_cancelled or _has_left(history, lobby, players)):
                yield f"{ticket_id} did not return from {lobby['lobby_id']}"


def _has_left(history, lobby, players):
    """Whether a later backfill of the lobby goes on without them."""
    revision = lobby.get("revision", 0) + 1
    while later := history.seatings.get((lobby["lobby_id"], revision)):
        if all(players.isdisjoint(team["players"]) for team in later["teams"]):
            return True
        revision += 1
    return False


def lobbies_get_one_answer(history):
    formed = {
        each["lobby_id"]: each["at"]
        for each in history.lobbies
        if each["type"] == "lobby" and each["pool"] != LAST_POOL
    }
    stored = history.stored["allocator-changelog"].values()
    # Lobbies from well before the first start are left alone.
    began = max((json.loads(each["began"])["at"] for each in stored if "began" in each), default=0)
    earliest = began - history.settings.allocator.give_up_sec + history.early_sec
    for lobby_id in formed.keys() | history.allocations.keys():
        outcomes = history.allocations.get(lobby_id, ())
        # A lobby that the studio has assigned or ended needs no server.
        is_settled = any(each["state"] != "formed" for each in history.lives.get(lobby_id, ()))
        is_owed = formed.get(lobby_id, -inf) > earliest and not is_settled
        if not is_owed <= len(outcomes) <= (lobby_id in formed):
            yield f"{lobby_id} got {len(outcomes)} answers from the allocator"
        for outcome in outcomes:
            if outcome["type"] == "assignment" and outcome["connection"] != server_of(lobby_id):
                yield f"{lobby_id} was sent to {outcome['connection']}"
    for entries in stored:
        if left := [key for key in entries if key not in ("began", "\0checkpoint")]:
            yield f"the allocator still holds {len(left)} lobbies"


def the_erased_leave_no_trace(history):
    """That a later result starts them anew is part of invariant 4."""
    for source, changelog in (("tickets", "matcher-changelog"), ("results", "ratings-changelog")):
        named = {
            (partition, name.decode())
            for partition, entries in history.stored[changelog].items()
            for key, value in entries.items()
            for name in PLAYER.findall(key.encode() + b"\n" + value)
        }
        for place, offset in history.erased[source].items():
            if place in named and history.last_named[source].get(place, -1) < offset:
                yield f"{place[1]} is still in {changelog} {place[0]}"
    published = {entry.key: entry.value for entry in history.topics["ratings"]}
    for key, value in published.items():
        if value is not None and tuple(json.loads(key)) not in history.ladders.held:
            yield f"{key} is still in ratings"
