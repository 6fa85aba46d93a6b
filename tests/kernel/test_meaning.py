"""Compiled code gives what Python gives, errors included. A checked build catches the rest."""

import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from itertools import product
from math import inf, nan
from pathlib import Path

import pytest

from evenmatch.kernel.program import Program
from evenmatch.kernel.translate import translate

SAMPLE = Path(__file__).with_name("sample.py")
INTS = (-70, -7, -1, 0, 1, 2, 3, 31, 32, 51, 52, 64, 100)
FLOATS = (-inf, -1e18, -2.5, -0.5, 0.0, 0.1, 1.0, 1.5, 2.5, 710.0, 1e18, inf, nan)
ARGUMENTS = {
    "divide": (INTS, INTS),
    "divide_floats": (FLOATS, FLOATS),
    "distance": (INTS, INTS),
    "power": (INTS, INTS),
    "power_of_floats": (FLOATS, FLOATS),
    **dict.fromkeys(("square", "root", "logarithm", "exponential", "truncated"), (FLOATS,)),
    "rounded": (FLOATS,),
    "is_plain": (("", "ann", "zoë", "\ud800", b"ann", b"\xff"),),
    "bit": (INTS,),
    "has": ((0, 5, 1 << 64, 1 << 100 | 1), INTS),
    "by_keyword": (INTS, INTS),
    "construct": (INTS, INTS),
    "count": (INTS, INTS),
    "inherit": (INTS, INTS),
}


def imported(name, file):
    spec = spec_from_file_location(name, file)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def built(folder, name, is_checked):
    program = Program({"sample": SAMPLE}, ["sample"])
    translate(program, folder / f"{name}.pyx", is_checked=is_checked).write_c()
    script = (
        "from setuptools import Extension, setup\n"
        f"setup(ext_modules=[Extension({name!r}, ['{name}.c'], extra_compile_args=['-O1', '-g0'])])"
    )
    command = [sys.executable, "-c", script, "build_ext", "--inplace"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if "No such file or directory" in run.stderr:
        pytest.skip("there is no C compiler here, or Python has no headers")
    assert run.returncode == 0, run.stderr
    return imported(name, next(folder.glob("*.so")))


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return built(tmp_path_factory.mktemp("usual"), "usual", is_checked=False)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return built(tmp_path_factory.mktemp("checked"), "checked", is_checked=True)


@pytest.fixture
def interpreted():
    return imported("sample", SAMPLE)


def outcome(function, arguments):
    try:
        return repr(function(*arguments))
    except (ArithmeticError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("build", ["usual", "checked"])
@pytest.mark.parametrize("name", ARGUMENTS)
def test_compiled_code_means_what_its_python_does(request, interpreted, build, name):
    python = getattr(interpreted, name)
    compiled = getattr(request.getfixturevalue(build), name)
    for arguments in product(*ARGUMENTS[name]):
        assert outcome(compiled, arguments) == outcome(python, arguments), arguments


def test_a_slot_is_read_as_python_reads_it_though_its_class_changes(usual):
    class Record:
        __slots__ = ("other", "size")

    class Shifted:
        __slots__ = ("a", "b", "c", "size")

    class Borrower:
        size = Record.size

    record, shifted = Record(), Shifted()
    for _ in range(3):  # The first read finds the slot, and the later ones remember it.
        record.size, shifted.size = 1, 2
        assert (usual.size_of(record), usual.size_of(shifted)) == (1, 2)
        del record.size
        with pytest.raises(AttributeError):
            usual.size_of(record)
        with pytest.raises(TypeError):
            usual.size_of(Borrower())
    Shifted.size = property(lambda _: 3)
    assert [usual.size_of(shifted) for _ in range(3)] == [3] * 3
    record.size, Record.__getattribute__ = 1, lambda *_: 4
    assert [usual.size_of(record) for _ in range(3)] == [4] * 3


def test_a_float_too_large_for_an_int_raises(usual):
    with pytest.raises(OverflowError):
        usual.truncated(1e19)


@pytest.mark.parametrize("name", ["read", "write"])
def test_a_checked_build_refuses_an_index_outside_an_array(checked, name):
    access = getattr(checked, name)
    assert not access(0) and not access(1)
    for index in (-1, 2):
        with pytest.raises(IndexError, match=f"index {index} is outside an array of 2"):
            access(index)


def test_a_checked_build_refuses_an_int_that_overflows(checked):
    assert checked.multiply(2**31, 2**31) == 2**62
    with pytest.raises(OverflowError):
        checked.multiply(2**32, 2**31)


def test_a_checked_build_refuses_a_field_of_none(checked):
    with pytest.raises(AttributeError):
        checked.follow_none()
