"""What players and game servers act through: a clock, dice and an outbox. No I/O."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from random import Random

from evenmatch.rehearsal.messages import Request
from evenmatch.rehearsal.plan import Plan


class Stage:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.random = Random(f"{plan.seed} play")
        self.now = 0.0
        self.is_closing = False
        self._outbox: list[Request] = []
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers = count()

    def happens(self, chance: float) -> bool:
        return self.random.random() < chance

    def new_id(self, kind: str) -> str:
        return f"rehearsal-{self.plan.run_id}-{kind}{next(self._numbers)}"

    def send(self, request: Request) -> None:
        self._outbox.append(request)

    def within(self, span_sec: tuple[float, float], action: Callable[[], None]) -> None:
        due = self.now + self.random.uniform(*span_sec)
        heappush(self._timers, (due, next(self._numbers), action))

    def act(self) -> list[Request]:
        """Does all that is due, and returns what is to be sent."""
        while self._timers and self._timers[0][0] <= self.now:
            heappop(self._timers)[2]()
        requests, self._outbox = self._outbox, []
        return requests
