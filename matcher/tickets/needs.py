"""Whom one queue could use at this moment, as far as can be told without a search."""

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.lane import Lane
from evenmatch.matcher.tickets.shares import QueueAccount

# The longest that a ticket is held for a queue with no target wait.
HOLD_SEC = 30.0
# A ticket that has waited this share of the hold calls for others. The rest is the time they have.
OVERDUE_SHARE = 2 / 3
MOST_CALLERS = 8
# A role is crowded once its players would fill this many times as many lobbies as the scarcest
# role's, and so many more. They are counted among so many of the longest waits.
CROWDED_TIMES = 2.0
CROWDED_LOBBIES = 1.5
ROLES_COUNTED_AMONG = 128


def hold_sec_of(lane: Lane) -> float:
    return HOLD_SEC if lane.wait_target is None else lane.wait_target.target_sec


class Need:
    """For one sweep. It keeps count as flexible tickets are sent to the queue."""

    def __init__(self, lane: Lane, account: QueueAccount, share: float, now: float) -> None:
        self.lane: Lane = lane
        self.account: QueueAccount = account
        self.share: float = share
        self.lobby_size: int = lane.rules.settings.lobby_size or 0
        self.players: int = lane.room.players
        self.has_own: bool = False  # tickets that ask for this queue alone
        self.has_new_own: bool = False
        self.has_new_backfill: bool = False
        self.newly_parked: list[Entry] = []
        self._now: float = now
        self._callers: list[Entry] = []
        self._crowded: set[str] = set()
        for entry in lane.unshelved():
            self.has_new_own = self.has_new_own or entry.flexible is None
            if entry.backfill is None:
                self.players += len(entry.players)
                self.has_own = self.has_own or entry.flexible is None
            else:
                self.has_new_backfill = True
        self._hear_callers()
        if lane.rules.roles is not None:
            self._find_crowded_roles()

    def learn_size(self, entry: Entry) -> None:
        """Where the queue has no size, the first ticket to ask says what it is."""
        if not self.lobby_size:
            sizes = entry.terms.schedule.stages[0].largest_first
            self.lobby_size = sizes[0] if sizes else 2

    def begun(self) -> int:
        """The players who wait beyond a whole number of lobbies."""
        return self.players % self.lobby_size

    def lacks_players(self) -> bool:
        return self.players < self.lobby_size

    def has_callers(self) -> bool:
        return self.has_new_backfill or len(self._callers) > 0

    def calls_for(self, entry: Entry) -> bool:
        """Whether a backfill or an overdue ticket could play with this one, which is parked."""
        if self.has_new_backfill or not self._callers:
            return self.has_new_backfill
        entry.kind = self.lane.kind_of(entry, self._now)
        for caller in self._callers:
            if self.lane.rules.searches.loosest_for(caller).demands.could_meet(caller, entry):
                return True
        return False

    def has_enough_of(self, entry: Entry) -> bool:
        """Whether it would only queue behind others of its roles, or take their seats."""
        if not (self._crowded and entry.roles):
            return False
        for player in entry.players:
            listed = entry.roles.get(player)
            if not listed or not self._crowded.issuperset(listed):
                return False
        return True

    def _hear_callers(self) -> None:
        lane = self.lane
        # Under a target wait, a long wait among many players is mostly one for a better lobby.
        may_be_overdue: bool = lane.wait_target is None or self.players < self.lobby_size
        overdue_since: float = self._now - OVERDUE_SHARE * hold_sec_of(lane)
        for entry in lane.room.line.oldest(MOST_CALLERS):
            if entry.backfill is None:
                self.has_own = self.has_own or entry.flexible is None
                if may_be_overdue and entry.since <= overdue_since:
                    self._callers.append(entry)
        if lane.room.backfills.kinds > MOST_CALLERS:
            self.has_new_backfill = True  # Among so many, anyone is likely to be of use.
        elif lane.room.backfills.kinds:
            self._callers += lane.room.backfills.everyone()

    def _find_crowded_roles(self) -> None:
        settings = self.lane.rules.settings
        seats: dict[str, int] = settings.roles
        lobbies: dict[str, float] = dict.fromkeys(seats, 0.0)
        for entry in self.lane.room.line.oldest(ROLES_COUNTED_AMONG):
            if entry.backfill is None:
                for player in entry.players:
                    listed = (entry.roles.get(player) if entry.roles else None) or seats
                    for role in listed:
                        lobbies[role] += 1 / (len(listed) * seats[role] * settings.team_count)
        enough: float = CROWDED_TIMES * min(lobbies.values()) + CROWDED_LOBBIES
        self._crowded = {role for role in lobbies if lobbies[role] >= enough}
