"""Python takes over from a kernel that is unwanted, missing, stale or broken.

The kernel is chosen once, at import, so each case runs in a new process, on a copy of the package.
"""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from evenmatch.kernel.parts import KERNEL, Part

WARNING = "the kernel does not load"
PROGRAM = """
import json
from evenmatch import Matcher, kernel
from evenmatch.matcher.store import entry

matcher = Matcher()
pair = [{"at_sec": 0, "min": 2, "max": 2}]
matcher.add_many([{"ticket_id": n, "players": [n], "ranges": pair} for n in ("ann", "bo")], 0)
print(json.dumps([matcher.sweep(0).lobbies[0].tickets, kernel.is_in_use(), entry.__file__]))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the source, with nothing built."""
    unwanted = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(KERNEL.parent / "evenmatch", tmp_path / "evenmatch", ignore=unwanted)
    return tmp_path / "evenmatch"


def play(package, **environment):
    """Forms a lobby. Gives whether the kernel did, and what was logged."""
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=package.parent,
        env=os.environ | {"EVENMATCH_KERNEL": "", "PYTHONPATH": str(package.parent)} | environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    tickets, is_in_use, file = json.loads(run.stdout)
    assert tickets == ["ann", "bo"]
    assert package in Path(file).parents
    assert is_in_use == (not file.endswith(".py"))
    return is_in_use, run.stderr


def usual_name():
    return Part("evenmatch.matcher").compiled_name().removesuffix("_checked")


def add_stand_in(package, name, source):
    """As a package, since one more file beside the translator's would change the build's name."""
    (package / "kernel" / name).mkdir()
    (package / "kernel" / name / "__init__.py").write_text(source)


def add_the_build(package):
    for built in KERNEL.glob("*.so"):
        shutil.copy(built, package / "kernel")


def test_a_kernel_that_was_never_built_is_not_missed(package):
    assert play(package) == (False, "")


def test_a_damaged_file_is_reported_once(package):
    (package / "kernel" / f"{usual_name()}{EXTENSION_SUFFIXES[0]}").write_bytes(b"not a library")
    is_in_use, log = play(package)
    assert not is_in_use
    assert log.count(WARNING) == 1


@pytest.mark.parametrize("error", ["ImportError", "ValueError"])
def test_a_matcher_that_fails_half_way_through_its_import_leaves_nothing_behind(package, error):
    add_stand_in(package, "avro", "")
    add_stand_in(package, usual_name(), f"class Entry: ...\nraise {error}('a size changed')")
    is_in_use, log = play(package)
    assert not is_in_use
    assert log.count(WARNING) == log.count("a size changed") == 1


def test_a_broken_avro_module_is_reported_once(package):
    add_stand_in(package, "avro", "raise ValueError('a size changed')")
    is_in_use, log = play(package)
    assert not is_in_use
    assert log.count(WARNING) == 1


@pytest.mark.usefixtures("kernel_in_use")
def test_a_build_is_used_until_it_is_turned_off_or_its_source_is_edited(package):
    add_the_build(package)
    assert play(package) == (True, "")
    assert play(package, EVENMATCH_KERNEL="off") == (False, "")
    with (package / "matcher" / "store" / "entry.py").open("a") as source:
        source.write("# edited\n")
    assert play(package) == (False, "")
