"""How much a queue's players will pay for a lobby now, so that the mean wait meets the target.

The arrivals give a first guess at the lobby that the usual player can get in that time. The guess
knows nothing of the queue's rules, so a slow feedback loop *trims* it: each second that a player
waits pushes the price up, and each arrival pulls it down by the wait that is aimed for.

Two things act at once where that loop would be too slow. A queue that holds far more players than
its target allows makes a *concession*. And where there is nothing to hope for, since the queue is
new or no one is coming, a ticket that has waited past the target takes the best lobby on offer.
"""

from math import exp, inf, log, sqrt
from typing import Any

from evenmatch.matcher.costs.arrivals import Arrivals
from evenmatch.matcher.costs.daily_aim import DailyAim
from evenmatch.matcher.costs.parties import PartyWaits
from evenmatch.matcher.index.room import Room
from evenmatch.matcher.store.entry import Entry
from evenmatch.schemas.queue_settings import QueueSettings

# The first guess at a lobby's cost: this share of the ratings from which one fills in the time.
COST_PER_WIDTH = 0.11
ALONE_COST = 2.8  # players with no team-mates cannot even out a gap by the split
LEAST_POINTS = 1.0
# The loop's response time: as long as it takes so many players to come, or so many waits if longer.
ANSWER_PLAYERS = 150.0
ANSWER_WAITS = 3.0
# A flexible player who leaves for another queue is never counted as having come, which is as if
# they had one usual wait to go. They had more, since they were neither of those who complete a
# lobby on arrival nor of the easiest to seat: this many waits over the lobby's size, and this many.
WAITS_LEFT_PER_SEAT = 2.0
WAITS_LEFT = 0.5
# Trims are logs of the price. One sweep moves it only so far, however long it was in coming.
MOST_TRIM = 8.0
MOST_PUSH = 0.25
MOST_TRIM_PER_WAIT = 2.0
# By Little's law the queue should hold its rate times its aim. Chance explains a lobby, so many
# standard deviations and this share more than that. Each tenth beyond multiplies the price by e.
CHANCE_DEVIATIONS = 2.5
CHANCE_SHARE = 0.08
TRIM_PER_EXCESS = 10.0
OVERWHELMED_TRIM = 1.5
# Until it has formed so many lobbies, a queue hopes for a better one only for so many targets.
LOBBIES_WHILE_NEW = 3
TARGETS_HOPED_WHILE_NEW = 1.4
# After that, it hopes until no one has come for this many aimed-for waits.
DESERTED_WAITS = 3.0
LOOKS_REMEMBERED = 50.0
# Under this share of looks that turned down a lobby for its cost, a higher price buys nothing.
LEAST_CHOOSINESS = 0.3
MISSED_BY = 1.3
PLAYERS_TO_JUDGE = 20.0


