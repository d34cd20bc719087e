"""Places in the user's code that the hooks are told about."""

from dataclasses import dataclass

from tracer.recording.heap.shadows import Shadow
from tracer.trace.header import Function


@dataclass(slots=True, eq=False)
class FunctionSite:
    """A `def`, or a module's top level."""

    function: Function
    number: int | None = None
    """Given at the first call, so that moving a definition changes no step."""
    globals: Shadow | None = None

    def __reduce__(self) -> tuple[type, tuple[Function]]:
        return FunctionSite, (self.function,)


@dataclass(slots=True, eq=False)
class CallSite:
    open: bool = False
    """Whether it has called code that we know nothing of. Until then its arguments go unchecked."""
    keeps: bool = False
    """Whether that code may keep its arguments."""
