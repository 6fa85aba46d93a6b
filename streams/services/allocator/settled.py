"""The lobbies that need no server any more, by `outcomes`: they have one, or they have ended."""

import logging
import time
from collections import OrderedDict
from contextlib import suppress

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Lobby, Outcome
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.follower import Follower
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

log = logging.getLogger("evenmatch.allocator")

# Outcomes bear the matcher's clock.
CLOCK_MARGIN_SEC = 60.0
_LOAD_WAIT_SEC = 0.05
_POLLS_PER_TURN = 20


class SettledLobbies:
    """It only spares servers. The matcher refuses what is sent for a lobby that this has missed."""

    def __init__(self, settings: Settings, give_up_sec: float) -> None:
        # No call is made for an older lobby.
        self._keep_sec = give_up_sec + CLOCK_MARGIN_SEC
        self._topic = Topics(settings.kafka).outcomes
        self._codec = Codec(settings.kafka, settings.limits, looks_on=True)
        self._follower = Follower(settings.kafka, [self._topic], time.time() - self._keep_sec)
        self._heard_at: OrderedDict[tuple[str | None, str | None], float] = OrderedDict()
        self._is_loaded = False

    def __contains__(self, lobby: Lobby) -> bool:
        return (lobby.pool, lobby.lobby_id) in self._heard_at

    def follow(self) -> bool:
        """False until what was there at the start has been read. After that it never waits."""
        now = time.monotonic()
        for _ in range(_POLLS_PER_TURN):
            messages = self._follower.poll(0 if self._is_loaded else _LOAD_WAIT_SEC)
            try:
                for message in messages:
                    self._hear(message.value(), now)
            except SchemaUnavailableError as error:
                log.warning("skipped some outcomes", extra={"cause": str(error)})
            if not messages:
                break
        while self._heard_at and next(iter(self._heard_at.values())) < now - self._keep_sec:
            self._heard_at.popitem(last=False)
        self._is_loaded |= self._follower.caught_up
        return self._is_loaded

    def close(self) -> None:
        self._follower.close()
        self._codec.close()

    def _hear(self, value: bytes | None, now: float) -> None:
        with suppress(RecordError):
            for outcome in self._codec.read(self._topic, value):
                if isinstance(outcome, Outcome) and outcome.state not in (None, "formed"):
                    self._heard_at.setdefault((outcome.pool, outcome.lobby_id), now)
