"""The last release: RELEASE_SOURCE is its tree, and RELEASE_PYTHON a Python that has it."""

import json
import os
import subprocess
from pathlib import Path

from tests.faults.rig import MAIN, Instance

SOURCE, OLD = Path(os.environ["RELEASE_SOURCE"]), os.environ["RELEASE_PYTHON"]
PYTHON = OLD, "-I"  # Isolated, or the working folder would put the checkout first.


def start_old(rig, *arguments):
    log = rig.directory / f"{len(rig.instances)}.old.log"
    arguments = ["run", *arguments, "--config", str(rig.config)]
    rig.instances.append(Instance(arguments, log, python=PYTHON))
    return rig.instances[-1]


def command_of_old(rig, *arguments, stdin=None):
    command = [*PYTHON, "-c", MAIN, *arguments, "--config", rig.config]
    subprocess.run(command, input=stdin, text=True, check=True)


def send_by_old(rig, records):
    command_of_old(rig, "send", "-", stdin="\n".join(map(json.dumps, records)))
