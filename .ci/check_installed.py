"""Run from outside the checkout: the installed package has every module, schema and data file."""

import importlib
import sys
from pathlib import Path

import avro.schema

import evenmatch
from evenmatch import kernel

checkout, installed = Path(sys.argv[1]), Path(evenmatch.__file__).parent
assert checkout not in installed.parents, f"{installed} is the checkout, not an installed copy"
for folder in (path for path in (checkout / "evenmatch").iterdir() if path.is_symlink()):
    for source in folder.resolve().rglob("*.*"):
        name = source.relative_to(checkout)
        if source.suffix == ".py":
            module = ".".join(["evenmatch", *name.with_suffix("").parts])
            importlib.import_module(module.removesuffix(".__init__"))
        elif source.suffix == ".avsc":
            avro.schema.parse((installed / name).read_text())
        assert source.suffix == ".pyc" or (installed / name).is_file(), f"{name} is not installed"
assert kernel.is_in_use(), "the kernel was not built"
print("the installed package is whole")
