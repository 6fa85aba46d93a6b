"""Keeps the history of each ticket and lobby, sees that news comes in time, and has them reviewed.

It is given only what the players and their servers sent and heard. A history is reviewed some time
after its last news, when all that bears on it has come, and is then dropped.
"""

import re
from collections import Counter, OrderedDict, deque
from math import inf

from evenmatch.rehearsal.conduct import Conduct, Offence
from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.figures import FIRST_STATUS, STILL_WAITING, Figures
from evenmatch.rehearsal.history import Asked, History, LobbyHistory, TicketHistory
from evenmatch.rehearsal.messages import (
    Command,
    News,
    Receipt,
    Request,
    ShownState,
    Unreadable,
    outcome_key,
)
from evenmatch.rehearsal.owed import lobby_goes_on, owed_to
from evenmatch.rehearsal.promises import (
    Breach,
    Promise,
    review_fairness,
    review_lobby,
    review_status,
    review_ticket,
)
from evenmatch.schemas.records import (
    Backfill,
    Cancel,
    Leave,
    Lobby,
    Outcome,
    Status,
    Ticket,
)

EVIDENCE_KEPT = 5
RECHECK_SEC = 2.0
_BLOCKED_NAME = re.compile(r'"([^"]+)"')


class Judge:
    def __init__(self, news_sec: float, deployed: Deployed) -> None:
        self.figures = Figures()
        self.broken = Counter[Promise]()
        self.evidence: dict[Promise, list[str]] = {}
        self._news_sec, self._deployed = news_sec, deployed
        self._conduct = Conduct(deployed)
        self._closed_at = inf
        self._tickets: dict[str, TicketHistory] = {}
        self._lobbies: dict[str, LobbyHistory] = {}
        self._unanswered = OrderedDict[tuple[str, str], Asked]()
        # Each with the time at which it was last looked at, oldest first.
        self._open: deque[tuple[float, History]] = deque()
        self._to_review: deque[tuple[float, History]] = deque()

    @property
    def still_open(self) -> int:
        """Tickets, lobbies and commands of which more is to be heard."""
        return len(self._open) + len(self._unanswered)

    def sent(self, request: Request, now: float) -> None:
        if isinstance(request, Ticket):
            if request.ticket_id not in self._tickets:
                query = request.queries[0].query if request.queries else ""
                history = TicketHistory(request, now, frozenset(_BLOCKED_NAME.findall(query)))
                self._tickets[request.ticket_id] = history
                self._open.append((now, history))
                self.figures.counts["tickets"] += 1
                self.figures.counts["tickets in several queues"] += bool(request.queues)
                self.figures.counts["tickets with a head start"] += bool(request.priority_sec)
        elif isinstance(request, Cancel):
            if cancelled := self._tickets.get(request.ticket_id):
                cancelled.cancel = Asked(request, now)
        elif isinstance(request, Command):
            key, lobby = outcome_key(request), self._lobby(request.lobby_id or "", now)
            asked = self._unanswered.setdefault(key, Asked(request, now))
            lobby.asked.setdefault(key[0], asked)
            if isinstance(request, Leave):
                self._conduct.suspects.update(request.players)
                for history in lobby.told.values():
                    if history.ticket.players == request.players:
                        lobby.leaves.setdefault(history, asked)

    def heard(self, news: News, now: float) -> None:
        match news:
            case Status():
                self._hear_status(news, now)
            case Receipt():
                self._hear_receipt(news, now)
            case Outcome():
                self._hear_outcome(news, now)
            case Lobby() | Backfill():
                self._hear_seating(news, now)
            case ShownState():
                self._lobby(news.lobby_id, now).shown_state = news.state
            case Unreadable():
                self.breach(Breach(Promise.NEWS, news.cause))

    def look_over(self, now: float) -> None:
        """Sets aside the histories that are whole or overdue, and reviews earlier ones."""
        late = now - self._news_sec
        while self._open and self._open[0][0] + RECHECK_SEC <= now:
            history = self._open.popleft()[1]
            (self._open if self._goes_on(history, late) else self._to_review).append((now, history))
        while self._unanswered and next(iter(self._unanswered.values())).sent_at < late:
            of, command_id = self._unanswered.popitem(last=False)[0]
            silence = f"the {of} {command_id} got no outcome within {self._news_sec:g} s"
            self.breach(Breach(Promise.ANSWERED, silence))
        while self._to_review and self._to_review[0][0] < late - self._news_sec:
            self._review(self._to_review.popleft()[1])

    def close(self, now: float) -> None:
        """The cancels and finishes from here on are cleaning up, which is judged but not timed."""
        self._closed_at = now
        for history in (each for _, each in self._open if isinstance(each, TicketHistory)):
            if not (history.has_connected or history.ending or history.cancel):
                self.figures.waits.add(STILL_WAITING, now - history.sent_at)

    def conclude(self) -> None:
        """Reviews all that is left. Whatever is still owed now is overdue."""
        for _, history in self._open:
            self._goes_on(history, late=inf)
        self._to_review += self._open
        while self._to_review:
            self._review(self._to_review.popleft()[1])

    def breach(self, breach: Breach) -> None:
        self.broken[breach.promise] += 1
        if self.broken[breach.promise] <= EVIDENCE_KEPT:
            self.evidence.setdefault(breach.promise, []).append(breach.evidence)

    def _goes_on(self, history: History, late: float) -> bool:
        if isinstance(history, LobbyHistory):
            return lobby_goes_on(history, late)
        if (owed := owed_to(history)) and owed.since < late:
            silence = f"did not hear {owed.what} within {self._news_sec:g} s"
            self.breach(Breach(Promise.NEWS, f"ticket {history.ticket.ticket_id} {silence}"))
            return False
        return owed is not None

    def _review(self, history: History) -> None:
        if isinstance(history, LobbyHistory):
            breaches = [
                *review_lobby(history, self._tickets),
                *review_fairness(history, self._deployed),
            ]
            del self._lobbies[history.lobby_id]
        else:
            breaches = list(review_ticket(history))
            breaches += [Breach(Promise.COOLDOWN, it) for it in self._conduct.faults_of(history)]
            for ticket_id in (history.ticket.ticket_id, *history.later_ids):
                del self._tickets[ticket_id]
        for breach in breaches:
            self.breach(breach)

    def _lobby(self, lobby_id: str, now: float) -> LobbyHistory:
        if (lobby := self._lobbies.get(lobby_id)) is None:
            lobby = self._lobbies[lobby_id] = LobbyHistory(lobby_id, now)
            self._open.append((now, lobby))
        return lobby

    def _hear_seating(self, seating: Lobby | Backfill, now: float) -> None:
        self._lobby(seating.lobby_id, now).seatings.append((seating, now))
        counts = self.figures.counts
        counts["lobbies" if isinstance(seating, Lobby) else "backfills"] += 1
        counts["seats with a party bonus"] += sum(bool(it.party_bonus) for it in seating.details)
        if isinstance(seating, Lobby):
            counts["lobbies with bots"] += any(team.open_seats for team in seating.teams)
            counts["lobbies of an experiment's trial"] += seating.arm == "trial"
            if self._deployed.queue_of(seating) is None:
                counts["lobbies under later settings, whose limits are unchecked"] += 1
                self._conduct.have_settings_changed = True

    def _hear_status(self, status: Status, now: float) -> None:
        if (history := self._tickets.get(status.owner or "")) is None:
            if status.status == "matched":
                late = f"ticket {status.owner} was seated in {status.lobby_id} long after its end"
                self.breach(Breach(Promise.SEATED_TWICE, late))
            return
        figures = self.figures
        if status.ticket_id not in self._tickets:
            self._tickets[status.ticket_id] = history
            history.later_ids += (status.ticket_id,)
        if history.latest is None:
            figures.delays.add(FIRST_STATUS, now - history.sent_at)
        self._note_conduct(history, status)
        if history.latest is None or status.at >= history.latest.at:
            history.latest, history.heard_at = status, now
        for breach in review_status(history, status, now):
            self.breach(breach)
        if status.status == "proposed":
            figures.counts["tickets asked if ready"] += 1
        elif status.status == "matched":
            lobby = self._lobby(status.lobby_id or "", now)
            history.seats[lobby], lobby.told[status.ticket_id] = status, history
            figures.counts["seats with a block list"] += bool(history.blocked)
        elif status.status == "assigned":
            self._hear_connection(history, status, now)
        elif status.status != "queued" and history.ending is None:
            history.ending = status
            self._count_ending(history, status, now)

    def _note_conduct(self, history: TicketHistory, status: Status) -> None:
        was_asked = history.latest is not None and history.latest.status == "proposed"
        if status.status == "queued" and (status.cools_until or history.told_to_sit_out):
            self.figures.counts["tickets in a cooldown"] += not history.told_to_sit_out
            history.told_to_sit_out += (status,)
        elif status.status == "cancelled" and (was_asked or status.at_fault):
            self._conduct.suspects.update(status.players)
            dodgers = {*status.at_fault} & {*status.players}
            self._conduct.note(dodgers, Offence(status.at, status.queue))

    def _count_ending(self, history: TicketHistory, status: Status, now: float) -> None:
        if history.cancel and status.status == "cancelled":
            if history.cancel.sent_at >= self._closed_at:
                return
            if not history.seats:
                self.figures.delays.add("cancel to its status", now - history.cancel.sent_at)
        cause = status.reason if status.status == "rejected" else status.code
        self.figures.endings[f"{status.status}: {cause}" if cause else status.status] += 1

    def _hear_connection(self, history: TicketHistory, status: Status, now: float) -> None:
        lobby = self._lobby(status.lobby_id or "", now)
        lobby.connections.append(status)
        if not history.has_connected:
            history.has_connected = True
            self.figures.waits.add(status.queue, now - history.sent_at)

    def _hear_receipt(self, receipt: Receipt, now: float) -> None:
        request, refusal, asked = *receipt, None
        if isinstance(request, Ticket) and (history := self._tickets.get(request.ticket_id)):
            if history.was_taken and refusal:
                # The gateway refuses a copy once the first has played its game. Nothing is lost.
                self.figures.refusals["a ticket's second copy"] += 1
                return
            history.was_taken = not refusal
        elif isinstance(request, Cancel) and (history := self._tickets.get(request.ticket_id)):
            asked = history.cancel
        elif isinstance(request, Command):
            asked = self._unanswered.get(outcome_key(request))
            if refusal:
                self._unanswered.pop(outcome_key(request), None)
        if refusal:
            kind = request.__struct_config__.tag
            self.breach(Breach(Promise.ANSWERED, f"the {kind} was not taken: {refusal}"))
        elif asked:
            asked.received_at = min(asked.received_at, now)

    def _hear_outcome(self, outcome: Outcome, now: float) -> None:
        if asked := self._unanswered.pop((outcome.of, outcome.id), None):
            asked.outcome, asked.received_at = outcome, min(asked.received_at, now)
            if asked.sent_at < self._closed_at:
                self.figures.delays.add(f"{outcome.of} to its outcome", now - asked.sent_at)
        if not outcome.done:
            self.figures.refusals[f"{outcome.of}: {outcome.code}"] += 1
            if outcome.code in ("invalid", "internal_error"):
                refusal = f"the {outcome.of} {outcome.id} was sound, and refused: {outcome.reason}"
                self.breach(Breach(Promise.ANSWERED, refusal))
        elif outcome.lobby_id and not outcome.repeat:
            done = (lobby := self._lobby(outcome.lobby_id, now)).done
            done.setdefault(outcome.of, (outcome, now))
            if outcome.of == "leave":
                queue = lobby.seatings[0][0].queue if lobby.seatings else ""
                self._conduct.note(outcome.players, Offence(outcome.at, queue, lobby.lobby_id))
            elif outcome.of == "abort" and lobby.leaves:
                self._conduct.aborted.add(lobby.lobby_id)
            if outcome.of == "leave" and outcome.state == "finished":  # The last player has left.
                done.setdefault("finish", (outcome, now))
            self.figures.counts["finishes" if outcome.of == "finish" else f"{outcome.of}s"] += 1
