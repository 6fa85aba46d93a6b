"""The console shows what came of a command, never the request, as fact. In Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateway.console.steps import act, ask, button, region, row, sign_in, wait
from tests.gateway.harness import fresh, frozen

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def services():
    return ("matcher",)


@pytest.fixture(scope="module")
def rater(site):
    """In a process of its own, so that a test can stall it."""
    return site.run("ratings").ready()


def standing(page):
    return page.locator("main > .heading .badge")


def result(match_id, winner, loser, **fields):
    teams = [{"players": [winner], "rank": 1}, {"players": [loser], "rank": 2}]
    return {"match_id": match_id, "ladder": "duel", "teams": teams} | fields


def open_log(page):
    page.get_by_role("link", name="Log", exact=True).click()


def test_the_log_says_who_did_what_to_which_thing_why_and_what_came_of_it(page, api, rater):
    aborted, played = api.duel(), api.duel()
    match_id = api.finish(played)["match_id"]
    wait(api, ticket := fresh("stuck"), 1500, fresh("pool"))

    sign_in(page, api, f"lobbies/{aborted['lobby_id']}")
    act(page, "Abort lobby", reason="the server crashed")
    expect(standing(page)).to_have_text("aborted")
    page.goto(f"{api.url}/#/tickets/{ticket}")
    act(page, "Cancel ticket", note="asked by mail")
    page.goto(f"{api.url}/#/lobbies/{played['lobby_id']}")
    act(page, "Refund match", note="a cheater")
    expect(standing(page)).to_have_text("void")
    page.get_by_role("link", name="Settings").click()
    editor = page.get_by_role("textbox")
    editor.fill(editor.input_value().replace("bracket = 50", "bracket = 55"))
    button(page, "Check").click()
    act(page, "Apply", note="wider")

    open_log(page)
    for thing, why in {
        f"lobby {aborted['lobby_id']}": "the server crashed",
        f"ticket {ticket}": "asked by mail",
        f"match {match_id}": "a cheater",
        "version 1": "wider",
    }.items():
        expect(row(page, thing)).to_contain_text(re.compile(f"{why}.*done.*operator-key"))
    page.get_by_role("link", name=match_id).click()
    expect(standing(page)).to_have_text("void")


def test_an_abort_after_the_result_is_refused_and_shown_so(page, api, rater):
    lobby = api.duel()
    sign_in(page, api, f"lobbies/{lobby['lobby_id']}")
    dialog = ask(page, "Abort lobby", reason="too slow")
    api.finish(lobby)
    api.until(f"/v1/lobbies/{lobby['lobby_id']}", lambda it: it["state"] == "finished")
    button(dialog, "Abort lobby").click()
    expect(dialog.get_by_role("alert")).to_contain_text(re.compile("Refused: .*(finished|over)"))
    button(dialog, "Go back").click()
    expect(row(region(page, "What happened"), "Abort refused")).to_be_visible()
    expect(standing(page)).to_have_text("finished")
    expect(region(page, "About")).not_to_contain_text("Aborted for")
    open_log(page)
    expect(row(page, lobby["lobby_id"])).to_contain_text(re.compile("refused.*(finished|over)"))


def test_a_second_result_is_shown_as_refused_and_the_first_stands(page, api, rater):
    lobby = api.duel()
    [winner], [loser] = (team["players"] for team in lobby["teams"])
    first = api.finish(lobby)
    api.post("/v1/results", first | result(first["match_id"], loser, winner))
    api.post("/v1/results", first | {"void": True})
    sign_in(page, api, f"lobbies/{lobby['lobby_id']}")
    expect(row(region(page, "What happened"), "Result refused")).to_have_count(2)
    expect(standing(page)).to_have_text("finished")
    expect(region(page, "Team 1")).to_contain_text(re.compile(f"Placed 1.*{winner}.*\\+"))


def test_a_match_with_no_lobby_is_found_and_voided(page, api, rater):
    match_id, winner, loser = fresh("match"), fresh("ann"), fresh("bo")
    api.post("/v1/results", result(match_id, winner, loser))
    sign_in(page, api, f"search?q={match_id[:-1]}")
    region(page, "Matches").get_by_role("link", name=match_id).click()
    expect(standing(page)).to_have_text("played")
    act(page, "Refund match")
    expect(page.locator("#toast")).to_have_text("The refund is done. 2 ratings changed.")
    expect(standing(page)).to_have_text("void")
    expect(button(page, "Refund match")).to_have_count(0)
    expect(region(page, "Result")).to_contain_text("Before refund")
    page.get_by_role("link", name=loser).click()
    page.get_by_role("table", name="Rating changes").get_by_role("link", name=match_id).click()
    expect(standing(page)).to_have_text("void")


def test_a_refused_refund_gives_its_cause(page, site, api, rater):
    player = fresh("imported")
    site.send("results", {"type": "rating", "player": player, "rating": 1900, "ladder": "duel"})
    sign_in(page, api, f"players/{player}")
    button(dialog := ask(page, "Refund opponents"), "Refund opponents").click()
    expect(dialog.get_by_role("alert")).to_contain_text(re.compile("Refused: .*no match to refund"))
    button(dialog, "Go back").click()
    open_log(page)
    expect(row(page, player)).to_contain_text(re.compile("refused.*no match to refund"))


def test_a_refund_is_unknown_until_its_outcome_comes(page, api, rater):
    lobby = api.duel()
    [winner], [loser] = (team["players"] for team in lobby["teams"])
    api.finish(lobby)
    sign_in(page, api, f"players/{winner}")
    with frozen(rater):
        button(dialog := ask(page, "Refund opponents", note="stalled"), "Refund opponents").click()
        expect(dialog).to_contain_text("unknown until its outcome comes")
        button(dialog, "Close").click()
        open_log(page)
        expect(row(page, "stalled")).to_contain_text("unknown")
    expect(row(page, "stalled")).to_contain_text("done")
    expect(page.locator("#toast")).to_contain_text("The refund is done. 1 rating changed")
    api.until(f"/v1/players/{loser}", lambda it: it["ratings"]["duel"]["refund_id"])


def test_a_refund_whose_answer_is_lost_is_not_called_failed_and_pays_once(page, api, rater):
    played = api.finish(api.duel())
    [winner] = played["teams"][0]["players"]
    sign_in(page, api, f"matches/{played['match_id']}")
    page.route("**/v1/refunds", lambda call: (call.fetch(), call.abort()), times=1)
    button(dialog := ask(page, "Refund match"), "Refund match").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Whether it took effect is unknown")
    expect(standing(page)).to_have_text("void")
    button(dialog, "Refund match").click()
    expect(page.locator("#toast")).to_contain_text("The refund had been made already")
    history = api.until(f"/v1/players/{winner}/history", lambda it: len(it["changes"]) > 1)
    assert [bool(each["refund_id"]) for each in history["changes"]] == [True, False]


def test_a_backfilled_lobby_labels_its_figures_and_keeps_its_leaver(page, api):
    pool, (stays, leaves, joins) = fresh("pool"), (fresh(name) for name in ("ann", "bo", "cy"))
    wait(api, stays, 1500, pool, queue="duel")
    wait(api, leaves, 1520, pool, queue="duel")
    lobby_id = api.reaches(stays, "matched")["lobby_id"]
    api.post(f"/v1/lobbies/{lobby_id}/assignment", {"connection": "game.example:1"})
    api.post(f"/v1/lobbies/{lobby_id}/leave", {"players": [leaves]})
    sign_in(page, api, f"lobbies/{lobby_id}")
    team = page.get_by_role("region", name="Team").filter(has_text=leaves)
    expect(row(team, leaves)).to_contain_text(re.compile("left at.*1520"))

    wait(api, joins, 1590, pool, queue="duel")
    expect(row(team, joins)).to_contain_text(re.compile("joined at.*1590"))
    expect(row(team, leaves)).to_contain_text("left at")
    expect(team).to_contain_text(re.compile("As formed: rating 1520.*backfill: rating 1590"))
    expect(page.locator(".figures")).to_contain_text("gap as formed2090 after the last backfill")
    happened = region(page, "What happened").locator("tbody td:first-child")
    expect(happened).to_have_text(["Formed", "Assignment done", "Leave done", "Backfill"])
    act(page, "Finish lobby")
    expect(standing(page)).to_have_text("finished")
    page.goto(f"{api.url}/#/players/{stays}")
    expect(region(page, "Waits").locator("tbody td:first-child")).to_have_text([stays])
