"""The translator refuses what would change meaning, naming the file, the line and the cause."""

from textwrap import dedent

import pytest

from evenmatch.kernel.parts import PACKAGES, Part
from evenmatch.kernel.program import ARRAYS, Program
from evenmatch.kernel.refusal import NotModelledError
from evenmatch.kernel.translate import translate

LIBRARY = f"""
from {ARRAYS} import Floats
margin = 5
def _secret() -> int:
    return 1
class Base:
    def __init__(self) -> None:
        self.count: int = 0
        self._hidden: int = 0
        self.numbers: Floats = Floats(2)
    def _step(self) -> None:
        pass
"""
# Each is a compiled file, beside LIBRARY. Its line at fault ends with a part of the cause.
REFUSED = """
def f() -> None:
    Base().count += 1  # name the result
---
class A:
    LIMIT = 5  # would be lost
---
class A:
    size: int  # would be lost
---
@dataclass  # @dataclass would be lost
class A:
    pass
---
@cache  # @cache is not modelled
def f(n: int) -> int:
    return n
---
class A(Exception):  # only one base, itself compiled
    pass
---
class A(metaclass=Meta):  # only one base, itself compiled
    pass
---
class A:
    def __getattr__(self, name): ...  # means something else
---
def f():
    class A: ...  # at the top level
---
async def f(): ...  # async
---
class A(Base):
    def __init__(self) -> None:
        self.count: int = 1  # two fields
---
class A:
    def __init__(self) -> None:
        self.size: int = 1
        self.size: float = 1.5  # two types
---
class A:
    def __init__(self) -> None:
        self.size = 1  # has no field size
---
def f(margin: int) -> int:  # margin shadows
    return margin
---
def f(items):
    for margin in items:  # margin shadows
        print(margin)
---
SQUARES = [margin * margin for margin in range(3)]  # margin shadows
---
def f():
    inf = 3  # inf shadows
---
def f():
    global margin
    margin += 1  # margin shadows
---
margin, other = 6, 7  # also defined at
---
def Base(): ...  # also defined at
---
from collections import Counter as Base  # also defined at
---
log = print  # would hide the built-in
---
from math import pow  # would hide the built-in
---
from math import sqrt as root  # `as root` would be lost
---
from library import Base as Parent  # `as Parent` would be lost
---
import library  # with `from`
---
from os import *  # list them
---
from . import sibling  # relative import
---
for n in range(3):  # only imports, assigns and defines
    print(n)
---
HERE = __file__  # the joined module
---
def f(size: int) -> int:
    return 1 << size  # can pass the 64 bits
---
def f(sizes: int, size: int) -> int:
    return sizes >> size & 1  # can pass the 64 bits
---
def f(sizes: int) -> int:
    return sizes << 70  # can pass the 64 bits
---
def f(size: int) -> int:
    return 1 << size if size < 64 else 0  # can pass the 64 bits
---
def f(size: int) -> int:
    return 255 << size if size < 60 else 0  # can pass the 64 bits
---
def f(size: int) -> int:
    return 0 if size < 30 else 1 << size  # can pass the 64 bits
---
def f(size: int) -> int:
    if size < 30:
        size *= 3
        return 1 << size  # can pass the 64 bits
    return 0
---
def f(bits: int, items: list[str]) -> int:
    bits <<= len(items)  # can pass the 64 bits
    return bits
---
def f(n: int, power: int) -> int:
    n **= power  # overflows in silence
    return n
---
def f(points: float) -> float:
    return points // 0.1  # `//` of floats
---
def f(points: float) -> float:
    return points % 2  # `%` of floats
---
def f(points: float) -> int:
    return int(points)  # use whole()
---
def f(anything) -> float:
    return anything.numbers.at[0]  # has no C type
---
def f(base: Base) -> int:
    return len(base.numbers.at)  # can only be indexed
---
def f(anything) -> int:
    return anything._hidden  # private to a C type
---
def f(anything) -> None:
    anything._step()  # private to a C type
---
def f(points: float) -> int:
    rounded: int = points  # Cython: Cannot assign type 'double'
    return rounded
"""
# The same, of files that are not compiled.
REFUSED_OUTSIDE = """
from library import _secret  # private to the compiled files
---
def f(base):
    return base.numbers.at[0]  # only a compiled file can index
---
class A(Base):
    def _step(self): ...  # private to a compiled base class
---
class A(Base):
    def total(self):
        return self._hidden  # private to a compiled base class
"""


def each_of(cases):
    return [dedent(case).strip() for case in cases.split("---")]


def refusals(folder, source, is_compiled):
    files = {"library": folder / "library.py", "sample": folder / "sample.py"}
    files["library"].write_text(LIBRARY)
    files["sample"].write_text(source)
    compiled = ["library", *["sample"] * is_compiled]
    with pytest.raises(NotModelledError) as raised:
        translate(Program(files, compiled), folder / "joined.pyx")
    return str(raised.value).splitlines()[1:]


@pytest.mark.parametrize(
    ("source", "is_compiled"),
    [(each, True) for each in each_of(REFUSED)]
    + [(each, False) for each in each_of(REFUSED_OUTSIDE)],
    ids=lambda value: value.partition("# ")[2].partition("\n")[0] if isinstance(value, str) else "",
)
def test_what_is_not_modelled_is_refused(tmp_path, source, is_compiled):
    [(line, text)] = [(n, text) for n, text in enumerate(source.splitlines(), 1) if "# " in text]
    [refusal] = refusals(tmp_path, source, is_compiled)
    assert refusal.startswith(f"{tmp_path / 'sample.py'}:{line}: ")
    assert text.partition("# ")[2] in refusal


@pytest.mark.parametrize("package", PACKAGES)
def test_each_part_translates(tmp_path, package):
    """Whoever edits a compiled file hears of a refusal here, in seconds and with no C compiler."""
    part = Part(package)
    translate(Program(part.every_file(), part.compiled_files()), tmp_path / "part.pyx")
    assert "@cython.c" in (tmp_path / "part.pyx").read_text()
