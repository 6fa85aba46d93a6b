"""Judges the invariants of docs/guarantees.md from committed records alone.

Each judge yields what is wrong, in words. The product lends only what is on trial in invariant 5,
the code that opens stored state, and a rater for the clean pass of invariant 4.
"""

import json
from collections import Counter, defaultdict
from itertools import pairwise
from math import inf
from typing import NamedTuple

from msgspec import to_builtins

from evenmatch.matcher.core import Matcher
from evenmatch.schemas.errors import StateError
from evenmatch.schemas.settings_version import lay_over
from evenmatch.skill.ratings.rater import Rater
from tests.faults import (
    conduct_checker,
    experiment_checker,
    life_checker,
    live_checker,
    lobby_checker,
    rank_checker,
    rating_checker,
    search_checker,
    skill_checker,
)
from tests.faults.deployment import RESHAPED
from tests.faults.history import AUTOMATIC
from tests.faults.workload import queues_of

# A ticket this far past its patience must have ended, once faults have stopped.
GRACE_SEC = 5
STRAGGLER_SEC = 2
READING_SEC = 3600  # at most, for a run's topics


class Violation(NamedTuple):
    invariant: int
    what: str


def violations(history, judges=None):
    found = []
    for number, judge in judges or JUDGES:
        try:
            found += [Violation(number, what) for what in judge(history)]
        except StateError as error:
            found.append(Violation(number, f"the stored state does not open: {error}"))
    return found


def each_record_arrives_once(history):
    for number in range(1, history.sent + 1):
        copies, strays = history.copies[number], history.strays[number]
        # The sender's own producer may write a record twice when a broker goes away.
        if not (copies == strays if strays else copies >= 1):
            yield f"record {number} reached its partition {copies} times"


def one_ending_each(history):
    for ticket_id, ticket in history.tickets.items():
        endings = history.endings.get(ticket_id, ())
        if len(endings) > 1:
            yield f"{ticket_id} ended {len(endings)} times"
        if not (endings or ticket_id in history.queued):
            yield f"{ticket_id} is lost"
        for ending in endings:
            if not _has_cause(history, ticket, ending):
                yield f"{ticket_id} had no cause to end as {ending}"
    for ticket_id in history.endings.keys() - history.tickets.keys() - history.cancels:
        yield f"{ticket_id} ended but was never sent"


def _has_cause(history, ticket, ending):
    queues = queues_of(ticket)
    if ending["status"] == "rejected":
        has_outgrown_it = "backfill" in ticket and queues[0] in RESHAPED
        is_shut_out = all(False in search_checker.may_enter(history, q, ticket) for q in queues)
        return ticket["invalid"] or is_shut_out or has_outgrown_it
    ids = {ticket["ticket_id"], *ending.get("stands_for", ())}
    if ending.get("code") == "no_server":
        since = min(history.tickets[each]["since"] for each in ids)
        return ending["at"] >= since + ticket["patience_sec"] - history.early_sec
    if ending["status"] == "expired":
        return ending["at"] >= ticket["since"] + ticket["patience_sec"] - history.early_sec
    if ending["status"] != "cancelled":
        return not ticket["invalid"]
    end = history.ends.get(lobby_id := ticket.get("backfill", {}).get("lobby_id"), {})
    is_erased = not history.erased_players.isdisjoint(ticket["players"])
    return {
        "erased": is_erased,
        "declined": "checked" in queues,
        "no_answer": "checked" in queues,
        "lobby_aborted": lobby_id in history.aborts,
        "lobby_finished": end.get("state") == "finished",
        "all_left": "backfill" in ticket,
    }.get(ending.get("code"), not ids.isdisjoint(history.cancels))


def lobbies_and_statuses_agree(history):
    for lobby in history.phantoms:
        yield f"{lobby['lobby_id']} seats an unknown ticket"
    seated = {(each, lobby["lobby_id"]) for lobby in history.lobbies for each in lobby["tickets"]}
    told = {
        (ticket_id, ending["lobby_id"])
        for ticket_id, endings in history.endings.items()
        for ending in endings
        if ending["status"] == "matched" and "backfill" not in history.tickets.get(ticket_id, ())
    }
    for ticket_id, lobby_id in told ^ seated:
        yield f"{ticket_id} and lobby {lobby_id} disagree"


def one_seat_each(history):
    seats, seated = defaultdict(list), set()
    for lobby in history.lobbies:
        for ticket_id in lobby["tickets"]:
            if ticket_id in seated:
                yield f"{ticket_id} is in two lobbies"
            seated.add(ticket_id)
            ticket = history.tickets[ticket_id]
            if lobby["lobby_id"] in history.aborts:
                continue  # The abort took the seat back. An erasure forgets it.
            for player in set(ticket["players"]) - history.erased_players:
                freed_at = _freed_at(history, lobby["lobby_id"], player)
                seats[lobby["pool"], player].append((lobby["at"], freed_at, ticket["made"]))
    for (pool, player), taken in seats.items():
        for (seated_at, freed_at, _), (again_at, freed_again_at, made) in pairwise(sorted(taken)):
            is_straggler = made <= seated_at + STRAGGLER_SEC - history.early_sec
            # After the clock was set back, either seat may have been the first.
            if (
                is_straggler
                and min(freed_at - again_at, freed_again_at - seated_at) > history.early_sec
            ):
                yield f"{player} is seated twice in {pool}"
    if repeats := len(history.lobbies) - len(history.seatings):
        yield f"{repeats} lobbies or backfills have the id and revision of another"


