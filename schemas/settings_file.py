"""The settings file's bytes as TOML. Errors never quote a line, which may hold a secret."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.text import CODE_FENCE

MAX_SETTINGS_BYTES = 1_000_000

_PLACE = re.compile(r"\(at line (\d+), column \d+\)")
# What people write by habit, or a word processor writes for them, and what TOML wants.
_SLIPS = (
    (r"[\u2018\u2019\u201c-\u201e]", 'use straight quotes (")'),
    (r"[\xa0\u2000-\u200b\u202f\u3000]", "the line holds a special space; type a plain one"),
    (r"^\s*(//|;)", "a comment starts with #"),
    (r"^\s*[\w.-]+\s*:", "write key = value"),
    (r"=\s*-?\d+,\d+\s*(#.*)?$", "write numbers like 1500 or 0.5, with no comma"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true or false, in lower case"),
    (r'=\s*"[A-Za-z]:\\', "put a Windows path in single quotes"),
    (r"=\s*[^\W\d]", "put text in quotes"),
)


def read_settings_text(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            saved = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot read the settings: {error.strerror}") from None
    if len(saved) > MAX_SETTINGS_BYTES:
        raise SettingsError(f"the settings file is over {MAX_SETTINGS_BYTES:,} bytes")
    try:
        return saved.decode(json.detect_encoding(saved))
    except UnicodeError:
        raise SettingsError("the settings are not UTF-8 text; save them as UTF-8") from None


def parse_toml(text: str) -> dict[str, Any]:
    lines = [line.removeprefix("\ufeff") for line in re.split(r"\r*\n|\r", text.rstrip("\x1a"))]
    lines = ["" if CODE_FENCE.fullmatch(line) else line for line in lines]
    try:
        return tomllib.loads("\n".join(lines) + "\n")
    except ValueError as error:
        place = _PLACE.search(str(error))
        line = lines[int(place[1]) - 1] if place else ""
        hint = next((f"; {fix}" for slip, fix in _SLIPS if re.search(slip, line)), "")
        raise SettingsError(f"not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise SettingsError("not valid TOML: it is nested too deeply") from None
