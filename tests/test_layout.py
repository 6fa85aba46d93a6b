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
