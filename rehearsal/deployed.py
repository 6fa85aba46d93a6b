"""The queues that were in force as a rehearsal began, by which its lobbies are judged."""

from collections.abc import Mapping

from msgspec import Struct

from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import Lobby

Queues = Mapping[str, QueueSettings]


class Deployed(Struct, frozen=True):
    """`version` is that of the live settings. `trial` is the other arm of a running experiment."""

    queues: Queues
    version: int | None = None
    trial: Queues | None = None

    def queue_of(self, lobby: Lobby) -> QueueSettings | None:
        """None if it formed under settings that came later."""
        queues = self.trial if lobby.arm == "trial" else self.queues
        is_known = queues is not None and lobby.settings_version == self.version
        return queues.get(lobby.queue) if queues and is_known else None

    def arms_of(self, name: str) -> list[QueueSettings]:
        """A queue's settings in each arm. An arm that lacks the queue sets no key."""
        arms = [self.queues] if self.trial is None else [self.queues, self.trial]
        return [queues.get(name) or QueueSettings() for queues in arms]
