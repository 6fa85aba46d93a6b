"""schemathesis against a real gateway. Plain `pytest` does not collect this file:

pytest tests/gateway/against_the_spec.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gateway.harness import KEYS

pytestmark = pytest.mark.kafka
# A schema cannot say that a queue must exist, so 422 may answer what fits it. And like the topics,
# the API takes some of what does not: null for an absent field, or a lone id for a list.
NOT_PROMISED = "positive_data_acceptance,negative_data_rejection"
EXAMPLES = os.environ.get("EVENMATCH_TEST_EXAMPLES", "15")


@pytest.mark.timeout(900)  # Each change of settings waits to be taken up.
def test_no_500_and_no_departure(new_site, new_database):
    with new_site() as site:
        running = site.run("matcher", "ratings", "form", "gateway", database=new_database()).ready()
        lobby = running.api.duel()
        running.api.post(f"/v1/lobbies/{lobby['lobby_id']}/assignment", {"connection": "a:1"})
        running.api.reaches(lobby["tickets"][0], "assigned")  # Until then its stream has no end.
        result = running.api.finish(lobby)
        # Without these, nearly every answer about a ticket, lobby or player would be a 404.
        known = {
            "ticket_id": lobby["tickets"][0],
            "lobby_id": lobby["lobby_id"],
            "player": lobby["teams"][0]["players"][0],
            "match_id": result["match_id"],
            "command_id": result["match_id"],
            "of": "result",
            "ladder": "duel",
            "queue": "duel",
        }
        real = "".join(f'"path.{name}" = {json.dumps(value)}\n' for name, value in known.items())
        (site.directory / "real.toml").write_text(f"[parameters]\n{real}")
        (site.directory / "any.toml").write_text("")
        for config, only in (("real", ["--include-path-regex", "[{]"]), ("any", [])):
            command = [Path(sys.executable).with_name("schemathesis"), "--config-file"]
            command += [f"{config}.toml", "run", f"{running.api.url}/openapi.json", *only]
            command += ["--header", f"Authorization: Bearer {KEYS['operator']}"]
            command += ["--checks", "all", "--exclude-checks", NOT_PROMISED, "--seed", "1"]
            command += ["--phases", "fuzzing", "--max-examples", EXAMPLES, "--no-shrink"]
            command += ["--request-timeout", "60", "--max-response-time", "60"]
            command += ["--exclude-path", "/v1/lobbies/events"]  # It never ends.
            command += ["--suppress-health-check", "all"]
            done = subprocess.run(command, cwd=site.directory, capture_output=True, text=True)
            print(done.stdout)
            assert done.returncode == 0, done.stderr
        assert "internal error" not in running.log
