"""One rehearsal: news goes to the players, their servers and the judge, and requests come out.

It has no clock and does no I/O, so it can be played against a matcher in the same process too.
"""

from collections.abc import Iterable
from math import inf

from evenmatch.rehearsal.cast import draw_cast
from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.judge import RECHECK_SEC, Judge
from evenmatch.rehearsal.messages import News, Request
from evenmatch.rehearsal.plan import Plan
from evenmatch.rehearsal.players import Players
from evenmatch.rehearsal.servers import Servers
from evenmatch.rehearsal.stage import Stage
from evenmatch.schemas.records import Backfill, Lobby, Outcome, Status

# Once nothing is owed it listens this much longer, for news that should not come.
LAST_WORD_SEC = 1.0
# A cancel may cross a match, whose finish may cross an abort: each takes a round of news.
CLEANING_UP_ROUNDS = 4


class Play:
    def __init__(self, plan: Plan, deployed: Deployed) -> None:
        queues = plan.queues_among(deployed.queues)
        self.plan, self.queues = plan, list(queues)
        self.judge = Judge(plan.news_sec, deployed)
        self._stage = Stage(plan)
        self.players = Players(self._stage, draw_cast(plan, queues), queues)
        self.servers = Servers(self._stage, self.players)
        self.closed_at = inf
        self._busy_at = 0.0

    @property
    def is_over(self) -> bool:
        latest = self.closed_at + CLEANING_UP_ROUNDS * (self.plan.news_sec + RECHECK_SEC)
        return self._stage.now > min(max(self.closed_at, self._busy_at) + LAST_WORD_SEC, latest)

    def step(self, news: Iterable[News], now: float) -> list[Request]:
        """`now` is in seconds from the start."""
        self._stage.now = now
        for each in news:
            self.judge.heard(each, now)
            if isinstance(each, Status):
                if visit := self.players.hear(each):
                    self.servers.hear_status(visit, each)
            elif isinstance(each, Lobby | Backfill):
                self.servers.hear_seating(each)
            elif isinstance(each, Outcome):
                self.servers.hear_outcome(each)
        if now >= self.plan.seconds or self.servers.real_server:
            self.close()
        self.players.arrive()
        requests = self._stage.act()
        for request in requests:
            self.judge.sent(request, now)
        self.judge.look_over(now)
        if self.judge.still_open:
            self._busy_at = now
        return requests

    def close(self) -> None:
        """No one queues any more, every ticket is cancelled, and every game is finished."""
        if not self._stage.is_closing:
            self._stage.is_closing, self.closed_at = True, self._stage.now
            self.judge.close(self.closed_at)
            self.players.cancel_all()
            self.servers.call_off_all()
