"""Asks a run's detectors, ends the run at a fatal finding, and merges the others."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from tracer.findings.detector import Deferred, Detector, Notice
from tracer.findings.run import RunView
from tracer.findings.wording import Words
from tracer.recording.hooks.fuel import Gauges
from tracer.recording.journal import Journal
from tracer.trace.errors import TracerError
from tracer.trace.header import Finding

_MOST_FINDINGS = 100
_EXCEPTIONS = ("error", "lost-exception")
_DUE, _READS_TURNS = attrgetter("due"), attrgetter("reads_turns")


class Detection:
    def __init__(
        self, run: RunView, journal: Journal, gauges: Gauges, announce: Callable[[str], None]
    ) -> None:
        self._run, self._journal, self._gauges, self._announce = run, journal, gauges, announce
        self._detectors: list[Detector] = []
        self._listeners: dict[str, list[Detector]] = {}
        """The detectors that override each hook."""
        self._earliest: dict[Hashable, Deferred] = {}
        self._times = Counter[Hashable]()
        self._step = -1
        """That of the last check."""

    def add(self, *detectors: Detector) -> None:
        self._detectors += detectors
        self._listeners.clear()
        self._schedule()

    def check(self) -> None:
        before, self._step = self._step, self._journal.step
        self.ask("computing" if before == self._step else "check")
        self._schedule()
        self._gauges.shows_turns = any(map(_READS_TURNS, self._detectors))

    def ask(self, hook: str, *args: object) -> bool:
        """Call one of `Detector`'s hooks on each detector. True if any had a result."""
        if (listeners := self._listeners.get(hook)) is None:
            unused = getattr(Detector, hook)
            listeners = [d for d in self._detectors if getattr(type(d), hook) is not unused]
            self._listeners[hook] = listeners
        results = [(result, each) for each in listeners for result in getattr(each, hook)(*args)]
        for result, _ in results:
            if isinstance(result, Deferred):
                self.defer(result)
            elif isinstance(result, Notice):
                self._announce(result.text)
        if fatal := [pair for pair in results if isinstance(pair[0], Finding)]:
            finding, detector = min(fatal, key=lambda pair: _rank(pair[0]))
            finding, detector = next(self._causes(finding), (finding, detector))
            try:
                self._journal.halt(finding)
            finally:
                detector.halted()
        return bool(results)

    def explained(self, hang: Finding) -> Finding:
        """A finding that names the cause of a hang, if a detector knows it, or else the hang."""
        return next((cause for cause, _ in self._causes(hang)), hang)

    def _causes(self, hang: Finding) -> Iterator[tuple[Finding, Detector]]:
        return ((cause, each) for each in self._detectors if (cause := each.explain(hang)))

    def defer(self, finding: Deferred) -> None:
        key = finding.kind, finding.place.text, finding.variety
        self._times[key] += 1
        if finding.step < self._earliest.setdefault(key, finding).step:
            self._earliest[key] = finding

    def finish(self) -> None:
        """The deferred findings come after the one that ended the run, if one did."""
        self.ask("run_ended")
        self._detectors.clear()
        self._listeners.clear()
        if isinstance(self._run.error, TracerError):
            return
        words = Words(self._run)
        in_order = sorted(self._earliest.items(), key=lambda e: (e[1].step, e[1].place.line))
        findings, causes = self._journal.findings, []
        stopped_at = [(each.kind, each.file, each.line) for each in findings]
        for key, (kind, place, step, wording, _, explains) in in_order[:_MOST_FINDINGS]:
            if (kind, place.source.path, place.line) in stopped_at:
                continue
            message, *evidence = wording(words)
            if (times := self._times[key]) > 1:
                evidence.append(f"this happened {times:,} times; the first is shown")
            findings.append(words.finding(kind, place, message, evidence, step))
            if explains:
                causes.append((findings[-1], explains))
        for cause, phrase in causes:
            findings[:] = _without_effects(findings, cause, phrase)

    def _schedule(self) -> None:
        self._journal.check_by(min(map(_DUE, self._detectors)))


def _without_effects(findings: list[Finding], cause: Finding, phrase: str) -> list[Finding]:
    """Drop the findings of the exceptions that `cause` explains. It stands in for an `error`."""
    kept = [f for f in findings if f.kind not in _EXCEPTIONS or phrase not in f.message]
    if findings[0].kind == "error" and findings[0] not in kept:
        kept.remove(cause)
        ending = f"the program ended with {findings[0].message}"
        kept.insert(0, replace(cause, evidence=(*cause.evidence, ending)))
    return kept


def _rank(finding: Finding) -> tuple[bool, bool, str]:
    """Of findings that come at once, a deadlock explains the polls beside it, and a limit least."""
    return finding.kind != "deadlock", finding.kind == "limit", finding.message
