"""When a provider may be called. No I/O: the time and the calls' results are handed in.

A provider that answers 2xx has taken a server, even if we cannot use the answer, as with a wrong
`port_name`. So few calls are made at once until one has worked, and after a few such answers in a
row there is only a trial call now and then.
"""

import logging
from dataclasses import dataclass

from evenmatch.streams.services.allocator.providers import NoServerError, UnusableAnswerError

log = logging.getLogger("evenmatch.allocator")

MAX_UNUSABLE = 3
FIRST_TRIAL_SEC = 30.0
LONGEST_TRIAL_SEC = 600.0


@dataclass
class Gate:
    """For one fleet at one address."""

    name: str
    opens_at: float = 0.0
    # Why a lobby that is turned away has no server. Players may see it.
    cause: str = "the provider is slow"
    under_way: int = 0
    _works: bool = False
    _unusable: int = 0
    _trial_sec: float = FIRST_TRIAL_SEC

    @property
    def has_stopped(self) -> bool:
        return self._unusable >= MAX_UNUSABLE

    def admits(self, now: float) -> bool:
        room = self._works or self.under_way < max(MAX_UNUSABLE - self._unusable, 1)
        return room and now >= self.opens_at

    def hear(self, failure: BaseException | None, now: float) -> None:
        """A call has ended."""
        self.under_way -= 1
        if failure is None:
            if self.has_stopped:
                log.info("asking for servers again", extra={"provider": self.name})
                self.opens_at = 0.0
            self._works, self._unusable, self._trial_sec = True, 0, FIRST_TRIAL_SEC
        elif isinstance(failure, UnusableAnswerError):
            self._works, self._unusable = False, self._unusable + 1
            if self.has_stopped and now >= self.opens_at:
                self._stop(failure, now)
        elif isinstance(failure, NoServerError) and not self.has_stopped:
            self.cause = str(failure)
            if failure.is_busy:
                self.opens_at = max(self.opens_at, now + failure.retry_after_sec)

    def _stop(self, failure: UnusableAnswerError, now: float) -> None:
        facts = {"provider": self.name, "detail": failure.detail, "trial_in_sec": self._trial_sec}
        log.error("stopped asking for servers: the answers cannot be used", extra=facts)
        self.cause, self.opens_at = str(failure), now + self._trial_sec
        self._trial_sec = min(2 * self._trial_sec, LONGEST_TRIAL_SEC)
