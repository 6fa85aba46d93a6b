"""Judges of experiments. That a lobby is legal under its arm's settings is invariant 3."""

import json
from collections import Counter
from hashlib import blake2b
from math import floor

from tests.faults.planted import LAST_POOL


def arms_follow_their_slices(history):
    """A matcher that cannot guard the trial names no arm, but not once faults have stopped."""
    stopped = {name for name, record in _published(history) if record["type"] == "stop"}
    for lobby in (each for each in history.lobbies if each["type"] == "lobby"):
        name, arm = lobby["lobby_id"], lobby.get("arm")
        experiment = history.experiments[lobby["settings_version"] or 0]
        if experiment is None:
            if arm:
                yield f"{name} is of the arm {arm}, with no experiment"
            continue
        at = history.formed_at(lobby)
        # A partition keeps to the latest time that it has seen, even if the clock is set back.
        first, last = (_slice(experiment, each) for each in (at - 0.002, at + history.early_sec))
        due = {_arm(experiment, number) for number in range(first, last + 1)}
        may_hold = lobby["pool"] != LAST_POOL or experiment["id"] in stopped
        if arm not in due and not (arm is None and may_hold):
            yield f"{name} is of the arm {arm}, in a slice of {due}"


def each_wait_is_counted_once(history):
    """The runs' experiments leave out no part of a slice."""
    newest = {}
    for number, sheet in _published(history):
        key = number, sheet.get("slice"), sheet.get("source")
        if sheet["type"] == "sheet" and sheet["at"] >= newest.get(key, sheet)["at"]:
            newest[key] = sheet
    counted = Counter()
    for (number, _, _), sheet in newest.items():
        counted[number] += sum(sums.get("wait", (0, 0))[1] for sums in sheet["queues"].values())
    fewest, most, in_doubt = Counter(), Counter(), 0
    for lobby in history.lobbies:
        players = sum(len(seat["players"]) for seat in lobby["details"])
        if history.queue_of(lobby).get("ready_check_sec"):
            in_doubt += players  # The arm may have changed during the check.
        elif experiment := history.experiments[lobby["settings_version"] or 0]:
            most[experiment["id"]] += players
            has_begun = lobby["at"] >= experiment["started_at"] + history.early_sec
            if has_begun and lobby.get("arm") and lobby["pool"] != LAST_POOL:
                fewest[experiment["id"]] += players
    for number in counted.keys() | fewest.keys():
        if not fewest[number] <= counted[number] <= most[number] + in_doubt:
            yield f"experiment {number} counts {counted[number]} waits, not {fewest[number]}"


def _published(history):
    for entry in history.topics["experiments"]:
        _, record = json.loads(entry.value)
        yield int(record["experiment"].partition("@")[0]), record


def _slice(experiment, at):
    return max(floor((at - experiment["started_at"]) / experiment["slice_sec"]), 0)


def _arm(experiment, number):
    """Slices go in pairs, in an order that every release must draw alike from the seed."""
    pair, place = divmod(number, 2)
    trials_place = blake2b(f"{experiment['seed']}:{pair}".encode()).digest()[0] % 2 if pair else 1
    return "trial" if place == trials_place else "current"
