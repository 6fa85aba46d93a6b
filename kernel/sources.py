"""Which of the matcher's files are compiled, and the name of the module that they become."""

import os
from hashlib import blake2b
from pathlib import Path

KERNEL = Path(__file__).resolve().parent
MATCHER = KERNEL.parent / "matcher"
# A checked build is slower, and raises where the usual one would read or compute nonsense.
IS_CHECKED = os.environ.get("EVENMATCH_KERNEL") == "checked"

# Those that run for every ticket. The rest run once for a queue, or seldom.
_COMPILED = {
    "": "odds pool",
    "costs": "*",
    "engine": "*",
    "index": "*",
    "query": "operands tree",
    "rules": "bracket castings figures gap measures parties prices queue region rematch role_gap "
    "roles rule skill spread writers",
    "store": "*",
    "tickets": "book flexible hold_ups intake lane lifecycle lobbies lobby_table memory needs"
    " options queued queues ready routing shares terms waits",
}


def compiled_files() -> dict[str, Path]:
    """By the name of the module."""
    patterns = [(folder, stem) for folder, stems in _COMPILED.items() for stem in stems.split()]
    files = [file for folder, stem in patterns for file in (MATCHER / folder).glob(f"{stem}.py")]
    return {module_name(file): file for file in sorted(files) if file.stem != "__init__"}


def every_file() -> dict[str, Path]:
    return {module_name(file): file for file in sorted(MATCHER.rglob("*.py"))}


def module_name(file: Path) -> str:
    return ".".join(("evenmatch.matcher", *file.relative_to(MATCHER).with_suffix("").parts))


def compiled_name() -> str:
    """It holds a digest of the source, so that a build is never run in place of later code."""
    files = [*compiled_files().values(), *sorted([*KERNEL.glob("*.py"), *KERNEL.glob("*.pxi")])]
    digest = blake2b(b"".join(file.read_bytes() for file in files), digest_size=6).hexdigest()
    return f"matcher_{digest}{'_checked' if IS_CHECKED else ''}"
