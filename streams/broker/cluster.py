"""Several local nodes as one cluster, for trying the loss of a broker."""

from collections.abc import Mapping
from typing import Self

from evenmatch.streams.broker.node import LocalBroker, Quorum
from evenmatch.streams.broker.runtime import free_ports


class LocalCluster:
    """A temporary cluster. Each of `brokers` can be stopped, killed and started on its own."""

    def __init__(self, nodes: int = 3, properties: Mapping[str, object] | None = None) -> None:
        ports = free_ports(2 * nodes)
        quorum = Quorum(ports[nodes:])
        self.brokers = [
            LocalBroker(port, properties=properties, quorum=quorum, node_id=node_id)
            for node_id, port in enumerate(ports[:nodes], 1)
        ]

    @property
    def address(self) -> str:
        return ",".join(broker.address for broker in self.brokers)

    def start(self) -> None:
        # No node is ready until a majority is up.
        for broker in self.brokers:
            broker.launch()
        for broker in self.brokers:
            broker.wait_until_ready()

    def close(self) -> None:
        for broker in self.brokers:
            broker.close()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
