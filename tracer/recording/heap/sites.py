"""Places in the user's code that the hooks are told about."""

from dataclasses import dataclass

from tracer.recording.heap.shadows import ABSENT, Node, Shadow
from tracer.trace.header import Function


@dataclass(slots=True, eq=False)
class FunctionSite:
    """A `def`, or a module's top level."""

    function: Function
    unbound: tuple[Node, ...] = ()
    """Its variables besides its parameters, as a call finds them."""
    number: int | None = None
    """Given at the first call, so that moving a definition changes no step."""
    globals: Shadow | None = None

    def fresh(self) -> "FunctionSite":
        """The same site, for another run."""
        return FunctionSite(self.function, self.unbound)

    def __reduce__(self) -> tuple[object, tuple[Function, int]]:
        return _unpickled_site, (self.function, len(self.unbound))


def _unpickled_site(function: Function, unbound: int) -> FunctionSite:
    return FunctionSite(function, (ABSENT,) * unbound)


@dataclass(slots=True, eq=False)
class CallSite:
    arity: int | None = None
    """How many arguments it passes, unless some have a name or a star."""
    open: bool = False
    """Whether it has called code that we know nothing of. Until then its arguments go unchecked."""
    keeps: bool = False
    """Whether that code may keep its arguments."""
    delegates: bool = True
    """Whether that code only passes its arguments on, to a function that it takes or wraps."""
