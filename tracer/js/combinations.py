"""`Promise.all`, `.all_settled`, `.race` and `.any`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from tracer.js.errors import AggregateError
from tracer.js.realm import Job

if TYPE_CHECKING:
    from tracer.js.promise import Promise, State


class Outcome(dict[str, Any]):
    """An item of `all_settled`. As in JavaScript, `item.status` is `item["status"]`."""

    status = property(lambda self: self["status"])
    value = property(lambda self: self.get("value"))
    reason = property(lambda self: self.get("reason"))


class Combination:
    """Settles as the first input that takes a `decisive` state, or else when all have settled."""

    name: ClassVar[str]
    decisive: ClassVar[tuple[State, ...]]

    def __init__(self, promise: Promise[Any]) -> None:
        self.promise = promise
        self.inputs: list[Promise[Any]] = []
        self._remaining = 0

    def add(self, promise: Promise[Any]) -> None:
        self.inputs.append(promise)
        self._remaining += 1
        promise._subscribe(Arrival(self, promise))

    def hear(self, settled: Promise[Any]) -> None:
        self._remaining -= 1
        if self.promise.state != "pending":
            return
        if settled.state in self.decisive:
            self.promise._settle(settled.state, settled.result)
        else:
            self.finish_if_complete()

    def finish_if_complete(self) -> None:
        if not self._remaining:
            self.finish()

    def finish(self) -> None:
        """All inputs have settled, and none was decisive."""


class All(Combination):
    name, decisive = "Promise.all", ("rejected",)

    def finish(self) -> None:
        self.promise._settle("fulfilled", [each.result for each in self.inputs])


class AllSettled(Combination):
    name, decisive = "Promise.all_settled", ()

    def finish(self) -> None:
        keys = {"fulfilled": "value", "rejected": "reason"}
        outcomes = [Outcome({"status": p.state, keys[p.state]: p.result}) for p in self.inputs]
        self.promise._settle("fulfilled", outcomes)


class Race(Combination):
    name, decisive = "Promise.race", ("fulfilled", "rejected")


class AnyOf(Combination):
    name, decisive = "Promise.any", ("fulfilled",)

    def finish(self) -> None:
        self.promise._settle("rejected", AggregateError([each.result for each in self.inputs]))


class Arrival(Job):
    """The turn in which a combination hears that one of its inputs has settled."""

    __slots__ = ("combination", "settled")

    def __init__(self, combination: Combination, settled: Promise[Any]) -> None:
        super().__init__(settled._realm)
        self.combination = combination
        self.settled = settled

    def perform(self) -> None:
        self.combination.hear(self.settled)
