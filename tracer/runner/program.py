"""Finds the program that a name, a path or a function stands for."""

from __future__ import annotations

import ast
import difflib
import sys
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import decode_source
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from tracer.recording.limits import Limits
from tracer.trace.errors import TracerError

if TYPE_CHECKING:
    from tracer.recording.rewrite.instrument import Instrumented

ProgramLike: TypeAlias = "str | PathLike[str] | Callable[..., object] | Program"

EXAMPLES = Path(__file__).parent.parent / "examples"
_BLOCK = 1 << 16
_JAVASCRIPT = {".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}


@dataclass(frozen=True)
class Program:
    """A file as it was when it was read. With an `entry`, that function of it is what runs."""

    name: str
    path: Path
    text: str
    module: str = "__main__"
    entry: str | None = None
    typed: str | None = None
    """Its path as it was given, for `sys.argv[0]`."""
    compiled: dict[object, Instrumented] = field(default_factory=dict, compare=False, repr=False)
    """Kept between unrecorded runs, of which a search makes thousands."""

    @cached_property
    def root(self) -> Path:
        """The folder that its own modules are imported from."""
        folder = self.path.parent
        packages = self.module.split(".")[: None if self.path.name == "__init__.py" else -1]
        while packages and packages.pop() == folder.name:
            folder = folder.parent
        return folder

    @property
    def description(self) -> str:
        """The first line of its docstring."""
        return (ast.get_docstring(self.parse()) or "").partition("\n")[0]

    def parse(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):  # They are given once, when it runs.
                return ast.parse(self.text, str(self.path))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise syntax_error(error, self.path) from None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Program, (self.name, self.path, self.text, self.module, self.entry, self.typed)


def example_names() -> list[str]:
    return sorted(path.stem for path in EXAMPLES.glob("[a-z]*.py"))


def find_program(wanted: ProgramLike, limits: Limits | None = None) -> Program:
    """A file of the name wins over an example of the name."""
    limits = limits or Limits()
    if isinstance(wanted, Program):
        return wanted
    if callable(wanted):
        return _of_function(wanted, limits)
    if not isinstance(wanted, str | PathLike):
        raise TracerError(
            f"a program is a name, a path or a function, not a {type(wanted).__name__}"
        )
    path = Path(wanted)
    if path.suffix.lower() in _JAVASCRIPT:
        raise TracerError(
            f"{path.name} is not Python. To trace JavaScript's scheduling, write the program in"
            " Python with tracer.js, as pool_example does"
        )
    if isinstance(wanted, str) and wanted in example_names() and not path.is_file():
        path = EXAMPLES / f"{wanted}.py"
        return Program(wanted, path, read_source(path, limits))
    if path.name.endswith((".jsonl", ".jsonl.gz")):
        raise TracerError(f"{wanted} is a saved trace, and this needs a program to run")
    try:
        return Program(path.name, path.resolve(), read_source(path, limits), typed=str(wanted))
    except (FileNotFoundError, NotADirectoryError):
        raise TracerError(_not_found(path)) from None
    except OSError as error:
        raise TracerError(f"cannot read {wanted}: {error.strerror}") from None
    except ValueError as error:
        raise TracerError(f"cannot read {wanted!r}: {error}") from None


def read_source(path: Path, limits: Limits) -> str:
    with path.open("rb") as file:
        # `read(limit)` would set aside that much memory, however small the file.
        blocks = iter(partial(file.read, _BLOCK), b"")
        source = b"".join(islice(blocks, limits.source // _BLOCK + 1))
    if len(source) > limits.source:
        raise TracerError(f"{path} is over the limit of {limits.source:,} bytes (--max-source)")
    try:
        return decode_source(source)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is not in {error.encoding}. Save it as UTF-8, or add a coding line"
    except (SyntaxError, ValueError, LookupError) as error:
        problem = str(error)
    raise TracerError(f"cannot read {path} as Python source: {problem}")


def syntax_error(error: BaseException, path: Path) -> TracerError:
    """Python's own message, which does not always name the file."""
    message = "".join(traceback.format_exception_only(error)).strip()
    return TracerError(message if str(path) in message else f"{path}: {message}")


def _not_found(path: Path) -> str:
    if path.suffix or len(path.parts) > 1:
        missing = f"there is no file {path}"
    else:
        missing = f"there is no example or file called {str(path)!r}"
    nearby = [str(file) for file in path.parent.glob("*.py")]
    if close := difflib.get_close_matches(str(path), [*example_names(), *nearby], n=1, cutoff=0.7):
        return f"{missing}. Did you mean {close[0]}?"
    return f"{missing}. `tracer list` shows the examples"


def _of_function(function: Callable[..., object], limits: Limits) -> Program:
    name, home = getattr(function, "__qualname__", "<>"), getattr(function, "__module__", "")
    file = getattr(sys.modules.get(home), "__file__", None)
    if "<" in name or hasattr(function, "__self__") or not (file and file.endswith(".py")):
        raise TracerError(
            f"{function!r} is not a module-level function of a .py file."
            " tracer loads the function's module afresh, so it has to be one"
        )
    path = Path(file).resolve()
    # Under its own name, a script would run its `if __name__ == "__main__"` block again.
    module = path.stem if home == "__main__" else home
    return Program(f"{path.name}::{name}", path, read_source(path, limits), module, name)
