"""What a pool remembers for a while: ended ids, early cancels, conduct and rivals."""

from collections import deque
from hashlib import blake2b
from math import inf
from typing import Any
from zlib import crc32

from evenmatch.matcher.rules.rule import NO_ONE
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.pages import HeadStart, Offence, Page, PageLobbies, Rivalry
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.queue_settings import QueueSettings

# Begins an id that is kept only as a digest, because it held the name of a player who was erased.
VEILED = "\0"
NO_MARK = 0
LARGEST_MARK = 65535


class Memory:
    def __init__(self, limits: Limits) -> None:
        self.ended: dict[str, Any] = {}  # by id, the ticket's mark; negated if it was seated
        self.cancelled: set[str] = set()
        self.cooldowns: dict[str, Any] = {}  # by player, from queues that count no offences
        self.offences: dict[str, list[Offence]] = {}
        self.head_starts: dict[str, HeadStart] = {}
        self.rivalries: dict[str, list[Rivalry]] = {}
        self.pages: deque[Page] = deque()
        self.page_lobbies: dict[Page, PageLobbies] = {}
        self.rewritten: set[Page] = set()
        self.forgotten_pages: int = 0
        self.has_veiled_ids: bool = False
        self._window_sec: float = limits.ticket_memory_sec
        self._open_page: Page | None = None
        self._open_at: float = 0.0

    def next_due(self) -> float:
        due: float = self.pages[0].at + self._window_sec if self.pages else inf
        return due

    def has_ended(self, ticket_id: str) -> bool:
        return ticket_id in self.ended or (self.has_veiled_ids and veiled(ticket_id) in self.ended)

    def was_cancelled(self, ticket_id: str) -> bool:
        if not self.cancelled:
            return False
        return ticket_id in self.cancelled or veiled(ticket_id) in self.cancelled

    def ended_as_another(self, ticket_id: str, mark: int) -> bool:
        """Whether the ticket that ended under this id surely had other players or another queue."""
        known: int = abs(self._mark(ticket_id))
        return NO_MARK not in (known, mark) and known != mark

    def was_seated(self, ticket_id: str) -> bool:
        return self._mark(ticket_id) < NO_MARK

    def _mark(self, ticket_id: str) -> int:
        mark: int = self.ended.get(ticket_id) or self.ended.get(veiled(ticket_id), NO_MARK)
        return mark

    def end(self, ticket_id: str, mark: Any, now: float) -> None:
        page = self._page(now)
        page.ended.append(ticket_id)
        page.marks.append(mark)
        self.ended[ticket_id] = mark

    def cancel_early(self, ticket_id: str, now: float) -> None:
        self._page(now).cancelled.append(ticket_id)
        self.cancelled.add(ticket_id)

    def note_server(self, lobby_id: str, connection: str, now: float) -> None:
        self._page(now).servers.append((lobby_id, connection))

    def cool_down(self, player: str, until: float, now: float) -> None:
        self._page(now).cooldowns.append((player, until))
        self.cooldowns[player] = max(until, self.cooldowns.get(player, -inf))

    def punish(self, player: str, queue: QueueSettings, lobby_id: str | None, now: float) -> None:
        """For dodging one of the queue's ready checks or, with a lobby, for leaving it."""
        cooldowns = queue.cooldowns
        if not queue.counts_offences:
            if cooldowns[0]:
                self.cool_down(player, now + cooldowns[0], now)
            return
        earlier: int = 0
        for offence in self.offences.get(player, ()):
            earlier += now < min(offence.forgiven_at, offence.at + queue.forgive_sec)
        until: float = now + cooldowns[min(earlier, len(cooldowns) - 1)]
        self._note_offence(Offence(player, now, until, now + queue.forgive_sec, lobby_id), now)

    def offence_in(self, player: str, lobby_id: str) -> Offence | None:
        for offence in self.offences.get(player, ()):
            if offence.lobby_id == lobby_id:
                return offence
        return None

    def pardon(self, offence: Offence) -> None:
        self._unindex_offence(offence)
        for page in reversed(self.pages):
            if offence in page.offences:
                page.offences.remove(offence)
                self.rewritten.add(page)
                return

    def give_head_start(self, player: str, seconds: float, seated_at: float, now: float) -> None:
        head_start = self.head_starts[player] = HeadStart(player, seconds, seated_at)
        self._page(now).head_starts.append(head_start)

    def note_rivals(self, rivalry: Rivalry, now: float) -> None:
        self._page(now).rivalries.append(rivalry)
        self._index_rivals(rivalry)

    def cools_until(self, entry: Entry) -> float:
        """Until when it sits out: for a player's cooldown, or as aborts keep returning it."""
        until: float = -inf if entry.origin is None else entry.origin.not_before
        if (self.cooldowns or self.offences) and entry.backfill is None:
            for player in entry.players:
                until = max(until, self.cooldown_of(player))
        return until

    def cooldown_of(self, player: str) -> float:
        """When it ends, or ended."""
        until: float = self.cooldowns.get(player, -inf)
        for offence in self.offences.get(player, ()):
            until = max(until, offence.cools_until)
        return until

    def knows_of_cooldowns(self) -> bool:
        return len(self.cooldowns) > 0 or len(self.offences) > 0

    def rivals_of(self, players: tuple[str, ...], now: float) -> frozenset[str]:
        if not self.rivalries:
            return NO_ONE
        rivals: set[str] = set()
        for player in players:
            for rivalry in self.rivalries.get(player, ()):
                for team in rivalry.teams:
                    if now < rivalry.until and player not in team:
                        rivals.update(team)
        return frozenset(rivals)

    def close_page(self) -> None:
        """Keep later facts off the last page, which has been stored."""
        self._open_page = None

    def reopen(self, page: Page) -> None:
        """Take a stored page back. They must come in their first order."""
        self.pages.append(page)
        self.ended.update(zip(page.ended, page.marks or [NO_MARK] * len(page.ended)))
        self.cancelled.update(page.cancelled)
        self.has_veiled_ids = self.has_veiled_ids or VEILED in "".join(page.ended)
        for player, until in page.cooldowns:
            self.cooldowns[player] = max(until, self.cooldowns.get(player, -inf))
        for rivalry in page.rivalries:
            self._index_rivals(rivalry)
        for offence in page.offences:
            self.offences.setdefault(offence.player, []).append(offence)
        for head_start in page.head_starts:
            self.head_starts[head_start.player] = head_start

    def forget(self, now: float) -> None:
        outlasting: list[Page] = []
        while self.next_due() <= now:
            page = self.pages.popleft()
            self.forgotten_pages += 1
            self._unindex(page)
            if page.cooldowns or page.rivalries or page.offences:
                outlasting.append(page)
        if not self.pages:
            self.close_page()
        for page in outlasting:
            self._carry_over(page, now)

    def _carry_over(self, page: Page, now: float) -> None:
        for player, until in page.cooldowns:
            if until > now:
                self.cool_down(player, until, now)
        for rivalry in page.rivalries:
            if rivalry.until > now:
                self.note_rivals(rivalry, now)
        for offence in page.offences:
            if max(offence.cools_until, offence.forgiven_at) > now:
                self._note_offence(offence, now)

    def _note_offence(self, offence: Offence, now: float) -> None:
        self._page(now).offences.append(offence)
        self.offences.setdefault(offence.player, []).append(offence)

    def _unindex_offence(self, offence: Offence) -> None:
        self.offences[offence.player].remove(offence)
        if not self.offences[offence.player]:
            del self.offences[offence.player]

    def _page(self, now: float) -> Page:
        if self._open_page is None or self._open_at != now:
            self._open_page, self._open_at = Page(now), now
            self.pages.append(self._open_page)
        return self._open_page

    def _index_rivals(self, rivalry: Rivalry) -> None:
        for team in rivalry.teams:
            for player in team:
                self.rivalries.setdefault(player, []).append(rivalry)

    def _unindex(self, page: Page) -> None:
        self.rewritten.discard(page)
        self.page_lobbies.pop(page, None)
        for ticket_id in page.ended:
            self.ended.pop(ticket_id, None)
        self.cancelled.difference_update(page.cancelled)
        for player, until in page.cooldowns:
            if self.cooldowns.get(player, inf) <= until:
                del self.cooldowns[player]
        for offence in page.offences:
            self._unindex_offence(offence)
        for head_start in page.head_starts:
            if self.head_starts.get(head_start.player) is head_start:
                del self.head_starts[head_start.player]
        for rivalry in page.rivalries:
            for team in rivalry.teams:
                for player in team:
                    self.rivalries[player].remove(rivalry)
                    if not self.rivalries[player]:
                        del self.rivalries[player]


def mark_of(players: tuple[str, ...], queue: str) -> int:
    """A short checksum, by which an ended ticket sent again is told from another with its id."""
    return _mark_after(players, crc32(queue.encode()))


def _mark_after(players: tuple[str, ...], checksum: Any) -> int:
    for player in players:
        checksum = crc32(player.encode(), checksum)
    whole_sum: int = checksum
    return whole_sum % LARGEST_MARK + 1


def entry_mark(entry: Entry) -> int:
    """A backfill has none, since its players change."""
    if entry.flexible is not None:
        return mark_of(entry.players, "".join(entry.flexible.queues))
    if entry.backfill is not None:
        return NO_MARK
    return _mark_after(entry.players, entry.terms.schedule.queue_checksum)


def veiled(ticket_id: str) -> str:
    return VEILED + blake2b(ticket_id.encode(errors="surrogatepass"), digest_size=16).hexdigest()
