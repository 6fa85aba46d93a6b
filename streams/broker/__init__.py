"""Apache Kafka itself, on loopback, with no Docker and nothing to install."""

from evenmatch.streams.broker.cluster import LocalCluster
from evenmatch.streams.broker.node import LocalBroker, ScramListener
from evenmatch.streams.broker.runtime import BrokerError

__all__ = ["BrokerError", "LocalBroker", "LocalCluster", "ScramListener"]
