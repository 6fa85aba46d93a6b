"""Real processes and brokers are killed, frozen and replaced while records flow."""

import pytest

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalCluster
from tests.faults.chaos import chaos_on
from tests.faults.checker import violations
from tests.faults.kept import history_of

pytestmark = pytest.mark.usefixtures("no_shared_broker")
ON_ONE_BROKER = (
    "join matcher", "apply settings", "kill matcher", "abort lobbies", "kill ratings",
    "erase players", "kill allocator", "freeze matcher", "rollback settings", "start experiment",
    "kill broker", "leave matcher",
)  # fmt: skip


@pytest.mark.parametrize(
    ("brokers", "faults"), [(1, ON_ONE_BROKER), (3, ("kill broker",))], ids=["one", "three"]
)
def test_the_invariants_hold(brokers, faults, tmp_path):
    with LocalCluster(brokers) as cluster:
        kafka, load = KafkaSettings(cluster.address, partitions=3), {"records_per_sec": 100}
        with chaos_on(cluster.brokers, kafka, tmp_path, brokers, patience_sec=5, **load) as chaos:
            chaos.run(faults, gap_sec=1.5)
    history = history_of(tmp_path)
    assert violations(history)[:5] == [], f"the topics and logs are in {tmp_path}"
    assert history.lobbies and history.ratings and history.doomed
    assert history.allocations and history.returns