class Pace:
    """`usual_points` is what the usual player will pay on arrival, and `aim_sec` is the mean wait
    aimed for at this hour."""

    def __init__(self) -> None:
        self.arrivals: Arrivals = Arrivals()
        self.parties: PartyWaits = PartyWaits()
        self.at: float = -inf
        self.usual_points: float = 0.0
        self.aim_sec: float = 1.0
        self.trim_factor: float = 1.0  # the price over the first guess
        self._daily: DailyAim = DailyAim()
        self._trim: float = 0.0
        self._trim_on_target: float = 0.0  # when the target was last met
        self._choosiness: float = 1.0
        self._lobbies: int = 0
        self._last_came_at: float = -inf
        # The fewest and the most players waiting that chance explains.
        self._fewest_waiting: float = 0.0
        self._most_waiting: float = inf
        # Since the last sweep: the players who came, and how long they had waited by then.
        self._newcomers: float = 0.0
        self._newcomers_sec: float = 0.0
        self._leavers_sec: float = 0.0  # and how long those who left are taken to have had to go
        # Of late.
        self._waited_sec: float = 0.0
        self._unread_sec: float = 0.0  # the part of that in which tickets lay unread
        self._assumed_sec: float = 0.0  # the part that those who left did not really wait
        self._players: float = 0.0

    def note(self, entry: Entry, now: float, is_paused: bool) -> None:
        """A newcomer. Its wait counts toward the mean, unless the queue is paused."""
        made_at: float = entry.since + entry.waited_sec
        self.arrivals.note(entry, (now if self.at == -inf else self.at) - made_at)
        self.parties.note(entry)
        self._last_came_at = max(self._last_came_at, made_at)
        if not is_paused:
            self._newcomers_sec += len(entry.players) * min(now - made_at, self.aim_sec)
            self._newcomers += len(entry.players)

    def note_leavers(self, players: int, lobby_size: int) -> None:
        """Flexible players have stopped waiting for a lobby that is worth its cost."""
        waits: float = WAITS_LEFT_PER_SEAT / lobby_size + WAITS_LEFT
        self._leavers_sec += players * waits * self.aim_sec

    def note_look(self, was_choosy: bool) -> None:
        """A ticket was left waiting: for a better lobby, or for want of any."""
        self._choosiness += (was_choosy - self._choosiness) / LOOKS_REMEMBERED

    def note_lobbies(self, formed: int) -> None:
        self._lobbies = min(self._lobbies + formed, LOBBIES_WHILE_NEW)

    def advance(self, now: float, room: Room, settings: QueueSettings, scale: float) -> None:
        """Those in the room have waited since the last call. `scale` is that of the weights."""
        seconds: float = 0.0 if self.at == -inf else max(now - self.at, 0.0)
        self.at = now
        self.arrivals.pass_time(seconds)
        per_sec: float = self.arrivals.per_sec()
        # A wait that was not chosen is not made up for.
        newcomers: float = 0.0 if self.is_missing_target() else self._newcomers
        share: float = self._daily.share_of_target(seconds, per_sec, newcomers)
        self.aim_sec = (settings.target_wait_sec or 1.0) * share
        lobby_size: int = max(settings.lobby_size or 0, 2)
        expected: float = per_sec * self.aim_sec
        leeway: float = lobby_size + self._explained_by_chance(expected)
        assumed: float = self._assumed_sec / self._waited_sec if self._assumed_sec else 0.0
        self._fewest_waiting = expected * (1 - assumed) - leeway
        self._most_waiting = expected + leeway
        self._feed_back(0 if settings.paused else room.players, seconds)
        if not settings.paused:
            self.parties.advance(seconds, room, per_sec, self.aim_sec)
        plays_alone: bool = lobby_size == 2 or settings.seats_per_team == 1
        width: float = (lobby_size - 1) / (self.arrivals.usual_density() * self.aim_sec)
        guess: float = COST_PER_WIDTH * width * (ALONE_COST if plays_alone else 1.0)
        guess = scale * sqrt(guess * guess + LEAST_POINTS * LEAST_POINTS)
        self.trim_factor = exp(self._trim)
        self.usual_points = self.trim_factor * guess
        self._newcomers = self._newcomers_sec = self._leavers_sec = 0.0

    def concession(self, waiting: int) -> float:
        """The points over their worth that players pay while so many are waiting."""
        return self.usual_points * (exp(self._overfull(waiting)) - 1)

    def is_overwhelmed(self, waiting: int) -> bool:
        """Whether its concession is so large that almost any lobby will do."""
        return self._overfull(waiting) > OVERWHELMED_TRIM

    def hopes_until(self, since: float, target_sec: float) -> float:
        """When a ticket that has waited since then will take any lobby, if no one else comes."""
        if self._lobbies < LOBBIES_WHILE_NEW:
            return since + TARGETS_HOPED_WHILE_NEW * target_sec
        return max(since, self._last_came_at) + DESERTED_WAITS * self.aim_sec

    def mean_wait_sec(self) -> float:
        """Of late. Until that is known, what is aimed for."""
        is_known: bool = self._players > PLAYERS_TO_JUDGE or self.is_missing_target()
        is_known = is_known and (self._lobbies == LOBBIES_WHILE_NEW or self.is_missing_target())
        return self._waited_sec / max(self._players, 1.0) if is_known else self.aim_sec

    def is_missing_target(self) -> bool:
        return self._waited_sec > MISSED_BY * self.aim_sec * max(self._players, 1.0)

    def is_draining(self) -> bool:
        """Whether the long waits of late were mostly spent before the matcher read the tickets."""
        return self._unread_sec > self._waited_sec - self.aim_sec * self._players

    def is_holding_out(self) -> bool:
        """Whether players wait for better lobbies, rather than for want of any."""
        return self._choosiness >= LEAST_CHOOSINESS

    def stored(self) -> list[Any]:
        daily = self._daily
        loop = [self._trim, self._trim_on_target, self._choosiness, daily.borrowed, self._newcomers]
        waits = [self._waited_sec, self._players, daily.quiet, daily.players]
        later = [self._lobbies, max(self._last_came_at, 0.0), self.parties.stored()]
        return [loop, waits, self.arrivals.stored(), self.at, self.aim_sec, later]

    def restore(self, stored: list[Any]) -> None:
        daily = self._daily
        loop, waits, arrivals, self.at, self.aim_sec = stored[:5]
        self._trim, self._trim_on_target, self._choosiness, daily.borrowed, self._newcomers = loop
        self._waited_sec, self._players, daily.quiet, daily.players = waits
        self.arrivals.restore(arrivals)
        # Version 0.2 stored only those five.
        later = stored[5] if len(stored) > 5 else [LOBBIES_WHILE_NEW, self.at, []]
        self._lobbies, self._last_came_at = later[0], later[1]
        self.parties.restore(later[2])

    def _explained_by_chance(self, expected: float) -> float:
        party: float = (self.arrivals.seen + 1) / (self.arrivals.tickets + 1)
        return CHANCE_DEVIATIONS * sqrt(expected * party) + CHANCE_SHARE * expected

    def _overfull(self, waiting: int) -> float:
        """As a trim of the price."""
        return min(TRIM_PER_EXCESS * max(waiting / self._most_waiting - 1, 0.0), MOST_TRIM)

    def _feed_back(self, waiting: int, seconds: float) -> None:
        waited_sec: float = waiting * seconds + self._newcomers_sec + self._leavers_sec
        players: float = max(ANSWER_PLAYERS, ANSWER_WAITS * self.arrivals.per_sec() * self.aim_sec)
        # Above 0 if players have waited more than the aim for each one who came.
        push: float = (waited_sec / self.aim_sec - self._newcomers) / players
        # A concession that lasts becomes part of the price. A price that was trimmed up, and now
        # empties the queue, comes down as quickly.
        waits: float = seconds / self.aim_sec
        push += min(self._overfull(waiting), MOST_TRIM_PER_WAIT) * waits
        if self._trim > 0 and waiting + 1 < self._fewest_waiting:
            push -= min(log(self._fewest_waiting / (waiting + 1)) * waits, self._trim)
        self._trim = min(max(self._trim + min(push, MOST_PUSH), -MOST_TRIM), MOST_TRIM)
        if not self.is_missing_target():
            self._trim_on_target = self._trim
        elif not self.is_holding_out():
            self._trim = min(self._trim, self._trim_on_target)
        kept: float = exp(-seconds / max(players / self.arrivals.per_sec() / 3, self.aim_sec))
        self._waited_sec = self._waited_sec * kept + waited_sec
        self._unread_sec = self._unread_sec * kept + self._newcomers_sec
        self._assumed_sec = self._assumed_sec * kept + self._leavers_sec
        self._players = self._players * kept + self._newcomers
