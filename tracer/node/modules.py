"""Reads and rewrites the user's files as Node asks for them."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from tracer.node import parameters as what_if
from tracer.node.outline import Outline
from tracer.node.rewrite.edits import Unreadable
from tracer.node.rewrite.instrument import Instrumented, as_javascript, instrument
from tracer.recording.limits import Limits
from tracer.runner.program import Program, read_source
from tracer.trace.errors import TracerError
from tracer.trace.events import Call, Event
from tracer.trace.header import Function, Parameter, Source
from tracer.trace.languages.javascript_syntax import is_typescript

_instrument = lru_cache(maxsize=256)(instrument)
"""A search runs the same files thousands of times."""


class Modules:
    def __init__(
        self, node: str, program: Program, parameters: Sequence[Parameter], limits: Limits
    ) -> None:
        self._node, self._program, self._parameters = node, program, parameters
        self._limits = limits
        self.sources = [Source(program.path.name, program.text)]
        self.functions: list[Function] = []
        self.files = {program.path: 0}
        """The number of each source, by its absolute path."""
        self.outline = cache(lambda file: Outline(self.sources[file]))
        self._rewritten: dict[Path, Instrumented] = {}

    def load(self, path: Path) -> Instrumented:
        if path not in self._rewritten:
            if path not in self.files:
                text = read_source(path, self._limits)
                self.files[path] = len(self.sources)
                self.sources.append(Source(os.path.relpath(path, self._program.root), text))
            self._rewritten[path] = self._rewrite(path, self.files[path])
            self.functions += self._rewritten[path].functions
        return self._rewritten[path]

    def _rewrite(self, path: Path, file: int) -> Instrumented:
        source = self.sources[file]
        text = source.text if file else what_if.apply(self._program, self._parameters)
        try:
            return _instrument(path, text, source.text, file, len(self.functions))
        except Unreadable as error:
            problem = error.line, f"SyntaxError: {error}"
            if error.is_invalid and not is_typescript(path.name):
                problem = self._check(source) or (error.line, "tracer cannot read this syntax")
        except RecursionError:
            problem = 1, "its code nests too deeply to be traced"
        raise TracerError(f"{source.path}:{problem[0]}: {problem[1]}")

    def syntax_error(self, steps: Sequence[Event]) -> tuple[int, int, str] | None:
        """The file, line and words of a mistake that only Node's own parser sees.

        Each check starts a Node, so the files that have run in these steps are passed over.
        """
        have_run = {self.functions[step.function].file for step in steps if type(step) is Call}
        for path, module in self._rewritten.items():
            if self.files[path] in have_run:
                continue
            kind = "module" if module.is_es_module else "commonjs"
            if problem := self._check(self.sources[self.files[path]], kind):
                return self.files[path], *problem
        return None

    def _check(self, source: Source, known: str | None = None) -> tuple[int, str] | None:
        """Node's complaint, if a file is no kind of module that it may be. The later one is apt."""
        suffix, problems = Path(source.path).suffix.lower(), []
        kinds = {".m": ["module"], ".c": ["commonjs"]}.get(suffix[:2], ["module", "commonjs"])
        kinds = [known] if known else kinds
        for kind in kinds:
            command = [self._node, "--check", f"--input-type={kind}"]
            code = as_javascript(source.path, source.text)
            said = subprocess.run(command, input=code, capture_output=True).stderr
            found = re.search(rb"(?s)\[stdin\]:(\d+).*?\n(SyntaxError: [^\n]*)", said)
            if found:
                problems.append((int(found[1]), found[2].decode(errors="replace")))
        return max(problems) if len(problems) == len(kinds) else None
