"""Plain dicts or typed tickets in, checked entries or their rejections out.

Each ticket takes the same steps: its fields are checked as a `Sent`, its terms are looked up or
checked, and the two make its `Entry`, which its queue's rules then check. A batch that fails is
taken ticket by ticket, and one at fault is read again, to allow for loose JSON or to say why.
"""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import convert

from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import AsSent, Entry
from evenmatch.matcher.store.states import PARK
from evenmatch.matcher.tickets.flexible import (
    Flexible,
    check_queues,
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

# The most bytes that a lone player's ticket can take beyond its terms: five names and their keys.
NAMES_BYTES = 5 * (4 * MAX_NAME_CHARS + 32)
RATINGS: Any = dict[str, Points]


class Intake:
    def __init__(self, rules: dict[str, QueueRules], limits: Limits) -> None:
        self._terms: TermsCache = TermsCache(rules, limits)
        self._rules: dict[str, QueueRules] = rules
        self._limits: Limits = limits
        self._need_pings: set[str] = {
            name for name, each in rules.items() if each.settings.require_pings
        }
        self._surely_small: int = limits.ticket_bytes - NAMES_BYTES
        self._pack: Any = msgspec.msgpack.Encoder(enc_hook=plain_number).encode

    def read(self, tickets: list[Any]) -> list[Any]:
        """An Entry, a Flexible or a Rejection for each ticket, in order."""
        try:
            fields = [each if type(each) is dict else fields_of(each) for each in tickets]
            return [
                self._flexible(sent) if sent.queues else self._entry(sent)
                for sent in convert((fields,), Batch).tickets
            ]
        except UNPACKABLE:
            if len(tickets) == 1:
                return [self._read_again(tickets[0])]
        return [self.read([ticket])[0] for ticket in tickets]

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
        self._check_whole(entry, party_size)
        self._check_for_queue(entry)
        return entry

    def _flexible(self, sent: Any) -> Flexible:
        """`sent` is made a plain ticket of each of its queues in turn."""
        check_queues(sent, self._limits)
        whole = AsSent(sent)
        party_size: int = len(sent.players)
        entries: list[Entry] = []
        left_out: dict[str, Reason] = {}
        for n in range(len(whole.queues)):
            queue = sent.queue = whole.queues[n]
            try:
                entry = Entry(sent, self._terms.terms(sent, party_size))
                entry.flexible, entry.preference = whole, n
                if not entries:
                    self._check_whole(entry, party_size)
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

    def _check_whole(self, entry: Entry, party_size: int) -> None:
        if (
            party_size != 1
            or entry.ratings
            or entry.role_ratings
            or entry.roles
            or entry.pings
            or entry.attributes
            or entry.priority_sec
            or entry.terms.size_bytes > self._surely_small
            # Packing the names refuses half of a surrogate pair, which nothing could store.
            or not (entry.ticket_id.isascii() and entry.players[0].isascii())
            or not (entry.owner.isascii() and entry.pool.isascii())
            or not (entry.party_id is None or entry.party_id.isascii())
        ):
            self._check_players(entry)

    def _check_for_queue(self, entry: Entry) -> None:
        queue = entry.terms.schedule.queue
        # A backfill's region is its lobby's, so it needs no pings.
        if self._need_pings and not (entry.backfill or entry.pings) and queue in self._need_pings:
            raise RecordError(f"the ticket has no pings, which {queue!r} needs (require_pings)")
        self._rules[queue].check(entry)

    def _check_players(self, entry: Entry) -> None:
        limits = self._limits
        personal = (entry.players, entry.ratings, entry.roles, entry.pings, entry.backfill)
        names = (entry.ticket_id, entry.owner, entry.party_id, entry.pool)
        described = (personal, names, entry.attributes, entry.role_ratings)
        size: int = entry.terms.size_bytes + len(self._pack(described))
        if entry.backfill is not None and entry.backfill.details:
            size -= self._read_details(entry, entry.backfill)
        if size > limits.ticket_bytes:
            raise RecordError(
                f"the ticket is over {limits.ticket_bytes} bytes (limits.ticket_bytes)"
            )
        if entry.priority_sec > limits.patience_sec:
            raise RecordError(f"priority_sec is over {limits.patience_sec:g} (limits.patience_sec)")
        players = set(entry.players)
        if len(players) < len(entry.players):
            twice = [p for n, p in enumerate(entry.players) if p in entry.players[:n]][0]
            raise RecordError(f"players lists {twice!r} twice")
        _check_members("ratings", entry.ratings, players)
        _check_members("role_ratings", entry.role_ratings, players)
        _check_members("roles", entry.roles, players)
        _check_members("attributes", entry.attributes, players)
        if entry.pings and len(entry.pings) > limits.properties:
            raise RecordError(f"pings has over {limits.properties} regions (limits.properties)")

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


def _check_members(name: str, by_player: Mapping[str, Any] | None, players: set[str]) -> None:
    for player in by_player or ():
        if player not in players:
            raise RecordError(f"{name} names {player!r}, who is not in players")
