import tomllib
from pathlib import Path

import evenmatch

ROOT = Path(__file__).parent.parent


def test_every_source_folder_is_linked_installed_banned_by_bare_name_and_layered():
    tool = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py")} - {"evenmatch", "bench"}
    layers = tool["importlinter"]["contracts"][0]["layers"]
    assert {path.name for path in (ROOT / "evenmatch").iterdir()} >= folders
    assert set(tool["setuptools"]["package-dir"].values()) - {"evenmatch"} == folders
    assert set(tool["ruff"]["lint"]["flake8-tidy-imports"]["banned-api"]) == folders
    assert {name for layer in layers for name in layer.split(" | ")} == folders


def test_every_public_name_imports():
    assert [getattr(evenmatch, name).__name__ for name in evenmatch.__all__] == evenmatch.__all__


def test_ci_runs_each_test_file_that_pytest_does_not_collect():
    """They need more than Python. .ci/gateway and .ci/upgrade find those in their folders."""
    named = (ROOT / ".ci/run").read_text() + (ROOT / ".ci/deploy").read_text()
    for file in ROOT.glob("tests/**/*.py"):
        name = file.relative_to(ROOT)
        if not file.name.startswith("test_") and "\ndef test_" in file.read_text():
            assert name.parts[1] in ("gateway", "upgrade") or str(name) in named
