"""Who waits, who waited, and why, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateway.console.steps import PHONE, region, row, sign_in, wait
from tests.gateway.harness import fresh

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def services():
    return ("matcher",)


def test_a_player_who_has_since_played_is_told_what_held_them_up(page, api):
    pool = fresh("pool")
    wait(api, "stranger", 2500, pool)
    wait(api, "ann", 1500, pool, waited_sec=270)
    sign_in(page, api, "tickets/ann")
    expect(region(page, "Why it waits")).to_contain_text("bracket")
    # The matcher notes an obstacle once it has seen 30 seconds of the wait itself.
    api.until(f"/v1/queues/picky?pool={pool}", lambda it: it["summary"]["longest_wait_sec"] > 303)
    wait(api, "bo", 1510, pool)
    api.reaches("ann", "matched")

    held = re.compile(r"Queue rules.*bracket.*held until \d\d:\d\d:\d\d, 5 min into the wait")
    expect(region(page, "What held it up")).to_contain_text(held)
    page.set_viewport_size(PHONE)
    region(page, "About").get_by_role("link", name="ann").click()
    expect(row(region(page, "Waits"), "matched")).to_contain_text(held, use_inner_text=True)
    expect(row(region(page, "Waits"), "matched").get_by_role("cell").last).to_have_text("5 min")


def test_a_players_waits_come_in_pages(page, api):
    for number in range(12):
        wait(api, f"try-{number}", 1500, f"p{number}", players=["cy"], ratings={}, patience_sec=0.1)
        api.reaches(f"try-{number}", "expired")
    sign_in(page, api, "players/cy")
    tickets = region(page, "Waits").get_by_role("link", name="try-")
    expect(tickets).to_have_text([f"try-{number}" for number in range(11, 1, -1)])
    expect(row(page, "try-11")).to_contain_text("No lobby in")
    page.get_by_role("link", name="Next page").click()
    expect(tickets).to_have_text(["try-1", "try-0"])


def test_who_waits_longest_now_by_region_and_role_counts_returned_tickets(page, api):
    pool = fresh("pool")

    def queue_up(name, near, role, waited_sec):
        fields = {"queue": "pair", "pings": {near: 20}, "roles": {name: [role]}}
        wait(api, name, 1500, pool, waited_sec=waited_sec, **fields)
        return api.until(f"/v1/tickets/{name}", lambda it: it["status"] != "accepted")

    queue_up("far", "asia", "healer", 600)
    queue_up("tank", "eu", "tank", 240)
    queue_up("healer", "eu", "healer", 0)
    lobby_id = api.reaches("tank", "matched")["lobby_id"]
    api.post(f"/v1/lobbies/{lobby_id}/abort", {"except": ["healer"]})
    api.reaches("tank", "queued")

    sign_in(page, api, f"queues/pair?pool={pool}")
    by_region, by_role = region(page, "Waits by region"), region(page, "Waits by role")
    expect(row(by_region, "asia")).to_contain_text("asia110 min")
    expect(row(by_region, "eu")).to_contain_text("eu14 min")
    expect(row(by_role, "tank")).to_contain_text("tank14 min")
    expect(page.get_by_role("cell", name="none", exact=True)).to_have_count(0)
    expect(region(page, "Longest waiting").locator("tbody tr").first).to_contain_text("asiahealer")

    by_role.get_by_role("link", name="healer").click()
    expect(region(page, "Longest first").locator("tbody tr")).to_have_text([re.compile("^far")])
    page.go_back()
    region(page, "Waits by rating").get_by_role("link", name="1400-1599").click()
    both = [re.compile("^far"), re.compile("^tank~")]
    expect(region(page, "Longest first").locator("tbody tr")).to_have_text(both)


def test_each_cause_of_expiry_leads_to_its_tickets(page, api):
    pool = fresh("pool")
    wait(api, "alone", 1500, pool, patience_sec=0.1)
    api.reaches("alone", "expired")
    wait(api, "star", 2500, pool)
    for number in range(52):
        wait(api, f"outranked-{number}", 100 * number - 3000, pool, patience_sec=0.1)
    counts = {"no_other_tickets": 1, "queue_rules": 52}
    api.until(f"/v1/queues/picky?pool={pool}", lambda it: it["expiries"] == counts)

    sign_in(page, api, f"queues/picky?pool={pool}")
    rows = region(page, "Newest first").locator("tbody tr")
    page.get_by_role("link", name="No other tickets").click()
    expect(rows).to_have_text([re.compile("^alone")])
    page.go_back()
    page.get_by_role("link", name="Queue rules").click()
    expect(rows).to_have_count(50)
    first_page = set(rows.locator("td:first-child").all_inner_texts())
    page.get_by_role("link", name="Next page").click()
    expect(rows).to_have_count(2)
    assert len(first_page | set(rows.locator("td:first-child").all_inner_texts())) == 52
