"""Builds the kernel. pyproject.toml has everything else.

A machine with no C compiler borrows Zig's from PyPI for the build. One that lacks Python's headers,
or on which the build fails, installs evenmatch without the kernel.
"""

import os
import platform
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ZIG_MACHINES = ("x86_64", "aarch64", "arm64")

mode = os.environ.get("EVENMATCH_KERNEL")
can_build = mode != "off" and Path(sysconfig.get_path("include"), "Python.h").exists()
compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
needs_zig = (
    can_build
    and not shutil.which(compiler)
    and sys.platform == "linux"
    and platform.machine() in ZIG_MACHINES
)


class BuildKernel(build_ext):
    def build_extensions(self) -> None:
        self.parallel = True
        if needs_zig:
            zig = [sys.executable, "-m", "ziglang", "cc"]
            # Zig would otherwise use every instruction of the machine that builds.
            flags = ["-mcpu=baseline", "-DNDEBUG", "-fPIC", "-fwrapv"]
            self.compiler.set_executables(compiler_so=zig + flags, linker_so=[*zig, "-shared"])
        super().build_extensions()


def translated_matcher() -> Path:
    # The package is not installed yet, so the top folders stand for its parts.
    package = sys.modules["evenmatch"] = ModuleType("evenmatch")
    package.__path__ = [str(Path.cwd())]
    from evenmatch.kernel import sources
    from evenmatch.kernel.program import Program
    from evenmatch.kernel.translate import translate

    file = Path("build", f"{sources.compiled_name()}.pyx")
    file.parent.mkdir(exist_ok=True)
    program = Program(sources.every_file(), sources.compiled_files())
    translate(program, file, is_checked=sources.IS_CHECKED)
    return file


def extensions() -> list[Extension]:
    from Cython.Build import cythonize

    # A replay must give the same lobbies, so C may not round otherwise than Python: no fused
    # arithmetic, and no pow() of the compiler's own.
    flags = ["-g0", "-ffp-contract=off", "-fno-builtin-pow"]
    files = [translated_matcher()]
    if mode == "checked":  # It is built beside the usual kernel, for tests, and sooner done.
        flags.append("-Og")
    else:
        flags.append("-O2")
        files += sorted(Path("kernel").glob("*.pyx"))
    modules = [
        Extension(f"evenmatch.kernel.{file.stem}", [str(file)], extra_compile_args=flags)
        for file in files
    ]
    directives = {"language_level": 3, "binding": False, "auto_pickle": False}
    translated = cythonize(
        modules, build_dir="build", include_path=["kernel"], compiler_directives=directives
    )
    for module in translated:
        module.optional = True
    return translated


setup(
    ext_modules=extensions() if can_build else [],
    cmdclass={"build_ext": BuildKernel},
    setup_requires=["ziglang>=0.15"] if needs_zig else [],
)
