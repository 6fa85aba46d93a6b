"""The compiled matcher says exactly what the interpreted one does, to the last digit."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.kernel.transcripts import SELECTORS, STREAMS

pytestmark = pytest.mark.usefixtures("kernel_in_use")


def transcript(**environment):
    run = subprocess.run(
        [sys.executable, "-m", "tests.kernel.transcripts"],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    engine, *lines = run.stdout.splitlines()
    return json.loads(engine)["is_compiled"], lines


def test_both_engines_give_the_same_lobbies_statuses_and_changelog():
    # Different seeds for hashing also show any choice that is left to the order of a set.
    is_compiled, compiled = transcript(PYTHONHASHSEED="1")
    assert is_compiled
    is_compiled, interpreted = transcript(PYTHONHASHSEED="2", EVENMATCH_KERNEL="off")
    assert not is_compiled
    for ours, pythons in zip(compiled, interpreted, strict=True):
        assert ours == pythons

    lobbies = Counter()
    for case, _, said in map(json.loads, compiled):
        lobbies[case] += len(said["lobbies"]) if isinstance(said, dict) else 0
    streams = [f"{name}, {selector}" for name in STREAMS for selector in SELECTORS]
    assert [case for case in streams if not lobbies[case]] == []
    assert lobbies.total() > 500
