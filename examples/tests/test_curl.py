import json
import os
import subprocess

from tests.gateway.harness import Site
from tests.test_docs import ROOT, blocks


def test_the_readmes_life_of_a_game(kafka_settings, tmp_path):
    [script] = [each.values[0] for each in blocks("sh") if "post tickets" in each.values[0]]
    toml = (ROOT / "examples" / "first_game.toml").read_text()
    with Site(kafka_settings.kafka, tmp_path, toml, has_keys=False) as site:
        port = site.run("matcher", "ratings", "gateway").ready().port
        command = ["sh", "-ec", script.replace(":8080", f":{port}")]
        environment = os.environ | {"XDG_STATE_HOME": str(site.directory)}
        printed = subprocess.check_output(command, env=environment, text=True, timeout=120)
    events = [json.loads(line[6:]) for line in printed.splitlines() if line.startswith("data: ")]
    assert [each["status"] for each in events] == ["queued", "matched", "assigned"]
    assert '"error"' not in printed and '"finished"' in printed.splitlines()
    board = printed.splitlines()[-2:]
    assert f"It ends with `{board[0]}` and `{board[1]}`" in (ROOT / "README.md").read_text()
