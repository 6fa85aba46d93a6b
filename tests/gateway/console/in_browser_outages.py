"""What the console says while something is down, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateway.console.steps import act, region, sign_in, wait
from tests.gateway.harness import frozen

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def services():
    return ()


def test_with_no_matcher_a_banner_says_so_and_a_ticket_has_its_page(page, site, api):
    banner, light = page.locator("#banner"), page.locator("#session .light")
    wait(api, "unheard", 1500, "default")
    sign_in(page, api, "tickets/unheard")
    expect(region(page, "Why it waits")).to_contain_text("no matcher has answered")
    expect(banner).to_contain_text(re.compile("The matcher is down.*not include 1 ticket"))
    expect(light).to_have_text("Matcher down")
    act(page, "Cancel ticket")

    matcher = site.run("matcher").ready()
    expect(region(page, "Statuses")).to_contain_text("cancelled")
    expect(light).to_have_text("Live")
    expect(banner).to_be_empty()

    matcher.kill()
    page.get_by_role("link", name="Queues", exact=True).click()
    expect(banner).to_contain_text(re.compile(r"The matcher is down.*Its figures are \d+ s old"))


def test_when_the_gateway_hangs_or_dies_the_page_stays_and_gives_its_age(page, site, api):
    banner, second = page.locator("#banner"), site.run("gateway").ready()
    sign_in(page, second.api)
    expect(region(page, "All queues")).to_be_visible()
    failed = []
    page.on("requestfailed", lambda request: failed.append(request))
    with frozen(second):
        expect(banner).to_contain_text(re.compile(r"gateway has not answered.*are \d+ s old"))
        assert failed == [], "the banner must not wait for a request to time out"
        expect(page.locator("#session .light")).to_have_text("No contact")
    expect(banner).not_to_contain_text("gateway")

    second.kill()
    expect(banner).to_contain_text(re.compile(r"does not answer.*are \d+ s old"))
    expect(region(page, "All queues")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    expect(page.locator("main")).to_contain_text("See that the gateway is running")
