"""Whom one queue could use at this moment, as far as can be told without a search."""

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.lane import Lane, stage_of
from evenmatch.matcher.tickets.shares import QueueAccount, Shares

# The longest that a ticket is held for a queue with no target wait.
HOLD_SEC = 30.0
# A ticket that has waited this share of the hold calls for others. The rest is the time they have.
OVERDUE_SHARE = 2 / 3
# A flexible party calls sooner, and for solos whatever the shares say: they might all be owed to a
# duel, and leave it no one to make up its team.
PARTY_OVERDUE_SHARE = 0.2
MOST_CALLERS = 8
# A role is crowded once its players would fill this many times as many lobbies as the scarcest
# role's, and so many more. They are counted among so many of the longest waits.
CROWDED_TIMES = 1.5
CROWDED_LOBBIES = 0.75
ROLES_COUNTED_AMONG = 128


def hold_sec_of(lane: Lane) -> float:
    return HOLD_SEC if lane.wait_target is None else lane.wait_target.target_sec


def lobby_size_of(entry: Entry) -> int:
    """The largest that it would take at first or, if it has none then, in the end."""
    stages = entry.terms.schedule.stages
    sizes = stages[0].largest_first or stages[len(stages) - 1].largest_first
    return sizes[0] if sizes else 2


class Need:
    """For one sweep. It keeps count as flexible tickets are sent to the queue."""

    def __init__(self, asking: Entry, lane: Lane, shares: Shares, now: float) -> None:
        """The ticket that is `asking` says how large a lobby is, since the queue may not."""
        queue = asking.terms.schedule.queue
        self.lane: Lane = lane
        self.account: QueueAccount = shares.account(queue)
        self.share: float = shares.share_of(queue)
        self.lobby_size: int = lobby_size_of(asking)
        self.players: int = lane.room.players
        self.has_own: bool = False  # tickets that ask for this queue alone
        self.has_new_callers: bool = False  # for whom those parked earlier are considered too
        # Of this sweep's flexible tickets: how many list the queue, the players of those that could
        # be held for it, and its part of all their players.
        self.newcomers: int = 0
        self.within_reach: float = 0.0
        self.allotted: float = 0.0
        self._calls_anyone: bool = False
        self._has_overdue: bool = False
        self._now: float = now
        self._callers: list[Entry] = []
        self._parties: list[Entry] = []
        self._stranded: list[Entry] = []
        self._crowded: set[str] = set()
        if lane.has_news():
            self._count_unshelved()
        if lane.room.line.waiting:
            self._hear_callers()
            if lane.rules.roles is not None:
                self._find_crowded_roles()
        self.account.pass_time(now, hold_sec_of(lane))
        self.account.is_filling = self.account.is_filling and self.begun() > 0

    def note_newcomer(self, entry: Entry) -> None:
        self.newcomers += 1
        self.account.per_hold += len(entry.players)

    def send(self, players: int, is_their_favourite: bool) -> None:
        account = self.account
        is_complete: bool = self.begun() + players >= self.lobby_size
        account.is_filling = not is_complete and (account.is_filling or not is_their_favourite)
        account.level += players / self.share
        self.players += players

    def begun(self) -> int:
        """The players who wait beyond a whole number of lobbies."""
        return self.players % self.lobby_size

    def lacks_players(self) -> bool:
        return self.players < self.lobby_size

    def is_failing(self) -> bool:
        return self.account.is_failing(self._now, self.players, self.lobby_size)

    def is_held_up(self) -> bool:
        """Whether someone has waited too long there for want of players."""
        return self._has_overdue and self.players < self.lobby_size

    def may_invite(self, usual_level: float) -> bool:
        """False spares it from considering each parked ticket."""
        if not (self.lane.parked and (self.newcomers or self.has_new_callers)):
            return False
        if self._calls_anyone or self._callers or self._parties or self._stranded:
            return True
        if self.lacks_players() and (self.has_own or self.players + 1 == self.lobby_size):
            return True
        is_behind: bool = self.share * (usual_level - self.account.level) > self.lobby_size
        return is_behind or self.is_failing()

    def calls_for(self, entry: Entry) -> bool:
        """Whether a backfill or an overdue ticket could play with this parked one."""
        return self._calls_anyone or self._suits_one_of(self._callers, entry)

    def insists_on(self, entry: Entry) -> bool:
        """Whether a flexible ticket that the others' holds keep waiting could play with it."""
        if len(entry.players) == 1 and self._suits_one_of(self._parties, entry):
            return True
        return self._suits_one_of(self._stranded, entry)

    def _suits_one_of(self, callers: list[Entry], entry: Entry) -> bool:
        if callers:
            entry.kind = self.lane.kind_of(entry, self._now)
        for caller in callers:
            if self.lane.rules.searches.loosest_for(caller).demands.could_meet(caller, entry):
                return True
        return False

    def could_use(self, entry: Entry) -> bool:
        """Its ranges or its pings may suit the queue only from a later rung on."""
        regions = self.lane.rules.regions
        if entry.terms.schedule.ranges and not stage_of(entry, self._now).largest_first:
            return False
        has_regions = entry.pings and (regions.has_limit or regions.closed)
        if has_regions and not regions.reach(entry, stage_of(entry, self._now).rung):
            return False
        return not (self._crowded and self._has_enough_of(entry))

    def _has_enough_of(self, entry: Entry) -> bool:
        """Whether it would only queue behind others of its roles, or take their seats."""
        for player in entry.players:
            listed = entry.roles.get(player) if entry.roles else None
            if not listed or not self._crowded.issuperset(listed):
                return False
        return True

    def _count_unshelved(self) -> None:
        for entry in self.lane.unshelved():
            self.has_new_callers = self.has_new_callers or entry.flexible is None
            if entry.backfill is None:
                self.players += len(entry.players)
                self.has_own = self.has_own or entry.flexible is None
            else:
                self._calls_anyone = True  # It has no kind yet, to try anyone against.

    def _hear_callers(self) -> None:
        lane = self.lane
        # Under a target wait, a long wait among many players is mostly one for a better lobby.
        may_be_overdue: bool = lane.wait_target is None or self.players < self.lobby_size
        overdue_since: float = self._now - OVERDUE_SHARE * hold_sec_of(lane)
        party_overdue_since: float = self._now - PARTY_OVERDUE_SHARE * hold_sec_of(lane)
        team: int = lane.rules.settings.seats_per_team or self.lobby_size
        for entry in lane.room.line.oldest(MOST_CALLERS):
            if entry.backfill is None:
                self.has_own = self.has_own or entry.flexible is None
                if may_be_overdue and entry.since <= overdue_since:
                    self._callers.append(entry)
                    self._has_overdue = True
                if may_be_overdue and entry.is_fallback:
                    self._stranded.append(entry)
                lacks_team: bool = entry.flexible is not None and 1 < entry.kind.seats < team
                if lacks_team and entry.since <= party_overdue_since and not entry.holds_out:
                    self._parties.append(entry)
        if lane.room.backfills.kinds > MOST_CALLERS:
            self._calls_anyone = True  # Among so many, anyone is likely to be of use.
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
