"""Records one cell, in the notebook's own namespace."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType

from tracer.loop.conditions import Conditions
from tracer.notebook.cell import BODY, VALUE, Cell, compile_plain
from tracer.notebook.definitions import code_by_place, live_functions
from tracer.recording.rewrite.instrument import instrument
from tracer.runner.importer import Importer
from tracer.runner.program import Program
from tracer.runner.session import Session
from tracer.trace.header import Source
from tracer.trace.model import Trace


class CellSession(Session):
    """A run of `cell` in `module`. `filename` is the name under which `linecache` has its text."""

    is_whole_program = False

    def __init__(
        self, cell: Cell, name: str, filename: str, module: ModuleType, conditions: Conditions
    ) -> None:
        self._cell, self._filename, self._namespace = cell, filename, vars(module)
        self.value: object = None
        """The value of the cell's last expression, once it has run."""
        self._stderr = sys.stderr
        self._random = random.getstate()
        """A run has a generator of its own, but a cell shares the notebook's."""

        class CellImporter(Importer):
            """Compiles only the cell. Modules stay loaded, as the notebook holds their objects."""

            def compile_program(self) -> CodeType:
                self.sources.append(Source(name, cell.text))
                self.files[filename] = 0
                return self._link(instrument(cell.tree(), filename, 0, record=True))

            @contextmanager
            def installed(self) -> Iterator[None]:
                yield

        self.importer = CellImporter
        program = Program(name, Path(filename), cell.text, module.__name__)
        super().__init__(program, conditions=conditions)

    def record(self) -> Trace:
        """Run the cell, and leave every function of the notebook with uninstrumented code."""
        originals = {function: function.__code__ for function in self._cell.borrowers}
        try:
            return self.run()
        finally:
            random.setstate(self._random)
            self.value = self._namespace.pop(VALUE, None)
            self._namespace.pop(BODY, None)
            plain = code_by_place(compile_plain(self._cell.text, self._filename))
            for function in live_functions(self._namespace):
                code = function.__code__
                if function in originals:
                    function.__code__ = originals[function]
                elif code.co_filename == self._filename:
                    function.__code__ = plain.get((code.co_firstlineno, code.co_name), code)

    def announce(self, message: str) -> None:
        """Write under the cell, since the kernel's terminal is out of sight."""
        print(message, file=self._stderr, flush=True)

    def _start(self, code: CodeType) -> None:
        instrumented = code_by_place(code)
        for function, place in self._cell.borrowers.items():
            function.__code__ = instrumented.get(place, function.__code__)
        random.setstate(self._random)
        try:
            exec(code, self._namespace)
            if body := self._namespace.get(BODY):
                self._call(body)
        finally:
            self._random = random.getstate()
