import os
import shutil
import subprocess
from pathlib import Path

from tests.gateway.harness import Site


def test_a_duel_through_the_gateway_with_generated_types(kafka_settings, tmp_path):
    source, made = Path(__file__).parents[1] / "typescript", ("node_modules", "build", "api.d.ts")
    folder = shutil.copytree(source, tmp_path / "example", ignore=shutil.ignore_patterns(*made))
    with Site(kafka_settings.kafka, tmp_path, "", has_keys=False) as site:
        running = site.run("matcher", "ratings", "gateway")
        subprocess.run(["npm", "ci", "--silent"], cwd=folder, check=True)
        asked = {"EVENMATCH_URL": running.ready().api.url, "XDG_STATE_HOME": str(site.directory)}
        done = subprocess.run(
            ["npm", "start"], cwd=folder, env=os.environ | asked, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
    *statuses, end, first, second = done.stdout.splitlines()[-6:]
    assert statuses == ["queued", "matched", "assigned to game.example:7777"]
    assert end == "the lobby is finished"
    ratings = dict(line.split(" is rated ") for line in (first, second))
    assert int(ratings["ann"]) > 1500 > int(ratings["bob"])
