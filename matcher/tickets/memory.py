"""What a pool remembers for a while: ended ids, early cancels, cooldowns and rivals."""

from collections import deque
from hashlib import blake2b
from math import inf
from typing import Any
from zlib import crc32

from evenmatch.matcher.rules.rule import NO_ONE
from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.pages import Page, PageLobbies, Rivalry
from evenmatch.schemas.limits import Limits

# Begins an id that is kept only as a digest, because it held the name of a player who was erased.
VEILED = "\0"
NO_MARK = 0
LARGEST_MARK = 65535


class Memory:
    def __init__(self, limits: Limits) -> None:
        self.ended: dict[str, Any] = {}  # by id, the ticket's mark; negated if it was seated
        self.cancelled: set[str] = set()
        self.cooldowns: dict[str, Any] = {}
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

    def end(self, ticket_ids: list[str], marks: list[Any], now: float) -> None:
        page = self._page(now)
        page.ended += ticket_ids
        page.marks += marks
        for n in range(len(ticket_ids)):
            self.ended[ticket_ids[n]] = marks[n]

    def cancel_early(self, ticket_id: str, now: float) -> None:
        self._page(now).cancelled.append(ticket_id)
        self.cancelled.add(ticket_id)

    def note_server(self, lobby_id: str, connection: str, now: float) -> None:
        self._page(now).servers.append((lobby_id, connection))

    def cool_down(self, player: str, until: float, now: float) -> None:
        self._page(now).cooldowns.append((player, until))
        self.cooldowns[player] = max(until, self.cooldowns.get(player, -inf))

    def note_rivals(self, rivalry: Rivalry, now: float) -> None:
        self._page(now).rivalries.append(rivalry)
        self._index_rivals(rivalry)

    def cools_until(self, entry: Entry) -> float:
        """Until when it sits out: after a failed ready check, or as aborts keep returning it."""
        until: float = -inf if entry.origin is None else entry.origin.not_before
        if self.cooldowns and entry.backfill is None:
            for player in entry.players:
                until = max(until, self.cooldowns.get(player, -inf))
        return until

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

    def forget(self, now: float) -> None:
        outlasting: list[Page] = []
        while self.next_due() <= now:
            page = self.pages.popleft()
            self.forgotten_pages += 1
            self._unindex(page)
            if page.cooldowns or page.rivalries:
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
        for rivalry in page.rivalries:
            for team in rivalry.teams:
                for player in team:
                    self.rivalries[player].remove(rivalry)
                    if not self.rivalries[player]:
                        del self.rivalries[player]


def mark_of(players: tuple[str, ...], queue: str) -> int:
    """A short checksum, by which an ended ticket sent again is told from another with its id."""
    checksum: int = crc32((queue + "".join(players)).encode())
    return checksum % LARGEST_MARK + 1


def entry_mark(entry: Entry) -> int:
    """A backfill has none, since its players change."""
    return mark_of(entry.players, entry.terms.schedule.queue) if entry.backfill is None else NO_MARK


def veiled(ticket_id: str) -> str:
    return VEILED + blake2b(ticket_id.encode(errors="surrogatepass"), digest_size=16).hexdigest()
