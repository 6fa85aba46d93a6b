"""What the console's editor starts from."""

from pathlib import Path

import pytest

from evenmatch.gateway.settings_text import toml_of
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import changes, lay_over

EXAMPLES = Path(__file__).parents[2] / "examples" / "settings"
FILES = {path.stem: path.read_text() for path in sorted(EXAMPLES.glob("*.toml"))} | {
    "huge": """
[queues.q]
team_size = 2
attributes.gold = { default = 1e20 }
rules.rich = { of = "max(gold)", max = 1e30 }
"""
}


@pytest.mark.parametrize("name", FILES)
def test_a_files_settings_read_back_the_same(name):
    own = Settings.from_toml(FILES[name])
    assert changes(own, lay_over(own, toml_of(None, own))) == []
