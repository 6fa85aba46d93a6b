"""The cores and the Avro fast path, compiled. evenmatch runs without them, more slowly."""

import logging
import os
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

from evenmatch.kernel.parts import PACKAGES, Part

enabled = os.environ.get("EVENMATCH_KERNEL") != "off"


def is_in_use() -> bool:
    return bool(load("avro")) and all(_is_compiled(Part(package)) for package in PACKAGES)


def stand_in(package: str) -> None:
    """Have a package's compiled module stand for the files that it was made of. The package's
    `__init__` calls this before any of them is imported."""
    part = Part(package)
    spec = find_spec(f"{__name__}.{part.compiled_name()}") if enabled else None
    if spec is None or spec.loader is None:
        return
    names = part.compiled_files()
    try:
        module = module_from_spec(spec)
        sys.modules.update(dict.fromkeys(names, module))
        spec.loader.exec_module(module)
        for parent, _, stem in [name.rpartition(".") for name in names]:
            setattr(import_module(parent), stem, module)
    except Exception as error:
        for name in [name for name in sys.modules if name.startswith(f"{package}.")]:
            del sys.modules[name]
        _warn(error)


def _is_compiled(part: Part) -> bool:
    """Whether it loaded, which a file that is there may still fail to do."""
    return import_module(next(iter(part.compiled_files()))).__name__.startswith(__name__)


def load(name: str) -> ModuleType | None:
    """One of the compiled modules, if it is wanted, was built and loads."""
    return _imported(name) if enabled else None


@cache
def _imported(name: str) -> ModuleType | None:
    if not find_spec(f"{__name__}.{name}"):
        return None
    try:
        return import_module(f"{__name__}.{name}")
    except Exception as error:  # Raised in a service, it would be blamed on every record.
        _warn(error)
        return None


def _warn(error: Exception) -> None:
    logging.getLogger(__name__).warning(
        "the kernel does not load, so evenmatch runs slower; install it again (%s)", error
    )
