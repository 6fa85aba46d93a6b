"""The manual's uses of the client run against a real matcher and ratings service."""

import os
import subprocess
import sys

import pytest

from tests.faults.rig import Rig
from tests.test_docs import blocks


@pytest.mark.parametrize("code", [each for each in blocks("python") if "Client" in each.values[0]])
def test_python_that_needs_a_broker_runs(code, kafka_settings, tmp_path):
    with Rig(kafka_settings.kafka, tmp_path) as rig:
        rig.start("matcher", "ratings").wait_for_log("ready")
        environment = os.environ | {"EVENMATCH_CONFIG": str(rig.config)}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True, timeout=120)
        assert rig.read("lobbies")
