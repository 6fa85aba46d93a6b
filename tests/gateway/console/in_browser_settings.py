"""The settings page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateway.console.steps import act, ask, button, region, row, sign_in, wait
from tests.gateway.harness import KEYS, fresh

pytestmark = pytest.mark.kafka


@pytest.fixture(autouse=True)
def from_the_files(api):
    yield
    newest = api.post("/v1/queues/duel/resume")["version"]
    if newest:
        api.post("/v1/settings/rollback", {"version": 0, "expect": newest})


@pytest.fixture
def editor(page, api):
    sign_in(page, api, "settings")
    expect(page.get_by_text("from the files")).to_be_visible()
    return page.get_by_role("textbox", name="Queues and ladders, as TOML")


def edit(editor, old, new):
    text = editor.input_value()
    assert old in text
    editor.fill(text.replace(old, new, 1))


def check(page):
    card = region(page, "Your edit")
    button(card, "Check").click()
    return card


def test_editing_previewing_and_applying(page, api, editor):
    api.duel()
    start = editor.input_value()
    edit(editor, "team_size = 1", "teem_size = 1")
    expect(card := check(page)).to_contain_text("teem_size")
    act(page, "Discard")
    expect(editor).to_have_value(start)

    edit(editor, "team_size = 1", "team_size = 40")
    button(card, "Preview").click()
    expect(card.get_by_role("table", name="Difference")).to_contain_text("queues.duel.team_size140")
    lobbies = card.get_by_role("table", name="Preview of duel").get_by_role("row").nth(1)
    expect(lobbies.get_by_role("cell")).to_have_text(["Lobbies", re.compile("[1-9]"), "0"])
    act(page, "Apply", note="bigger teams")
    expect(region(page, "History")).to_contain_text("bigger teams")
    expect(card).to_have_count(0)
    api.until("/v1/settings", lambda it: "team_size = 40" in it["toml"])


def test_rolling_back_shows_what_it_does_and_claims_no_version_that_it_did_not_make(page, api):
    start = api.get("/v1/settings")
    first = api.post("/v1/settings", {"toml": start["toml"], "expect": start["version"]})["version"]
    larger = start["toml"] + "[queues.event]\nteam_size = 4"
    api.post("/v1/settings", {"toml": larger, "expect": first})
    wait(api, ticket := fresh("guest"), 1500, "default", queue="event")
    api.reaches(ticket, "queued")
    sign_in(page, api, "settings")
    entry = page.locator(".version").filter(has=page.get_by_text(f"Version {first}", exact=True))

    dialog = ask(page, "Roll back", entry)
    expect(dialog.get_by_role("table")).to_contain_text("queues.eventpresentabsent")
    expect(dialog).to_contain_text("1 waiting ticket in event would be rejected")
    button(dialog, "Roll back").click()
    expect(page.locator("#toast")).to_have_text(f"Version {first + 2} is in force.")
    api.reaches(ticket, "rejected")

    dialog = ask(page, "Roll back", entry)
    expect(dialog).to_contain_text("No setting differs")
    button(dialog, "Roll back").click()
    expect(page.locator("#toast")).to_contain_text("Nothing changed")
    assert api.get("/v1/settings")["version"] == first + 2


def test_what_is_typed_while_an_apply_is_under_way_is_kept(page, api, editor):
    held = []
    page.route(
        "**/v1/settings",
        lambda call: held.append(call) if call.request.method == "POST" else call.continue_(),
    )
    edit(editor, "bracket = 50", "bracket = 60")
    card = check(page)
    button(dialog := ask(page, "Apply"), "Apply").click()
    button(dialog, "Close").click()
    edit(editor, "bracket = 60", "bracket = 70")
    held[0].continue_()
    expect(page.locator("#toast")).to_contain_text("is in force")
    expect(check(page).get_by_role("table")).to_contain_text("queues.picky.bracket6070")
    expect(editor).to_have_value(re.compile("bracket = 70"))
    expect(card).not_to_contain_text("Someone changed")


def test_an_edit_keeps_a_pause_that_came_during_it_and_tells_of_other_changes(page, api, editor):
    start = editor.input_value()
    edit(editor, "bracket = 50", "bracket = 60")
    expect(button(card := check(page), "Apply")).to_be_visible()
    act(page, "Pause", checked := row(region(page, "Queues"), "checked"))
    expect(checked).to_contain_text("paused")
    expect(page.get_by_text("from the files")).to_be_visible()
    expect(card).not_to_contain_text("Someone changed")
    expect(dialog := ask(page, "Apply")).to_contain_text("queue checked stays paused")
    button(dialog, "Apply").click()
    in_force = api.until("/v1/settings", lambda it: "bracket = 60" in it["toml"])
    assert in_force["paused"] == ["checked"]

    expect(card).to_have_count(0)
    edit(editor, "bracket = 60", "bracket = 70")
    api.post("/v1/settings", {"toml": start, "expect": in_force["version"]})
    expect(card).to_contain_text("Someone changed")
    page.get_by_role("link", name="checked").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("checked")
    act(page, "Resume")
    api.until("/v1/settings", lambda it: it["paused"] == [])
    page.go_back()
    expect(editor).to_have_value(re.compile("bracket = 70"))


def test_signing_out_asks_about_an_edit_and_leaves_none_behind(page, api, editor):
    start = editor.input_value()
    edit(editor, "bracket = 50", "bracket = 60")
    button(ask(page, "Sign out"), "Go back").click()
    expect(editor).to_have_value(re.compile("bracket = 60"))
    act(page, "Sign out")
    sign_in(page, api, "settings")
    expect(editor).to_have_value(start)

    edit(editor, "bracket = 50", "bracket = 60")
    page.goto(f"{api.url}/#key={KEYS['read']}")
    page.get_by_role("link", name="Settings").click()
    expect(editor).to_have_value(start)


def test_check_says_what_would_have_no_effect(page, api, editor):
    wait(api, ticket := fresh("near"), 1500, "default", pings={"eu-west": 20, "us-east": 90})
    api.reaches(ticket, "queued")
    api.ask("DELETE", f"/v1/tickets/{ticket}")
    api.reaches(ticket, "cancelled")
    closing = 'closed_regions = ["EU-West", "us-east"]'
    edit(editor, "bracket = 50", f"bracket = 50\n{closing}\n[limits]\nlobby_players = 50")
    expect(card := check(page)).to_contain_text(re.compile("'EU-West'.*did you mean 'eu-west'"))
    expect(card).to_contain_text("[limits] will be left out")
    expect(card).not_to_contain_text("'us-east'")


def test_lines_are_numbered_and_differences_read_as_words(page, api, editor):
    steps = "bracket = [{ at_sec = 0, value = 50 }, { at_sec = 30, value = 200 }]"
    edit(editor, "bracket = 50", steps)
    edit(editor, "[ladders.duel]", "[ladders.duel]\ntiers = { bronze = 0, gold = 1600 }")
    difference = check(page).get_by_role("table")
    expect(row(difference, "bracket").locator("ins code")).to_have_text(
        ["50 from 0 s", "200 from 30 s"]
    )
    expect(row(difference, "tiers.gold")).to_have_text("ladders.duel.tiers.goldunset1600")

    editor.fill("# a remark\n" * 119 + "oops")
    expect(check(page)).to_contain_text("line 120")
    numbers = page.locator(".line-numbers")
    assert numbers.inner_text().split() == [str(number) for number in range(1, 121)]
    editor.press("Control+End")
    assert (scrolled := editor.evaluate("field => field.scrollTop")) > 0
    expect(numbers).to_have_js_property("scrollTop", scrolled)
    line_height = "element => getComputedStyle(element).lineHeight"
    assert numbers.evaluate(line_height) == editor.evaluate(line_height)
