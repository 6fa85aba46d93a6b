"""A rehearsal against the real matcher, on a virtual clock and over a network that lags."""

from collections import defaultdict
from heapq import heappop, heappush
from itertools import count
from random import Random

from evenmatch import Matcher, Settings
from evenmatch.rehearsal.deployed import Deployed
from evenmatch.rehearsal.messages import Receipt
from evenmatch.rehearsal.plan import Plan
from evenmatch.rehearsal.play import Play
from evenmatch.schemas.records import Outcome, Rating, Result, Status
from evenmatch.skill.ratings.rater import Rater

TURN_SEC = 0.05
# The matcher's clock is not the rehearsal's.
MATCHERS_CLOCK_SEC = 1000.0
SHOOTER = """
[queues.ranked]
teams = 2
team_size = 3
roles = { tank = 1, dps = 2 }
ladder = "ranked"
target_wait_sec = 1
max_ping_ms = 120
ready_check_sec = 3
cooldown_sec = [5, 20]
forgive_sec = 30
mode = "push"
max_team_gap = 120
max_role_gap = [{ at_sec = 0, value = 80 }, { at_sec = 3, value = 200 }]
costs = { role_gap = 0.5, off_role_gap = 10 }

[queues.casual]
teams = 2
team_size = 4
ladder = "casual"
min_players = [{ at_sec = 0, value = 8 }, { at_sec = 0.5, value = 2 }]
auto_backfill = true
rules.blocks = { of = "max(overlap(blocked, union(player)))", max = 0 }

[ladders.ranked]
reads = ["roles", "parties", "modes"]
placement_games = 5
tiers = { bronze = 0, silver = 1400, gold = 1600, diamond = 1900 }
rank = { divisions = 3, shield_games = 2, decay = { from_tier = "diamond", after_days = 14 } }
"""
# It allows lobbies and early returns that the current settings would not.
LENIENT = SHOOTER.replace("max_role_gap", "# max_role_gap").replace("[5, 20]", "[0.5]")
# As the ladder would publish it, once it had learned what friends gain.
PARTY_BONUS = Rating("a real player", 1500, "ranked", party_bonus=(30, 50))


class Deployment:
    """Sabotage overrides `take` or `tell`."""

    def __init__(self, toml=SHOOTER, most_lag_sec=0.3, trial=None, **plan):
        settings = Settings.from_toml(toml)
        plan = Plan(**{"players": 100, "seconds": 40, "run_id": "test", "news_sec": 10} | plan)
        self.arms = {"current": settings, "trial": trial and Settings.from_toml(trial)}
        self.play = Play(plan, Deployed(settings.queues, None, trial and self.arms["trial"].queues))
        self.matcher, self.now, self.requests = Matcher(settings), 0.0, []
        self.matcher.apply(PARTY_BONUS, self.at)
        self._rater = Rater(settings)
        self._random, self._most_lag_sec, self._order = Random(plan.seed), most_lag_sec, count()
        self._inbound, self._outbound, self._last_due = [], [], defaultdict(float)

    @property
    def at(self):
        return self.now + MATCHERS_CLOCK_SEC

    def run(self):
        while not self.play.is_over:
            self.now += TURN_SEC
            assert self.now < self.play.plan.seconds + 600, "it never ends"
            for request in self.play.step(self._due(self._outbound), self.now):
                # As over HTTP, requests overtake one another.
                self._delay(self._inbound, request, next(self._order))
            for request in self._due(self._inbound):
                self.requests.append(request)
                self.tell(Receipt(request))
                self.take(request)
            self.sweep()
        self.play.judge.conclude()
        return self.play.judge

    def sweep(self):
        self.publish(self.matcher.sweep(self.at))

    def take(self, request):
        self.publish(self.matcher.apply(request, self.at))
        if isinstance(request, Result):
            assert self._rater.apply(request, self.at) == []
            self.tell(Outcome("result", request.match_id, self.at, True, request.lobby_id))

    def publish(self, events):
        for record in (*events.lobbies, *events.backfills, *events.outcomes, *events.statuses):
            is_status = isinstance(record, Status)
            if not (is_status and (record.owner == "evenmatch" or record.is_of_a_second_ticket)):
                self.tell(record)

    def tell(self, news):
        """As on Kafka, only records of one topic and one key keep their order."""
        key = news.ticket_id if isinstance(news, Status) else getattr(news, "lobby_id", None)
        self._delay(self._outbound, news, (type(news), key or next(self._order)))

    def _delay(self, queue, item, channel):
        due = self.now + self._random.uniform(0, self._most_lag_sec)
        due = self._last_due[channel] = max(due, self._last_due[channel])
        heappush(queue, (due, next(self._order), item))

    def _due(self, queue):
        due = []
        while queue and queue[0][0] <= self.now:
            due.append(heappop(queue)[2])
        return due


class Experimenting(Deployment):
    """It needs a `trial`."""

    slice_sec, arm = 4, None

    def sweep(self):
        if (arm := ("current", "trial")[int(self.now / self.slice_sec) % 2]) != self.arm:
            self.arm = arm
            self.matcher.name_arm(arm)
            self.publish(self.matcher.take_up(self.settings_of(arm), None, self.at))
        super().sweep()

    def settings_of(self, arm):
        return self.arms[arm]
