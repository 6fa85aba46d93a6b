"""The report in a real Chromium, which must be on PATH. Plain `pytest` does not collect this file:

pytest tests/sim/in_browser.py
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

MARKUP = "<img src=x onerror=alert(1)>&amp;"
# The marks and labels that lie outside their chart, give or take the page's gutter.
STRAYS = """() => [...document.querySelectorAll("svg *:not(title)")].filter(mark => {
    const its = mark.getBoundingClientRect(), chart = mark.closest("svg").getBoundingClientRect();
    return its.left < chart.left - 16 || its.right > chart.right + 16
        || its.top < chart.top - 16 || its.bottom > chart.bottom + 16;
}).map(mark => mark.outerHTML)"""


@pytest.fixture(scope="module", params=["sweep", "compare"])
def report(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    ours, other = folder / "ours.toml", folder / f"{MARKUP}.toml"
    for path, spread in ((ours, 300), (other, 200)):
        path.write_text(
            f'[queues."{MARKUP}"]\nteams = 2\nteam_size = 3\nmax_team_spread = {spread}'
        )
    how = {"sweep": ["--sweep", "max_team_spread=100,200,none"], "compare": ["--compare", other]}
    command = [Path(sys.executable).with_name("evenmatch"), "simulate", "--config", ours, "--json"]
    command += ["--set", "hours=0.5", "--seeds", "2", "--report", folder / "report.html"]
    ran = subprocess.run([*command, *how[request.param]], capture_output=True, check=True)
    return folder / "report.html", json.loads(ran.stdout)


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (375, "dark")])
def test_the_report_shows_the_run(browser, report, width, scheme):
    path, study = report
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    happenings = []
    for event in ("request", "console", "dialog", "pageerror"):
        page.on(event, lambda what: happenings.append(getattr(what, "url", what)))
    page.goto(path.as_uri())

    assert happenings == [path.as_uri()]
    assert page.locator("img, script").count() == 0
    assert MARKUP in page.locator("h1 + p").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(STRAYS) == []

    variants = study["variants"]
    overview = page.get_by_role("table", name="Overview")
    assert overview.locator("thead th").all_inner_texts()[1:] == [each["name"] for each in variants]
    waits = [each["figures"]["wait_mean"] for each in variants]
    cells = overview.locator("tr", has_text="Wait, mean").locator("td").all_inner_texts()
    assert cells == [f"{wait['mean']:.1f} ± {wait['margin']:.1f} s" for wait in waits]

    assert page.get_by_role("img").count() == 9
    bars = page.get_by_role("img", name="90th percentile of wait").locator("rect").all()
    heights = [bar.evaluate("bar => bar.getBoundingClientRect().height") for bar in bars]
    values = [band["wait_p90"]["mean"] for each in variants for band in each["bands"].values()]
    assert heights == pytest.approx([v * max(heights) / max(values) for v in values], abs=0.5)
    colours = {bar.evaluate("bar => getComputedStyle(bar).fill") for bar in bars}
    assert len(colours) == len(variants)
    page.close()