def _freed_at(history, lobby_id, player):
    """When they left the lobby, or it finished."""
    for outcome in history.lives.get(lobby_id, ()):
        if outcome["state"] == "finished" or player in outcome["players"]:
            return outcome["at"]
    return inf


def stored_tickets_match_history(history):
    matchers = _restored(history, "matcher-changelog", Matcher)
    waiting = {each.ticket.ticket_id: each for core in matchers for each in core.waiting()}
    for ticket_id in waiting.keys() ^ (history.tickets.keys() - history.endings.keys()):
        yield f"the changelog and the statuses disagree on {ticket_id}"
    for ticket_id in waiting.keys() & history.tickets.keys():
        ticket, stored = history.tickets[ticket_id], waiting[ticket_id]
        latest = ticket["made"] if AUTOMATIC.fullmatch(ticket_id) else ticket["since"]
        if not ticket["since"] - history.early_sec <= stored.since <= latest + 0.002:
            yield f"{ticket_id} lost its wait"
        for key in ("queues", "priority_sec", "role_ratings"):
            if _plain(getattr(stored.ticket, key), stored) != _plain(ticket.get(key), stored):
                yield f"{ticket_id} lost its {key}"


def _plain(value, stored):
    if isinstance(value, dict):  # Some of a party may have left.
        value = {player: each for player, each in value.items() if player in stored.ticket.players}
    return (list(value) if isinstance(value, tuple) else value) or None


def stored_ratings_match_history(history):
    raters = list(_restored(history, "ratings-changelog", Rater))
    for who, last in {(r["ladder"], r["player"]): r for r in history.ratings}.items():
        # The services run on while their topics are read, so a rank may decay between two of them.
        decays_at = (last["rank_details"] or {}).get("decays_at") or inf
        with_rank = decays_at > history.now + READING_SEC
        stored = [_standing(to_builtins(r), with_rank) for core in raters if (r := core.get(*who))]
        if who in history.ladders.held and stored != [_standing(last, with_rank)]:
            yield f"{who} is stored as {stored} but was published as {last}"


def _standing(rating, with_rank):
    rank = rating["rank"] and [rating["rank"][key] for key in ("tier", "division", "points")]
    return rating["games"], rating["rating"], rank if with_rank else None


def _restored(history, name, kind):
    for stored in history.stored[name].values():
        version = json.loads(stored.get("\0settings", "{}"))
        core = kind(lay_over(history.settings, version.get("toml")), journal=True)
        core.restore({key: value for key, value in stored.items() if key[0] != "\0"}, history.now)
        yield core


def invalid_records_are_set_aside(history):
    letters = Counter()
    for entry in history.topics["dead-letters"]:
        topic, partition, offset = (
            entry.headers[f"evenmatch.errors.{fact}"].decode()
            for fact in ("topic", "partition", "offset")
        )
        letters[topic.removeprefix(history.settings.kafka.prefix), int(partition), int(offset)] += 1
    for where in history.doomed | letters.keys():
        if letters[where] != (where in history.doomed):
            yield f"{where} was dead-lettered {letters[where]} times"


def everything_ends(history):
    for ticket_id, ticket in history.tickets.items():
        since = ticket["since"]
        if AUTOMATIC.fullmatch(ticket_id):  # Each leave gives it its patience anew.
            life = history.lives.get(ticket["backfill"]["lobby_id"], ())
            since = max([ticket["made"], *(each["at"] for each in life if each["of"] == "leave")])
        is_overdue = history.now > since + ticket["patience_sec"] + GRACE_SEC
        if is_overdue and ticket_id not in history.endings:
            yield f"{ticket_id} never ended"


JUDGES = (
    (1, each_record_arrives_once),
    (1, one_ending_each),
    (1, lobbies_and_statuses_agree),
    (1, search_checker.one_run_of_statuses),
    (2, one_seat_each),
    (3, lobby_checker.lobbies_are_legal),
    (3, skill_checker.players_count_at_their_ratings),
    (3, skill_checker.teams_are_even_enough),
    (4, rating_checker.results_count_once),
    (4, rating_checker.ratings_are_those_of_one_clean_pass),
    (5, stored_tickets_match_history),
    (5, stored_ratings_match_history),
    (6, invalid_records_are_set_aside),
    (7, everything_ends),
    (7, search_checker.planted_groups_play),
    (8, live_checker.versions_govern),
    (9, live_checker.aborts_return_tickets_once),
    (10, live_checker.lobbies_get_one_answer),
    (11, live_checker.the_erased_leave_no_trace),
    (12, lobby_checker.short_lobbies_ask_for_players),
    (13, conduct_checker.cooldowns_hold),
    (13, conduct_checker.cooldowns_are_earned_and_told),
    (14, rating_checker.rating_commands_are_answered),
    (14, life_checker.lobby_commands_are_answered),
    (14, life_checker.outcomes_have_their_effects),
    (15, life_checker.no_one_joins_an_ended_lobby),
    (16, rank_checker.ranks_follow_the_rules),
    (17, search_checker.every_queue_is_searched),
    (18, search_checker.a_head_start_moves_only_the_line),
    (19, experiment_checker.arms_follow_their_slices),
    (19, experiment_checker.each_wait_is_counted_once),
)
