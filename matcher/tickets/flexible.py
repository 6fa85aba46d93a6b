"""A *flexible* ticket: one with `queues`, any of which will do.

It has an entry in each queue that it can enter. They share its id, its wait and its ending, and
the first of them stands for it wherever a pool lists its tickets.
"""

from math import inf
from typing import Any

from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import PARKED
from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import DEFAULT


class Flexible:
    def __init__(self, entries: list[Entry], left_out: dict[str, Reason]) -> None:
        self.entries: list[Entry] = entries  # favourite first; none once it has ended
        self.left_out: dict[str, Reason] = left_out  # by queue
        self.pool: str = entries[0].pool
        self.routed_at: float = inf  # its first sweep
        # The queue toward whose share it counts while it waits, and until when it is held for it.
        self.held_for: str | None = None
        self.held_until: float = -inf

    def is_routed(self) -> bool:
        return self.routed_at < inf

    def entry_in(self, queue: str | None) -> Entry | None:
        for entry in self.entries:
            if entry.terms.schedule.queue == queue:
                return entry
        return None

    def entered(self) -> tuple[str, ...]:
        return tuple([entry.terms.schedule.queue for entry in self.entries])

    def parked(self) -> tuple[str, ...]:
        """The queues that it is being kept out of."""
        return tuple([e.terms.schedule.queue for e in self.entries if e.state == PARKED])


def check_queues(sent: Any, limits: Limits) -> None:
    queues: tuple[str, ...] = sent.queues
    if sent.queue != DEFAULT:
        raise RecordError("a ticket has `queue` or `queues`, not both")
    if sent.backfill is not None:
        raise RecordError("a backfill has its lobby's `queue`, and no `queues`")
    if len(queues) > limits.ticket_queues:
        raise RecordError(f"queues lists over {limits.ticket_queues} (limits.ticket_queues)")
    for n in range(1, len(queues)):
        if queues[n] in queues[:n]:
            raise RecordError(f"queues lists {queues[n]!r} twice")


def check_rated_roles(role_ratings: Any, known: set[str]) -> None:
    """Each queue passes over the roles of the others, so none would notice a misspelt one."""
    for by_role in role_ratings.values():
        for role in by_role:
            if role not in known:
                listed = ", ".join(sorted(known))
                raise RecordError(f"role_ratings: unknown role {role!r}; the queues have: {listed}")


def fit_to_queue(entry: Entry, rules: QueueRules) -> None:
    """Drop the roles of its other queues. Raises RecordError if it could never play in this one."""
    if entry.roles and rules.roles is not None:
        entry.roles = _roles_among(entry.roles, rules.settings.roles)
    if entry.role_ratings:
        entry.role_ratings = _role_ratings_among(entry.role_ratings, rules.settings.roles)
    if entry.pings and rules.regions.has_limit:
        limit: float = rules.regions.limit.by_rung[entry.terms.schedule.stages[-1].rung]
        if min(entry.pings.values()) > limit:
            raise RecordError(f"none of its pings is within max_ping_ms, at most {limit:g}")


def _roles_among(roles: Any, offered: dict[str, int]) -> Any:
    kept: dict[str, tuple[str, ...]] = {}
    for player, listed in roles.items():
        kept[player] = tuple([role for role in listed if role in offered])
        if listed and not kept[player]:
            raise RecordError(f"a player lists none of the queue's roles: {', '.join(offered)}")
    return kept


def _role_ratings_among(role_ratings: Any, offered: dict[str, int]) -> Any:
    if not offered:
        return None
    kept: dict[str, dict[str, Any]] = {}
    for player, by_role in role_ratings.items():
        kept[player] = {role: by_role[role] for role in by_role if role in offered}
    return kept


def why_in_no_queue(left_out: dict[str, Reason]) -> str:
    """A fault of the ticket itself, such as a bad query, is told once."""
    causes = {reason.words for reason in left_out.values()}
    if len(causes) == 1:
        return causes.pop()
    each = "; ".join([f"{queue}: {reason.words}" for queue, reason in left_out.items()])
    return f"it can enter none of its queues ({each})"
