"""A deployment for each file of tests, and a page in Chromium."""

import os

import pytest

from tests.gateway.harness import QUEUES

PAIR = """
[queues.pair]
team_size = 2
roles = { tank = 1, healer = 1 }
max_ping_ms = 50
patience_sec = 3600
"""


@pytest.fixture(scope="module")
def site(new_site):
    with new_site(QUEUES + PAIR) as site:
        yield site


@pytest.fixture(scope="module")
def services():
    return "matcher", "ratings"


@pytest.fixture(scope="module")
def api(site, services, new_database):
    """On PostgreSQL there are two gateways: the test calls one, and `url` shows the other."""
    database = new_database()
    first = site.run(*services, "gateway", database=database)
    is_shared = os.environ.get("EVENMATCH_TEST_DATABASE") == "postgres"
    shown = site.run("gateway", database=database) if is_shared else first
    first.ready().api.url = shown.ready().api.url
    return first.api


@pytest.fixture
def page(browser):
    """It fails on a script's error, an alert, or a request that leaves this machine."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(45_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda each: "//127.0.0.1:" in each.url or faults.append(each.url))
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    yield page
    page.close()
    assert faults == []
