"""These tests need Maven, a JDK and Go, so plain `pytest` leaves them out: pytest examples/tests"""

from tests.conftest import broker, kafka_settings, shared_broker

__all__ = ["broker", "kafka_settings", "shared_broker"]
