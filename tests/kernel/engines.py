"""Runs a transcript with the kernel and without, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path


def agreed_transcript(module):
    """The lines that `module` prints under both engines. Its first names a module of the core."""
    is_compiled, compiled = _transcript(module)
    assert is_compiled
    is_compiled, interpreted = _transcript(module, EVENMATCH_KERNEL="off")
    assert not is_compiled
    for ours, pythons in zip(compiled, interpreted, strict=True):
        assert ours == pythons, f"compiled: {ours}\ninterpreted: {pythons}"
    return compiled


def _transcript(module, **environment):
    run = subprocess.run(
        [sys.executable, "-m", module],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    core, *lines = run.stdout.splitlines()
    return core.startswith("evenmatch.kernel."), lines
