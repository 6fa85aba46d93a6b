"""Saves a command that does one job and exits from managing memory that it will soon give back."""

import atexit
import gc

# Python's default is a few hundred. These commands make many objects, and hardly a cycle.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def collect_rarely() -> None:
    """Python looks for cycles of objects only now and then, and not at all as it exits."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def never_free(state: object) -> None:
    """For a command's last step: freeing a million tickets one by one would take seconds.

    The state is put in a cycle, which after `collect_rarely` no one comes to collect.
    """
    cycle: list[object] = [state]
    cycle.append(cycle)
