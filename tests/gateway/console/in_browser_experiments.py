"""The experiments page and its routes, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.experiments.test_on_kafka import players
from tests.gateway.console.steps import PHONE, act, ask, button, region, row, sign_in, wait

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def services():
    return ("matcher",)


def test_starting_charting_and_adopting(page, api, site):
    sign_in(page, api, "experiments")
    form = region(page, "New experiment")
    editor = form.get_by_role("textbox")
    start = editor.input_value()
    editor.fill(start.replace("team_size = 1", "team_size = 3", 1))
    dialog = ask(page, "Start")
    expect(dialog).to_contain_text("cannot alternate queues.duel.team_size")
    button(dialog, "Go back").click()

    editor.fill(start.replace("[queues.duel]", "[queues.duel]\nbracket = 50"))
    for name, value in {"slice_sec": "1", "guard": "1000", "follow_sec": "6"}.items():
        form.locator(f"[name={name}]").fill(value)
    with players(site):
        act(page, "Start", note="<b>picky</b>")
        expect(page.get_by_role("heading", level=1)).to_have_text("Experiment 1")
        report = region(page, "Report")
        expect(report).to_contain_text("the same sitting")
        expect(row(report, "Lobby cost")).to_contain_text("Lower under the trial", timeout=120_000)
    expect(region(page, "Lobby cost").locator("path.line.amber").first).to_have_attribute(
        "d", re.compile(r"M[\d. ]+L")
    )
    expect(region(page, "Terms")).to_contain_text("<b>picky</b>")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    act(page, "Adopt the trial")
    expect(page.get_by_text("The trial was adopted in version 2")).to_be_visible()
    expect(button(page, "Adopt the trial")).to_have_count(0)
    assert "[queues.duel]\nbracket = 50" in api.get("/v1/settings")["toml"]


def test_dropping_and_what_the_routes_refuse(page, api):
    in_force = api.get("/v1/settings")
    toml = in_force["toml"]
    wait(api, "loner", 1500, "alone")
    api.reaches("loner", "queued")
    rule = '\n[queues.picky.rules.level]\nof = "spread(level)"\nmax = 1\n'
    for body, status, words in (
        ({"toml": toml + rule}, 422, "would reject 1 of the tickets now waiting"),
        ({"toml": toml, "slice_sec": 0}, 422, "slice_sec"),
        ({"toml": toml, "slice_sec": 10, "settle_sec": 10}, 422, "settle_sec must be under"),
        ({"toml": toml, "expect": in_force["version"] + 1}, 409, "not made"),
    ):
        answer = api.ask("POST", "/v1/experiments", body)
        assert answer.status == status and words in answer.body["error"], answer
    number = api.post("/v1/experiments", {"toml": toml})["id"]
    assert api.ask("GET", f"/v1/experiments/{number + 1}").status == 404

    sign_in(page, api, "experiments")
    expect(region(page, "New experiment")).to_contain_text("One runs at a time")
    page.get_by_role("link", name=f"Experiment {number}").click()
    expect(row(region(page, "Report"), "Mean wait")).to_contain_text("at least another 4 hours")
    act(page, "Drop the trial")
    expect(page.get_by_text("The trial was dropped")).to_be_visible()
    assert api.get("/v1/experiments")[0]["state"] == "dropped"
    assert api.post(f"/v1/experiments/{number}/stop", {})["is_new"] is False
    assert api.get("/v1/settings")["toml"] == toml
