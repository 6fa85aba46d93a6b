"""The compiled form tracker says exactly what the interpreted one does, to the last digit."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kernel.form_transcripts import SETTINGS

pytestmark = pytest.mark.usefixtures("kernel_in_use")


def transcript(**environment):
    run = subprocess.run(
        [sys.executable, "-m", "tests.kernel.form_transcripts"],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    module, *lines = run.stdout.splitlines()
    return module.startswith("evenmatch.kernel."), lines


def test_both_engines_give_the_same_forms_and_changelog():
    is_compiled, compiled = transcript()
    assert is_compiled
    is_compiled, interpreted = transcript(EVENMATCH_KERNEL="off")
    assert not is_compiled
    for ours, pythons in zip(compiled, interpreted, strict=True):
        assert ours == pythons

    for case in SETTINGS:
        said = "\n".join(line for line in compiled if line.startswith(case))
        for wanted in ("state='hot'", "state='cold'", "state='steady'", "RecordError", "('p0', b"):
            assert wanted in said
