import json

import pytest
from click.testing import CliRunner

from evenmatch.cli.rate import command


@pytest.fixture
def rate(tmp_path):
    """Runs `evenmatch rate` on text, bytes or a list of records."""

    def run(saved, *options, model="elo"):
        if isinstance(saved, list):
            saved = "\n".join(map(json.dumps, saved))
        path = tmp_path / "input"
        path.write_bytes(saved.encode() if isinstance(saved, str) else saved)
        done = CliRunner().invoke(
            command, [str(path), "--model", model, *options], catch_exceptions=False
        )
        return [json.loads(line) for line in done.stdout.splitlines()], done

    return run
