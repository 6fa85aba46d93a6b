"""Real processes and brokers are killed, frozen and replaced while records flow."""

import pytest

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalCluster
from tests.faults.chaos import Chaos
from tests.faults.rig import Rig
from tests.faults.workload import QUEUES

pytestmark = pytest.mark.usefixtures("no_shared_broker")
ON_ONE_BROKER = (
    "join matcher", "kill matcher", "kill ratings", "freeze matcher", "kill broker", "leave matcher"
)  # fmt: skip


@pytest.mark.parametrize(
    ("brokers", "faults"), [(1, ON_ONE_BROKER), (3, ("kill broker",))], ids=["one", "three"]
)
def test_the_invariants_hold(brokers, faults, tmp_path):
    with (
        LocalCluster(brokers) as cluster,
        Rig(KafkaSettings(cluster.address, partitions=3), tmp_path, QUEUES) as rig,
    ):
        chaos = Chaos(rig, cluster.brokers, seed=brokers, records_per_sec=100, patience_sec=5)
        checker = chaos.run(faults, gap_sec=2)
    assert checker.violations()[:5] == []
    assert checker.lobbies and checker.ratings and checker.history["dead-letters"]
