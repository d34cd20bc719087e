"""`Promise.all`, `.all_settled`, `.race` and `.any`."""

from __future__ import annotations

from typing import Any, ClassVar

from tracer.js.errors import AggregateError
from tracer.js.reactions import Readable, Resolver, State
from tracer.js.realm import Job


class Outcome(dict[str, Any]):
    """An item of `all_settled`. As in JavaScript, `item.status` is `item["status"]`."""

    status = property(lambda self: self["status"])
    value = property(lambda self: self.get("value"))
    reason = property(lambda self: self.get("reason"))


class Combination:
    """Settles as the first input that takes a `decisive` state, or else when all have settled."""

    name: ClassVar[str]
    decisive: ClassVar[tuple[State, ...]]

    def __init__(self, promise: Readable, resolver: Resolver) -> None:
        self.promise = promise
        self.resolver = resolver
        """It is called for every decisive input, and must heed only the first."""
        self.inputs: list[Any] = []
        self._heard: dict[int, tuple[State, object]] = {}
        self._is_closed = False

    def add(self, promise: Readable) -> int:
        """Take one more input, and return its index."""
        self.inputs.append(promise)
        return len(self.inputs) - 1

    def close(self) -> None:
        """There are no more inputs."""
        self._is_closed = True
        self._finish_if_complete()

    def hear(self, index: int, state: State, result: object = None) -> None:
        if state in self.decisive:
            (self.resolver._resolve if state == "fulfilled" else self.resolver._reject)(result)
        elif index not in self._heard:
            self._heard[index] = state, result
            self._finish_if_complete()

    def _finish_if_complete(self) -> None:
        if self._is_closed and len(self._heard) == len(self.inputs):
            self.finish([self._heard[index] for index in range(len(self.inputs))])

    def finish(self, outcomes: list[tuple[State, object]]) -> None:
        """All inputs have settled, and none was decisive."""


class All(Combination):
    name, decisive = "Promise.all", ("rejected",)

    def finish(self, outcomes: list[tuple[State, object]]) -> None:
        self.resolver._resolve([value for _, value in outcomes])


class AllSettled(Combination):
    name, decisive = "Promise.all_settled", ()

    def finish(self, outcomes: list[tuple[State, object]]) -> None:
        keys = {"fulfilled": "value", "rejected": "reason"}
        self.resolver._resolve([Outcome({"status": s, keys[s]: result}) for s, result in outcomes])


class Race(Combination):
    name, decisive = "Promise.race", ("fulfilled", "rejected")


class AnyOf(Combination):
    name, decisive = "Promise.any", ("fulfilled",)

    def finish(self, outcomes: list[tuple[State, object]]) -> None:
        self.resolver._reject(AggregateError([reason for _, reason in outcomes]))


class Arrival(Job):
    """The turn in which a combination hears that one of its inputs has settled."""

    __slots__ = ("combination", "index", "settled")

    def __init__(self, combination: Combination, index: int, settled: Readable) -> None:
        super().__init__(settled._realm)
        self.combination = combination
        self.index = index
        self.settled = settled

    def perform(self) -> None:
        self.combination.hear(self.index, self.settled.state, self.settled.result)
