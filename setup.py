"""Builds the kernel. pyproject.toml has everything else.

A machine with no C compiler borrows Zig's from PyPI for the build. One that lacks Python's headers,
or on which the build fails, installs evenmatch without the kernel.
"""

import gc
import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from threading import Lock
from types import ModuleType

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ZIG_MACHINES = ("x86_64", "aarch64", "arm64")
# The matcher is one large C file. With this, GCC cuts it up and compiles the pieces side by side.
ON_EVERY_CORE = "-flto=auto"

mode = os.environ.get("EVENMATCH_KERNEL")
can_build = mode != "off" and Path(sysconfig.get_path("include"), "Python.h").exists()
compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
needs_zig = (
    can_build
    and not shutil.which(compiler)
    and sys.platform == "linux"
    and platform.machine() in ZIG_MACHINES
)

# The package is not installed yet, so the top folders stand for its parts.
package = sys.modules["evenmatch"] = ModuleType("evenmatch")
package.__path__ = [str(Path.cwd())]


class BuildKernel(build_ext):
    # Cython is not safe in threads. The C compilers run side by side, and beside it.
    _cython = Lock()

    def run(self) -> None:
        if self.inplace:  # In a checkout, a part whose source is unchanged has the same name.
            self.extensions = [
                each
                for each in self.extensions
                if not Path(self.get_ext_fullpath(each.name)).exists()
            ]
        super().run()

    def build_extensions(self) -> None:
        self.parallel = True
        if needs_zig:
            zig = [sys.executable, "-m", "ziglang", "cc"]
            # Zig would otherwise use every instruction of the machine that builds.
            flags = ["-mcpu=baseline", "-DNDEBUG", "-fPIC", "-fwrapv"]
            self.compiler.set_executables(compiler_so=zig + flags, linker_so=[*zig, "-shared"])
        elif mode != "checked" and self.can_link_with(ON_EVERY_CORE):
            for each in self.extensions:
                each.extra_compile_args = [*each.extra_compile_args, ON_EVERY_CORE]
                each.extra_link_args = each.extra_compile_args
        super().build_extensions()

    def can_link_with(self, flag: str) -> bool:
        if not shutil.which(compiler):
            return False
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.c").write_text("int trial(void) { return 0; }")
            command = [*self.compiler.linker_so, flag, "-fPIC", "trial.c", "-o", "trial.so"]
            return not subprocess.run(command, cwd=folder, capture_output=True).returncode

    def build_extension(self, extension: Extension) -> None:
        """C is written only now, since pip runs this file twice more just for its metadata."""
        with self._cython:
            extension.sources = [str(write_c(extension.name.rpartition(".")[2]))]
        super().build_extension(extension)


def write_c(name: str) -> Path:
    from Cython.Build import cythonize

    from evenmatch.kernel.parts import IS_CHECKED, PACKAGES, Part
    from evenmatch.kernel.program import Program
    from evenmatch.kernel.translate import translate

    gc.disable()  # Cython's tree is all in use, and searching it for garbage takes seconds.
    for part in map(Part, PACKAGES):
        if part.compiled_name() == name:
            Path("build").mkdir(exist_ok=True)
            program = Program(part.every_file(), part.compiled_files())
            return translate(program, Path("build", f"{name}.pyx"), is_checked=IS_CHECKED).write_c()
    directives = {"language_level": 3, "binding": False, "auto_pickle": False}
    [module] = cythonize(
        Extension(f"evenmatch.kernel.{name}", [f"kernel/{name}.pyx"]),
        build_dir="build",
        include_path=["kernel"],
        compiler_directives=directives,
    )
    return Path(module.sources[0])


def extensions() -> list[Extension]:
    from evenmatch.kernel.parts import PACKAGES, Part

    # A replay must give the same lobbies, so C may not round otherwise than Python: no fused
    # arithmetic, and no pow() of the compiler's own.
    flags = ["-g0", "-ffp-contract=off", "-fno-builtin-pow"]
    names = [Part(package).compiled_name() for package in PACKAGES]
    if mode == "checked":  # It is built beside the usual kernel, for tests, and sooner done.
        flags.append("-Og")
    else:
        flags.append("-O2")
        names += [file.stem for file in sorted(Path("kernel").glob("*.pyx"))]
    return [
        Extension(f"evenmatch.kernel.{name}", [], extra_compile_args=flags, optional=True)
        for name in names
    ]


setup(
    ext_modules=extensions() if can_build else [],
    cmdclass={"build_ext": BuildKernel},
    setup_requires=["ziglang>=0.15"] if needs_zig else [],
)
