"""One run of Cython over a file, paused before it writes C so that its tree can be checked.

The stages are no public interface, and pyproject.toml holds Cython to one minor version for them.
"""

import re
from pathlib import Path
from typing import Any

INCLUDES = Path(__file__).resolve().parent
# How Cython reads an attribute that it knows only by name.
_READ_BY_NAME = re.compile(rb"= __Pyx_PyObject_GetAttrStr(?=\(.*, __pyx_mstate_global->__pyx_n_u_)")


class CythonRun:
    def __init__(self, pyx: Path, module: str) -> None:
        # Cython is there for the build, and not once evenmatch is installed.
        from Cython.Compiler import Errors, Main, Options, Pipeline

        options = Options.CompilationOptions(Options.default_options, include_path=[str(INCLUDES)])
        context = Main.Context.from_options(options)
        self.tree: Any = Main.setup_source_object(str(pyx), ".pyx", module, options, context)
        self._result = Main.create_default_resultobj(self.tree, options)
        pipeline = Pipeline.create_pyx_pipeline(context, options, self._result)
        *stages, self._last_stage = filter(None, pipeline)
        Errors.init_thread()
        with Errors.local_errors(ignore=True) as errors:
            for stage in stages:
                try:
                    self.tree = stage(self.tree)
                except Errors.CompileError as error:
                    errors.append(error)
                if errors:
                    break
        self.errors: list[tuple[int, str]] = [
            (error.position[1], f"Cython: {error.message_only}") for error in errors
        ]

    def write_c(self) -> Path:
        self._last_stage(self.tree)
        file = Path(self._result.c_file)
        file.write_bytes(_READ_BY_NAME.sub(b"= read_attribute", file.read_bytes()))  # slots.pxi
        return file
