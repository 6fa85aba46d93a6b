"""Who dodged or left a game, and whether they sat out the cooldown that this earned.

All times here are the matcher's.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.fairness import ROUNDING_SEC
from evenmatch.rehearsal.history import TicketHistory
from evenmatch.schemas.queue_settings import QueueSettings

OFFENCES_KEPT = 64  # of each player


class Offence(NamedTuple):
    at: float
    queue: str
    # The game that was left, or None for a ready check that was failed.
    lobby_id: str | None = None


class Conduct:
    def __init__(self, deployed: Deployed) -> None:
        self._deployed = deployed
        self._offences: defaultdict[str, list[Offence]] = defaultdict(list)
        # Also those whose deed the matcher may count or not, such as a cancel in a ready check.
        self.suspects: set[str] = set()
        # Lobbies whose abort takes back the offence of having left them.
        self.aborted: set[str] = set()
        # Once they have, a cooldown may be of any length, and only what a ticket was told binds.
        self.have_settings_changed = False

    def note(self, players: Iterable[str], offence: Offence) -> None:
        for player in players:
            own = self._offences[player]
            if offence.lobby_id is None or all(each.lobby_id != offence.lobby_id for each in own):
                insort(own, offence, key=attrgetter("at"))
                del own[:-OFFENCES_KEPT]

    def faults_of(self, history: TicketHistory) -> Iterator[str]:
        name = f"ticket {history.ticket.ticket_id}"
        for status in history.seats.values():
            seated = f"{name} was seated in {status.lobby_id}"
            told = [each for each in history.told_to_sit_out if each.at <= status.at]
            if told and status.at < (until := told[-1].cools_until or 0) - ROUNDING_SEC:
                yield f"{seated} {until - status.at:.1f} s before its cooldown's stated end"
            for player in () if self.have_settings_changed else status.players:
                for offence, least_sec in self._cooldowns_of(player):
                    if 0 < (since_sec := status.at - offence.at) < least_sec - ROUNDING_SEC:
                        deed = "left a game" if offence.lobby_id else "failed a ready check"
                        after = f"{since_sec:.1f} s after {player} {deed}"
                        yield f"{seated} {after}, for which the cooldown is {least_sec:g} s"
        if history.told_to_sit_out and self.suspects.isdisjoint(history.ticket.players):
            yield f"{name} was given a cooldown, though none of its players had dodged or left"

    def _cooldowns_of(self, player: str) -> Iterator[tuple[Offence, float]]:
        """During an experiment an offence may have met either arm, so the milder one counts."""
        counted: list[float] = []
        for offence in self._offences.get(player, ()):
            if offence.lobby_id in self.aborted:
                continue
            arms = self._deployed.arms_of(offence.queue)
            yield offence, min(_cooldown_sec(queue, offence, counted) for queue in arms)
            if all(queue.counts_offences for queue in arms):
                counted.append(offence.at)


def _cooldown_sec(queue: QueueSettings, offence: Offence, earlier_at: list[float]) -> float:
    if offence.lobby_id and not queue.counts_offences:
        return 0.0
    earlier = sum(offence.at - at < queue.forgive_sec - ROUNDING_SEC for at in earlier_at)
    return queue.cooldowns[min(earlier, len(queue.cooldowns) - 1)]
