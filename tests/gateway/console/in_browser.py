"""The console in a real Chromium, on real Kafka. Plain `pytest` does not collect these files:

pytest tests/gateway/console/in_browser*.py
"""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.gateway.console.steps import PHONE, act, region, sign_in, wait
from tests.gateway.harness import KEYS, fresh, part

pytestmark = pytest.mark.kafka
MARKUP = "<img src=x onerror=alert(1)>&amp;/?#"


@pytest.fixture(scope="module")
def services():
    return "matcher", "ratings", "form"


def test_signing_in_and_the_empty_states(page, api):
    page.goto(api.url)
    page.get_by_label("Key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That key is not known")).to_be_visible()
    sign_in(page, api)
    for address, words in {
        "queues": "Send a ticket",
        "leaderboards": "Nobody is ranked yet",
        "log": "Nothing yet",
        "search?q=nobody": "No id starts with this",
        "players/nobody": "Check the spelling",
        "queues/duel": "Nobody waits just now",
        "nowhere": "no such page",
    }.items():
        page.goto(f"{api.url}/#/{address}")
        expect(page.locator("main")).to_contain_text(words)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_address_with_a_key_signs_in_and_the_key_leaves_the_address(page, api):
    page.goto(f"{api.url}/#key={KEYS['read']}")
    expect(region(page, "All queues")).to_be_visible()
    assert page.url == f"{api.url}/#/"
    page.goto(f"{api.url}/#key={KEYS['operator']}")
    expect(page.locator("#session")).to_contain_text("operator-key (operator)")
    page.go_back()
    assert "key" not in page.url


def test_from_a_queue_to_why_a_ticket_waits_and_cancelling_it(page, api):
    sign_in(page, api)
    pool = fresh("pool")
    wait(api, "low", 1000, pool, pings={"eu": 20})
    wait(api, "high", 2000, pool)
    wait(api, "hasty", 1500, pool, patience_sec=0.1)
    page.get_by_role("row").filter(has_text=pool).get_by_role("link").click()
    expect(region(page, "Waits by rating")).to_contain_text("2000-2199")
    expect(region(page, "Waits by region")).to_contain_text("eu")
    expect(region(page, "Expiries by cause")).to_contain_text("Queue rules")
    page.get_by_role("link", name="24 hours").click()
    expect(region(page, "Tickets, in steps of 15 min").get_by_role("img")).to_be_visible()
    region(page, "Longest waiting").get_by_role("link", name="low").first.click()
    expect(page.get_by_role("table", name="Obstacles")).to_contain_text("bracket")

    page.get_by_role("button", name="Cancel ticket").click()
    page.keyboard.press("Enter")  # The safe choice has the focus.
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert api.get("/v1/tickets/low")["status"] == "queued"
    act(page, "Cancel ticket")
    expect(region(page, "Statuses")).to_contain_text("cancelled")


