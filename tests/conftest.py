"""One real Kafka for the whole run: a container where Docker answers, else the local broker.

EVENMATCH_TEST_BROKER chooses otherwise: `local`, or the host:port of a broker that already runs.
"""

import os
import shutil
import uuid
from types import SimpleNamespace

import pytest

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.settings import Settings
from evenmatch.streams.broker import LocalBroker
from tests.container import ContainerBroker, docker_answers


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_broker" in item.fixturenames:  # as each fixture with a broker needs
            item.add_marker("kafka")
        if "no_shared_broker" in item.fixturenames:
            item.add_marker("own_broker")
    # Tests with brokers of their own go last, so that the shared one starts only once.
    items.sort(key=lambda item: "no_shared_broker" in item.fixturenames)


class SharedBroker:
    """Started when a test first needs it."""

    def __init__(self):
        self._broker = None

    def get(self):
        chosen = os.environ.get("EVENMATCH_TEST_BROKER", "")
        if ":" in chosen:
            return SimpleNamespace(address=chosen)
        if self._broker is None:
            local = chosen == "local" or not docker_answers()
            self._broker = (LocalBroker() if local else ContainerBroker()).__enter__()
        return self._broker

    def close(self):
        if self._broker is not None:
            self._broker.close()
            self._broker = None


@pytest.fixture(scope="session")
def shared_broker():
    shared = SharedBroker()
    yield shared
    shared.close()


@pytest.fixture
def broker(shared_broker):
    """The shared broker. Use only its `address`: other tests rely on it staying up."""
    return shared_broker.get()


@pytest.fixture(scope="module")
def no_shared_broker(shared_broker):
    """For a module whose tests start their own broker or cluster: frees the shared one's cores."""
    shared_broker.close()


@pytest.fixture
def kafka_settings(broker):
    """Settings whose topics no other test uses."""
    prefix = f"t{uuid.uuid4().hex[:8]}."
    return Settings(kafka=KafkaSettings(brokers=broker.address, prefix=prefix, partitions=2))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # Plain `pytest` loads this file without it.

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium"
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
