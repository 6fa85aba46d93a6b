"""A deployment reached through its topics."""

from collections import deque
from contextlib import ExitStack, closing
from functools import partial
from typing import Self

from evenmatch.rehearsal.messages import News, Receipt, Request, Told
from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import Status
from evenmatch.schemas.settings import Settings
from evenmatch.streams.cluster.connection import ClusterError
from evenmatch.streams.cluster.follower import Follower
from evenmatch.streams.cluster.topics import Topics
from evenmatch.streams.wire.codec import Codec
from evenmatch.streams.wire.sender import Sender

# Of a thousand records each. Past this, players get their turn before more is read.
MOST_BATCHES_AT_ONCE = 20


class KafkaReader:
    """All that the services say of one rehearsal from now on."""

    def __init__(self, settings: Settings, run_id: str) -> None:
        topics = Topics(settings.kafka)
        self._run_id = run_id
        self.codec = Codec(settings.kafka, settings.limits)
        self._follower = Follower(
            settings.kafka, [topics.statuses, topics.lobbies, topics.backfills, topics.outcomes]
        )
        if missing := self._follower.missing:
            self.close()
            raise ClusterError(
                f"topic {missing[0]} does not exist, or this needs Describe on it. "
                "Do the services run, and is kafka.prefix right?"
            )

    def take(self) -> list[Told]:
        told: list[Told] = []
        mark = self._run_id.encode()
        for _ in range(MOST_BATCHES_AT_ONCE):
            if not (messages := self._follower.poll(0)):
                break
            for message in messages:
                # Real players' records are passed over without the cost of decoding them.
                if mark in (value := message.value() or b""):
                    records = self.codec.read(message.topic() or "", value)
                    told += [r for r in records if isinstance(r, Told) and self._is_ours(r)]
        return told

    def close(self) -> None:
        self._follower.close()
        self.codec.close()

    def _is_ours(self, record: Told) -> bool:
        """The matcher's own backfill tickets have statuses too, which no player hears."""
        if not isinstance(record, Status):
            return True
        # A resend that comes after its game is rejected, which is no news of the ticket itself.
        return self._run_id in (record.owner or "") and not record.is_of_a_second_ticket


class KafkaLink:
    def __init__(self, settings: Settings, run_id: str) -> None:
        with ExitStack() as opened:
            self._reader = opened.enter_context(closing(KafkaReader(settings, run_id)))
            self._sender = opened.enter_context(closing(Sender(settings.kafka)))
            self._opened = opened.pop_all()
        # Filled from the sender's thread.
        self._receipts: deque[Receipt] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def send(self, request: Request) -> None:
        self._sender.send(self._reader.codec.encode(request), partial(self._delivered, request))

    def take_news(self) -> list[News]:
        receipts = [self._receipts.popleft() for _ in range(len(self._receipts))]
        return [*receipts, *self._reader.take()]

    def _delivered(self, request: Request, error: EvenmatchError | None) -> None:
        self._receipts.append(Receipt(request, str(error) if error else None))