def test_by_keyboard_from_a_search_to_a_player_and_their_lobby(page, api):
    lobby = api.duel()
    [winner] = lobby["teams"][0]["players"]
    api.post(f"/v1/lobbies/{lobby['lobby_id']}/assignment", {"connection": "game.example:1"})
    api.finish(lobby)
    now = time.time()
    signals = [
        {"at": now - ago, "signals": {"utility_timing": ago % 7}} for ago in range(400, 0, -2)
    ]
    api.post("/v1/samples", [each | {"player": winner} for each in signals])
    sign_in(page, api, role="read")
    page.keyboard.press("/")
    page.keyboard.type(winner[:-1] + "\n")
    expect(region(page, "Players")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    rating = api.get(f"/v1/players/{winner}")["ratings"]["duel"]["rating"]
    expect(region(page, "Ladder duel")).to_contain_text(f"{rating:.0f}")
    expect(page.get_by_role("img", name="Rating over time")).to_be_visible()
    expect(region(page, "Form")).to_contain_text("Steady")
    expect(page.get_by_role("button", name="Erase")).to_be_disabled()
    region(page, "Recent lobbies").get_by_role("link").press("Enter")
    expect(region(page, "Team 1")).to_contain_text(re.compile(f"Placed 1.*{winner}"))
    expect(region(page, "About")).to_contain_text("game.example:1")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text(winner)


def test_waiting_for_a_better_lobby_and_a_lobbys_costs(page, api):
    for queue, gap in (("thrifty", 40), ("patient", 900)):
        wait(api, f"{queue}-low", 1500, queue, queue=queue)
        wait(api, f"{queue}-high", 1500 + gap, queue, queue=queue)
    sign_in(page, api, "tickets/patient-low")
    expect(region(page, "Why it waits")).to_contain_text("better lobby")
    lobby_id = api.reaches("thrifty-low", "matched")["lobby_id"]
    page.goto(f"{api.url}/#/lobbies/{lobby_id}")
    expect(region(page, "Costs")).to_contain_text("Gap40.0Spread20.0")


def test_a_leaderboards_pages_and_a_rank_that_opens_its_own(page, api, site):
    imports = [{"player": f"p{n}", "rating": 3000 - n, "ladder": "default"} for n in range(60)]
    site.send("results", *(each | {"type": "rating"} for each in imports))
    sign_in(page, api, "leaderboards/duel")
    page.get_by_role("link", name="default").click()
    expect(region(page, "60 ranked players")).to_be_visible()
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("tbody tr").first).to_contain_text("51p502950")
    page.get_by_role("link", name="p57").click()
    region(page, "Ladder default").get_by_role("link", name="58").click()
    expect(page.locator("tr:has(mark)")).to_contain_text("58p572943")
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_read_key_on_a_phone_is_told_why_it_cannot_act(page, api):
    lobby = api.duel()
    page.set_viewport_size(PHONE)
    sign_in(page, api, f"lobbies/{lobby['lobby_id']}", role="read")
    expect(page.get_by_role("button", name="Abort lobby")).to_be_disabled()
    expect(page.get_by_text("needs the role service").last).to_be_in_viewport()
    page.get_by_role("link", name=lobby["teams"][0]["players"][0]).click()
    expect(page.get_by_text("needs the role operator")).to_be_in_viewport()


def test_aborting_and_erasing(page, api):
    lobby = api.duel()
    sign_in(page, api, f"lobbies/{lobby['lobby_id']}")
    act(page, "Abort lobby", reason="the server crashed")
    expect(region(page, "About")).to_contain_text("the server crashed")

    [player] = lobby["teams"][0]["players"]
    page.get_by_role("link", name=lobby["tickets"][0]).click()
    expect(region(page, "About")).to_contain_text("Goes on as")
    page.go_back()
    page.get_by_role("link", name=player).click()
    page.get_by_role("button", name="Erase").click()
    page.keyboard.type("someone else\n")
    expect(page.get_by_role("alert")).to_contain_text("not this player's id")
    page.keyboard.press("Escape")
    act(page, "Erase", typed=player)
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()


def test_on_a_phone_with_markup_for_names_every_view_fits_and_shows_text(page, api):
    name = MARKUP * 4
    lobby = api.duel(name, fresh("bo"))
    result = api.finish(lobby)
    query = f'+properties.mode:"{MARKUP}"'
    wait(api, name, 1500, MARKUP, queries=[{"at_sec": 0, "query": query}])
    wait(api, fresh("other"), 1500, MARKUP)
    api.reaches(name, "queued")
    page.set_viewport_size(PHONE)
    sign_in(page, api)
    for address, words in {
        "queues": MARKUP,
        f"queues/picky?pool={part(MARKUP)}": name,
        f"tickets/{part(name)}": query,
        f"players/{part(name)}": "Ladder duel",
        f"lobbies/{lobby['lobby_id']}": name,
        f"matches/{result['match_id']}": name,
        f"waiting/picky?pool={part(MARKUP)}": name,
        f"search?q={part(MARKUP)}": name,
        "leaderboards/duel": name,
        "settings": "History",
        "log": "What operators have done",
    }.items():
        page.goto(f"{api.url}/#/{address}")
        page.reload()
        expect(page.locator("main")).to_contain_text(words)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def test_with_no_key_set_the_logs_address_signs_in_and_no_other_page_can_act(page, api, new_site):
    with new_site(has_keys=False) as site:
        gateway = site.run("gateway").ready()
        page.goto(gateway.console)
        page.get_by_role("link", name="duel").click()
        act(page, "Pause")
        assert gateway.api.get("/v1/settings")["paused"] == ["duel"]

        resume = f"{gateway.api.url}/v1/queues/duel/resume"
        page.goto(f"{api.url}/openapi.json")  # Another port is another origin.
        page.set_content(f'<form method="post" action="{resume}"><button>Go</button></form>')
        with page.expect_response(resume) as answer:
            page.get_by_role("button").click()
        assert answer.value.status in (401, 403)
        assert gateway.api.get("/v1/settings")["paused"] == ["duel"]
