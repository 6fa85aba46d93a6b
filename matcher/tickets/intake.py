"""Plain dicts or typed tickets in, checked entries or their rejections out.

Each ticket takes the same steps: its fields are checked as a `Sent`, its terms are looked up or
checked, and the two make its `Entry`, which its queue's rules then check. A batch that fails is
taken ticket by ticket, and one at fault is read again, to allow for loose JSON or to say why.
"""

from typing import Any

import msgspec
from msgspec import convert
from msgspec.structs import replace

from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import AsSent, Entry
from evenmatch.matcher.store.states import PARK
from evenmatch.matcher.tickets.flexible import (
    Flexible,
    check_queues,
    check_rated_roles,
    fit_to_queue,
    why_in_no_queue,
)
from evenmatch.matcher.tickets.reasons import INVALID, UNKNOWN_QUEUE, Reason
from evenmatch.matcher.tickets.sent import (
    UNPACKABLE,
    Batch,
    Sent,
    fields_of,
    name_the_field,
    plain_number,
    readable,
    rejection,
    tidy,
)
from evenmatch.matcher.tickets.terms import TermsCache
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import MAX_NAME_CHARS, BackfillRequest, Points

# More than an ASCII name takes when packed, with a number beside it and its share of the framing.
NAME_BYTES = MAX_NAME_CHARS + 32
# So many are searched faster than a set of them is made.
FEW_PLAYERS = 8
RATINGS: Any = dict[str, Points]


