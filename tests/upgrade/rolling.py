"""A rolling upgrade under the fault runs' load, judged by their checker."""

from collections import Counter

from msgspec.structs import replace

from evenmatch.streams.wire.schema_topic import publish_schemas
from tests.faults.chaos import INSTANCES, SERVICES, Chaos, chaos_on
from tests.faults.checker import JUDGES, violations
from tests.faults.conduct_checker import cooldowns_are_earned_and_told
from tests.faults.deployment import RELEASED_QUEUES
from tests.faults.kept import history_of
from tests.faults.rig import wait_for
from tests.upgrade.release import start_old

# The release writes no outcomes, which are invariant 14, and tells no ticket of its cooldown.
KEPT_BY_BOTH = [
    (number, judge)
    for number, judge in JUDGES
    if number != 14 and judge is not cooldowns_are_earned_and_told
]
# In the manual's order. Then an old process comes back, as after a careless restart.
STEPS = [f"replace {service}" for service in SERVICES for _ in range(INSTANCES)]
STEPS += [f"revive {service}" for service in SERVICES]


class Rolling(Chaos):
    played_share = 0  # The release knows no `leave` or `finish`.

    def __init__(self, *arguments, **load):
        super().__init__(*arguments, **load)
        self.workload.suits_the_release = True
        publish_schemas(self.rig.kafka)  # As the checkout's client would, whose Avro the load is.
        self._old = [start_old(self.rig, service) for service in SERVICES * INSTANCES]
        self._live += self._old

    def _replenish(self):
        for old in self._old:
            if old in self._live and old.process.poll() is not None:
                _assert_that_it_named_the_state(old)
                self._live.remove(old)
        super()._replenish()

    def _upset(self, verb, service):
        if verb == "revive":
            old = start_old(self.rig, service)
            wait_for(lambda: old.process.poll() or '"restored"' in old.log, "its turn")
        else:
            self._live.append(self.rig.start(service).wait_for_log("partitions assigned"))
            old = next(each for each in self._old if each.service == service)
            self._old.remove(old)
            self._live[:] = [each for each in self._live if each is not old]
        if old.end() != 0:
            _assert_that_it_named_the_state(old)


def _assert_that_it_named_the_state(old):
    assert "-changelog, partition" in old.log.splitlines()[-1], old.log[-2000:]
    assert "Traceback" not in old.log, old.log[-2000:]


def test_a_rolling_upgrade_loses_nothing(kafka_settings, tmp_path):
    load = {"records_per_sec": 100, "patience_sec": 5}
    kafka = replace(kafka_settings.kafka, partitions=4)  # So that a third process gets one.
    with chaos_on([], kafka, tmp_path, 1, Rolling, RELEASED_QUEUES, **load) as chaos:
        chaos.run(STEPS, gap_sec=1)
    history = history_of(tmp_path)
    found = violations(history, KEPT_BY_BOTH)
    assert found[:5] == [], f"the topics and logs are in {tmp_path}"
    assert history.lobbies and history.ratings and history.returns
    answered = Counter(each["of"] for each in history.outcomes)
    assert 0 < answered["result"] < history.ladders.answers.total(), "both releases must have rated"
