"""The judge of cooldowns, which rise with each offence and are forgiven with time."""

from collections import defaultdict
from itertools import chain, pairwise
from math import inf
from typing import NamedTuple

ROUNDING_SEC = 0.002


class Offence(NamedTuple):
    queue: dict
    at: float
    is_sure: bool = True
    ticket_id: str | None = None  # that failed a ready check
    lifted_at: float = inf  # by the abort of the game that was left


class Cooldown(NamedTuple):
    """The count of earlier offences is known only within bounds, as after a clock was set back."""

    offence: Offence
    holds_until: float
    may_hold_until: float


def cooldowns_hold(history):
    cooldowns = _cooldowns(history)
    uses = [(s["pool"], s["players"], s["at"], s["ticket_id"]) for s in history.checks]
    uses += [
        (lobby["pool"], seat["players"], history.formed_at(lobby), None)
        for lobby in history.lobbies
        for seat in lobby["details"]
    ]
    for pool, players, at, ticket_id in uses:
        for player in set(players) - history.erased_players:
            for offence, until, _ in cooldowns.get((pool, player), ()):
                if ticket_id and offence.ticket_id == ticket_id:
                    continue  # The check that they failed, which may bear the same time.
                # After the clock was set back, what looks later may have come first.
                if offence.at + history.early_sec < at < until - ROUNDING_SEC:
                    yield f"{player} was put in a lobby {at - offence.at:.1f} s into a cooldown"


def cooldowns_are_earned_and_told(history):
    cooldowns = _cooldowns(history)
    for status in chain(*history.runs.values()):
        ticket_id = status["ticket_id"]
        is_a_players = "backfill" not in history.tickets.get(ticket_id, {"backfill": None})
        if not (is_a_players and (status["status"] == "queued" or "cools_until" in status)):
            continue
        if not history.erased_players.isdisjoint(players := status["players"]):
            continue
        earned = [each for p in players for each in cooldowns.get((status["pool"], p), ())]
        told = status.get("cools_until", status["at"])
        for offence, until, _ in earned:
            if offence.at < status["at"] - history.early_sec and told < until - ROUNDING_SEC:
                yield f"{ticket_id} was not told that it sits out until {until}"
        latest = max((each.may_hold_until for each in earned), default=0)
        if "cools_until" in status and told > latest + ROUNDING_SEC:
            yield f"{ticket_id} sits out until {told}, which is longer than it has earned"


def _cooldowns(history):
    """By pool and player."""
    offences = defaultdict(list)
    for who, offence in (*_dodges(history), *_desertions(history)):
        offences[who].append(offence)
    return {
        who: [_cooldown(each, own, history.early_sec) for each in own]
        for who, own in offences.items()
    }


def _dodges(history):
    """Whether a cancel came late enough in a ready check to count is left to the matcher."""
    for ticket_id, statuses in history.runs.items():
        for check, ending in pairwise(statuses):
            if (check["status"], ending["status"]) == ("proposed", "cancelled"):
                at, at_fault = ending["at"], set(ending.get("at_fault", ()))
                offence = Offence(history.versions[0][check["queue"]], at, bool(at_fault))
                for player in at_fault.intersection(ending["players"]) or ending["players"]:
                    yield (ending["pool"], player), offence._replace(ticket_id=ticket_id)


def _desertions(history):
    """Once for each player and lobby, and only in a queue whose cooldowns rise."""
    for lobby in (each for each in history.lobbies if each["type"] == "lobby"):
        queue, lobby_id = history.versions[0].get(lobby["queue"], {}), lobby["lobby_id"]
        if not isinstance(queue.get("cooldown_sec"), list):
            continue
        end, found = history.ends.get(lobby_id, {}), {}
        lifted_at = end["at"] if end.get("state") == "aborted" else inf
        for outcome in history.lives.get(lobby_id, ()):
            at, of = outcome["at"], outcome["of"]
            gone = outcome["players"] if of == "leave" else history.left.get(outcome["match_id"])
            for player in gone or ():
                # One who has queued again meanwhile is no longer in the lobby to leave it.
                is_sure = of == "leave" or player not in history.may_drop_out
                is_blamed = player in end.get("cools_until", ())  # by the abort's `except`
                lifted = inf if is_blamed else lifted_at
                found.setdefault(player, Offence(queue, at, is_sure, None, lifted))
        yield from (((lobby["pool"], player), offence) for player, offence in found.items())


def _cooldown(offence, offences, doubt_sec):
    steps, at = offence.queue["cooldown_sec"], offence.at
    least_sec = most_sec = steps
    if isinstance(steps, list):
        others = [each for each in offences if each is not offence]

        def counts_since(earlier):
            return at - min(offence.queue["forgive_sec"], earlier.queue["forgive_sec"])

        fewest = sum(
            counts_since(each) + doubt_sec < each.at < at - doubt_sec and each.lifted_at == inf
            for each in others
            if each.is_sure
        )
        most = sum(
            counts_since(each) - doubt_sec <= each.at <= at + doubt_sec
            for each in others
            if each.lifted_at >= at - doubt_sec
        )
        least_sec, most_sec = (steps[min(count, len(steps) - 1)] for count in (fewest, most))
    holds_until = min(at + least_sec, offence.lifted_at - doubt_sec) if offence.is_sure else -inf
    return Cooldown(offence, holds_until, at + most_sec)