class Intake:
    def __init__(self, rules: dict[str, QueueRules], limits: Limits) -> None:
        self._terms: TermsCache = TermsCache(rules, limits)
        self._rules: dict[str, QueueRules] = rules
        self._limits: Limits = limits
        self._need_pings: set[str] = {
            name for name, each in rules.items() if each.settings.require_pings
        }
        self._roles: set[str] = {role for each in rules.values() for role in each.settings.roles}
        self._most_bytes: int = limits.ticket_bytes
        self._name_bytes: int = NAME_BYTES
        self._pack: Any = msgspec.msgpack.Encoder(enc_hook=plain_number).encode

    def read(self, tickets: list[Any]) -> list[Any]:
        """An Entry, a Flexible or a Rejection for each ticket, in order."""
        try:
            fields = [each if type(each) is dict else fields_of(each) for each in tickets]
            return self._entries(convert((fields,), Batch).tickets)
        except UNPACKABLE:
            if len(tickets) == 1:
                return [self._read_again(tickets[0])]
        return [self.read([ticket])[0] for ticket in tickets]

    def read_checked(self, tickets: list[Any]) -> list[Any]:
        """As `read`, for Tickets whose fields are known to be of their types."""
        try:
            return self._entries(tickets)
        except UNPACKABLE:
            return self.read(tickets)

    def _entries(self, checked: list[Any]) -> list[Any]:
        return [self._flexible(sent) if sent.queues else self._entry(sent) for sent in checked]

    def _read_again(self, ticket: object) -> Any:
        fields: dict[str, Any] = {}
        sent = None
        try:
            fields = tidy(ticket)
            sent = convert(fields, Sent)
            return self._flexible(sent) if sent.queues else self._entry(sent)
        except RecordError as error:
            is_known: bool = sent is None or not self._rules.keys().isdisjoint(
                sent.queues or (sent.queue,)
            )
            return rejection(fields, INVALID if is_known else UNKNOWN_QUEUE, str(error))
        except UNPACKABLE as error:
            return rejection(fields, INVALID, name_the_field(fields, error))

    def _entry(self, sent: Any) -> Entry:
        party_size: int = len(sent.players) if sent.backfill is None else 0
        entry = Entry(sent, self._terms.terms(sent, party_size))
        self._check_whole(entry)
        self._check_for_queue(entry)
        return entry

    def _flexible(self, sent: Any) -> Flexible:
        check_queues(sent, self._limits)
        if sent.role_ratings and self._roles:
            check_rated_roles(sent.role_ratings, self._roles)
        whole = AsSent(sent)
        party_size: int = len(sent.players)
        entries: list[Entry] = []
        left_out: dict[str, Reason] = {}
        for n in range(len(whole.queues)):
            queue = whole.queues[n]
            plain = replace(sent, queue=queue)
            try:
                entry = Entry(plain, self._terms.terms(plain, party_size))
                entry.flexible, entry.preference = whole, n
                if not entries:
                    self._check_whole(entry)
                fit_to_queue(entry, self._rules[queue])
                self._check_for_queue(entry)
            except RecordError as error:
                code = INVALID if queue in self._rules else UNKNOWN_QUEUE
                left_out[queue] = Reason(code, readable(str(error)))
                continue
            entry.move(PARK)
            entries.append(entry)
        if not entries:
            raise RecordError(why_in_no_queue(left_out))
        return Flexible(entries, left_out)

    def _check_whole(self, entry: Entry) -> None:
        limits = self._limits
        if not self._is_surely_small(entry):
            self._check_size(entry)
        if entry.priority_sec and entry.priority_sec > limits.patience_sec:
            raise RecordError(f"priority_sec is over {limits.patience_sec:g} (limits.patience_sec)")
        if len(entry.players) > 1 and len(set(entry.players)) < len(entry.players):
            twice = [p for n, p in enumerate(entry.players) if p in entry.players[:n]][0]
            raise RecordError(f"players lists {twice!r} twice")
        _check_members("ratings", entry.ratings, entry.players)
        _check_members("role_ratings", entry.role_ratings, entry.players)
        _check_members("roles", entry.roles, entry.players)
        _check_members("attributes", entry.attributes, entry.players)
        if entry.pings is not None and len(entry.pings) > limits.properties:
            raise RecordError(f"pings has over {limits.properties} regions (limits.properties)")

    def _check_for_queue(self, entry: Entry) -> None:
        queue = entry.terms.schedule.queue
        # A backfill's region is its lobby's, so it needs no pings.
        if self._need_pings and not (entry.backfill or entry.pings) and queue in self._need_pings:
            raise RecordError(f"the ticket has no pings, which {queue!r} needs (require_pings)")
        self._rules[queue].check(entry)

    def _is_surely_small(self, entry: Entry) -> bool:
        """Whether it holds only a few ASCII names beyond its terms. Any other ticket is packed,
        which also refuses half of a surrogate pair, as nothing could store that."""
        if entry.backfill is not None or entry.roles or entry.role_ratings or entry.attributes:
            return False
        names: int = 4 + len(entry.players)
        for player in entry.players:
            if not player.isascii():
                return False
        if entry.ratings is not None:
            names += len(entry.ratings)  # They are checked to be those of its players.
        if entry.pings is not None:
            names += len(entry.pings)
            for region in entry.pings:
                if not region.isascii():
                    return False
        return (
            entry.terms.size_bytes + names * self._name_bytes <= self._most_bytes
            and entry.ticket_id.isascii()
            and entry.owner.isascii()
            and entry.pool.isascii()
            and (entry.party_id is None or entry.party_id.isascii())
        )

    def _check_size(self, entry: Entry) -> None:
        personal = (entry.players, entry.ratings, entry.roles, entry.pings, entry.backfill)
        names = (entry.ticket_id, entry.owner, entry.party_id, entry.pool)
        described = (personal, names, entry.attributes, entry.role_ratings)
        size: int = entry.terms.size_bytes + len(self._pack(described))
        if entry.backfill is not None and entry.backfill.details:
            size -= self._read_details(entry, entry.backfill)
        if size > self._most_bytes:
            raise RecordError(f"the ticket is over {self._most_bytes} bytes (limits.ticket_bytes)")

    def _read_details(self, entry: Entry, request: BackfillRequest) -> int:
        """Returns their size in bytes."""
        size: int = len(self._pack(request.details))
        if size > self._limits.details_bytes:
            most = self._limits.details_bytes
            raise RecordError(f"backfill.details is over {most} bytes (limits.details_bytes)")
        self._terms.count_bytes(size)
        seated = []
        for details in request.details or ():
            profile = Profile(details.properties)
            profile.players = details.players
            if details.ratings:
                mean: float = sum(details.ratings.values()) / len(details.ratings)
                profile.rating = mean + details.party_bonus
            try:
                convert(details.ratings, RATINGS)
                convert({"party_bonus": details.party_bonus}, RATINGS)
                seated.append((profile, self._terms.asker(details.query, 0.0)))
            except (RecordError, msgspec.ValidationError) as error:
                raise RecordError(
                    f"backfill.details of {details.ticket_id!r:.80}: {error}"
                ) from None
        entry.seated = tuple(seated)
        return size


def _check_members(name: str, by_player: dict[str, Any] | None, players: tuple[str, ...]) -> None:
    if by_player is not None:
        members: Any = players if len(players) <= FEW_PLAYERS else set(players)
        for player in by_player:
            if player not in members:
                raise RecordError(f"{name} names {player!r}, who is not in players")
