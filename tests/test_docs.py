"""The manual's examples run, its links resolve, and its tables of settings are whole."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from evenmatch import Settings
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.parsing import parse_record
from evenmatch.schemas.queue_settings import QueueSettings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
FILE_COMMAND = re.compile(
    r"evenmatch (?:match|rate|form|explain|simulate) [^#|\n]*examples/[^#|\n]*"
)


def blocks(*languages):
    return [
        pytest.param(found[2], id=f"{page.relative_to(ROOT)}#{number}")
        for page in PAGES
        for number, found in enumerate(FENCE.finditer(page.read_text()))
        if found[1] in languages
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("text", blocks("toml"))
def test_settings_load(text):
    assert Settings.from_toml(text) != Settings()


@pytest.mark.parametrize(
    "code", [each for each in blocks("python") if "Client" not in each.values[0]]
)
def test_python_that_needs_no_broker_runs(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(code, {})


@pytest.mark.parametrize(
    "text", [each for each in blocks("json") if "concepts" in each.id or "recipes" in each.id]
)
def test_records_are_valid(text):
    fields = json.loads(text)
    assert parse_record(fields, "ticket").ticket_id == fields["ticket_id"]


@pytest.mark.parametrize(
    "command",
    sorted(
        {
            c.strip()
            for each in blocks("sh", "console")
            for c in FILE_COMMAND.findall(each.values[0].replace("\\\n", " "))
        }
    ),
)
def test_commands_on_the_examples_run(command, tmp_path):
    assert run_beside_the_examples(command, tmp_path) == 0


def test_the_readmes_commands_on_files_run(tmp_path):
    [block] = [each.values[0] for each in blocks("sh") if "./run match" in each.values[0]]
    assert run_beside_the_examples(block.replace("./run", "evenmatch"), tmp_path) == 0


def run_beside_the_examples(script, folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    return subprocess.run(["sh", "-ec", script], cwd=folder, env=environment).returncode


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize(("heading", "section"), [("Queues", QueueSettings), ("Limits", Limits)])
def test_every_setting_is_listed_with_its_default(heading, section):
    text = (ROOT / "docs" / "settings.md").read_text().split(f"\n## {heading}\n")[1]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|.*\|$", text.split("\n## ")[0], re.MULTILINE)
    listed, defaults = dict(rows), msgspec.structs.asdict(section())
    assert listed.keys() == defaults.keys()
    for key, default in defaults.items():
        if isinstance(default, bool):
            assert listed[key] == str(default).lower(), key
        elif isinstance(default, int | float):
            assert listed[key] == f"{default:,.0f}", key
