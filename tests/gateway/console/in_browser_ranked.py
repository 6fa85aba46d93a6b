"""Ranks, roles, boards and seasons in the console, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateway.console.steps import PHONE, act, ask, button, region, row, sign_in
from tests.gateway.harness import RANKED, fresh, part

pytestmark = pytest.mark.kafka
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def site(new_site):
    with new_site(RANKED) as site:
        yield site


@pytest.fixture(scope="module")
def game(api):
    """A party beats two solos, of whom one is replaced, and a bot. Its lobby, once it is rated."""
    ratings = {"ann": 1650, MARKUP: 1500, "quitter": 1600, "dee": 1550, "late": 1580}
    imports = [
        {"player": player, "rating": rating, "ladder": "ranked", "games": 30}
        | {"by_role": {"tank": rating + 60, "healer": rating - 40}}
        for player, rating in ratings.items()
    ]
    api.post("/v1/ratings", imports)
    api.until("/v1/players/late")
    lobby = api.heroes(("ann", MARKUP), ("quitter",), ("dee",))
    path = f"/v1/lobbies/{part(lobby['lobby_id'])}"
    api.post(f"{path}/backfill", {"left": ["quitter"]})
    api.reaches(api.hero_ticket(lobby["pool"], ("late",), "eu"), "matched")
    teams = [
        {"rank": 1} if "ann" in team["players"] else {"rank": 2, "bots": 1}
        for team in lobby["teams"]
    ]
    api.post(f"{path}/result", {"teams": teams})
    return api.until(path, lambda it: len(it["rating_changes"]) == len(ratings))


def test_a_players_page_has_the_rank_the_roles_why_and_a_cooldown(page, api, game):
    sign_in(page, api, "players/ann", role="read")
    rank, ladder = (
        api.get("/v1/players/ann")["ratings"]["ranked"]["rank"],
        region(page, "Ladder ranked"),
    )
    expect(ladder).to_contain_text(f"{rank['tier']} {rank['division']}{rank['points']} point")
    expect(row(ladder, "A win")).to_contain_text(f"+{rank['change']}")
    expect(page.get_by_role("table", name="Ratings by role")).to_contain_text("tank")
    expect(page.get_by_role("table", name="Ratings by mode")).to_contain_text("arena")
    expect(page.locator("main")).not_to_contain_text("cooldown")
    page.goto(f"{api.url}/#/players/quitter")
    expect(ladder).to_contain_text("Leaving the game")
    expect(page.get_by_text("Sits out a cooldown until")).to_be_visible()


def test_a_lobby_and_its_match_show_roles_parties_bots_and_late_joiners(page, api, game):
    sign_in(page, api, f"lobbies/{game['lobby_id']}")
    first, second = (round(mean) for mean in game["role_means"]["tank"])
    expect(row(region(page, "Opposing roles as formed"), "tank")).to_contain_text(
        f"{first} v {second}{abs(first - second)}"
    )
    expect(region(page, "Team 1")).to_contain_text("Rating in role")
    expect(region(page, "About")).to_contain_text("Modearena")
    region(page, "About").get_by_role("link", name=game["lobby_id"]).click()
    result = region(page, "Result")
    expect(result).to_contain_text(re.compile(f"in a party with {re.escape(MARKUP)}(tank|healer)"))
    for words in ("latejoined late", "quitterleft early", "1 bot"):
        expect(result).to_contain_text(words)
    expect(row(region(page, "Rank points"), "ann")).to_contain_text("A win")


def test_a_boards_filters_combine_and_survive_a_refresh(page, api, game):
    api.post("/v1/ratings", {"player": "abroad", "rating": 2500, "ladder": "ranked", "games": 9})
    sign_in(page, api, "leaderboards/ranked", role="read")
    expect(region(page, "6 ranked players").locator("tbody tr").first).to_contain_text("diamond")
    expect(button(page, "Start season")).to_be_disabled()
    page.get_by_label("Last played in").select_option("eu")
    page.get_by_label("Only these players").fill("abroad, dee ,nobody")
    page.get_by_label("Around the player").fill("ann")
    with page.expect_response(re.compile("/leaderboard")):
        pass
    button(page, "Show").click()
    expect(region(page, "2 ranked players").locator("tr:has(mark)")).to_contain_text("1ann")
    page.get_by_label("Around the player").fill("abroad")
    page.keyboard.press("Enter")
    expect(page.get_by_text("abroad is not on this board")).to_be_visible()
    page.get_by_role("link", name="Clear").click()
    expect(region(page, "6 ranked players")).to_be_visible()


def test_an_operator_starts_a_season(page, api):
    api.post("/v1/ratings", {"player": "champion", "rating": 2100, "ladder": "cup", "games": 9})
    sign_in(page, api, "players/champion")
    expect(region(page, "Ladder cup")).to_contain_text("unless they play")
    region(page, "Ladder cup").get_by_role("link", name="1", exact=True).click()
    act(page, "Start season", season=MARKUP, keep="25", note="a new year")
    expect(region(page, "0 ranked players").or_(page.get_by_text("not on this"))).to_be_visible()
    expect(page.locator(".heading")).to_contain_text(f"season {MARKUP}")
    assert api.get("/v1/players/champion")["ratings"]["cup"]["rating"] == pytest.approx(1650)
    button(dialog := ask(page, "Start season", season=MARKUP), "Start season").click()
    expect(dialog).to_contain_text("already started, with keep 0.25")
    page.goto(f"{api.url}/#/log")
    expect(row(page, "a new year")).to_contain_text(re.compile("Start season.*ladder cup.*done"))
    page.goto(f"{api.url}/#/players/champion")
    expect(region(page, "Ladder cup")).to_contain_text("In placement5 games to go")


def test_a_ticket_in_several_queues(page, api):
    pool, queues = fresh("pool"), ["heroes", "raid", "duel"]
    name = api.hero_ticket(pool, (fresh("a"), fresh("b")), "eu", queue="default", queues=queues)
    sign_in(page, api, f"tickets/{name}")
    expect(row(region(page, "Its queues"), "duel")).to_contain_text("left out")
    for queue in queues[:2]:
        expect(region(page, f"Why it waits in {queue}")).to_be_visible()
    region(page, "Its queues").get_by_role("link", name="raid").click()
    expect(page.locator("main")).to_contain_text("1 ticket, 1 with another favourite")
    expect(region(page, "Longest waiting")).to_contain_text(f"{name} in 2 queues")
    page.get_by_role("link", name="Queues", exact=True).click()
    expect(page.locator(".figures")).to_contain_text("Players waiting2Longest")


def test_on_a_phone_each_of_these_fits_and_shows_text(page, api, game):
    page.set_viewport_size(PHONE)
    sign_in(page, api)
    for address in (
        f"leaderboards/ranked?region=eu&around={part(MARKUP)}",
        f"players/{part(MARKUP)}",
        f"lobbies/{game['lobby_id']}",
        f"matches/{game['lobby_id']}",
    ):
        page.goto(f"{api.url}/#/{address}")
        page.reload()
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
