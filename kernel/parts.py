"""The packages that are compiled, each into one module. Each lists its files in `compiled.txt`."""

import os
from hashlib import blake2b
from pathlib import Path

KERNEL = Path(__file__).resolve().parent
# A checked build is slower, and raises where the usual one would read or compute nonsense.
IS_CHECKED = os.environ.get("EVENMATCH_KERNEL") == "checked"

# The slowest to build is first, so that the others are built beside it.
PACKAGES = (
    "evenmatch.matcher",
    "evenmatch.skill.ratings",
    "evenmatch.skill.form",
)  # fmt: skip


class Part:
    def __init__(self, package: str) -> None:
        self.package = package
        self._folder = KERNEL.parent.joinpath(*package.split(".")[1:])

    def compiled_files(self) -> dict[str, Path]:
        """By the name of the module."""
        lines = (self._folder / "compiled.txt").read_text(encoding="utf-8").splitlines()
        patterns = [each for line in lines for each in line.partition("#")[0].split()]
        files = sorted(file for pattern in patterns for file in self._folder.glob(pattern))
        return {self._module_name(file): file for file in files if file.stem != "__init__"}

    def every_file(self) -> dict[str, Path]:
        return {self._module_name(file): file for file in sorted(self._folder.rglob("*.py"))}

    def compiled_name(self) -> str:
        """It holds a digest of the source, so that a build is never run in place of later code."""
        translator = {*KERNEL.glob("*.py"), *KERNEL.glob("*.pxi")}
        translator -= {Path(__file__).resolve(), *KERNEL.glob("avro_*.pxi")}
        files = [*self.compiled_files().values(), *sorted(translator)]
        digest = blake2b(b"".join(file.read_bytes() for file in files), digest_size=6).hexdigest()
        return f"{self._folder.name}_{digest}{'_checked' if IS_CHECKED else ''}"

    def _module_name(self, file: Path) -> str:
        return ".".join((self.package, *file.relative_to(self._folder).with_suffix("").parts))
