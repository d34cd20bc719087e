"""Builds the note pane's text for a finding, a diff, a question or an answer."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from tracer.navigation.predict.question import Question
from tracer.trace.header import Finding
from tracer.trace.model import Trace
from tracer.tui.panes.note import Note
from tracer.views.source import Span

if TYPE_CHECKING:
    from tracer.table.diff import Diff


def finding_note(trace: Trace, findings: list[Finding]) -> Note:
    paragraphs: list[Span] = []
    for finding in findings:
        first, *evidence = str(finding).split("\n")
        paragraphs += [(first, "error"), *((line[2:], "") for line in evidence)]
    paragraphs += [(caveat, "muted") for caveat in trace.header.caveats]
    total = len(trace.header.findings)
    title = "Finding" if total == len(findings) else f"Finding ({total} in all: ! for the next)"
    return Note("finding", title, paragraphs)


def diff_note(diff: Diff, width: int) -> Note:
    from tracer.views.diff import write_diff

    text = io.StringIO()
    write_diff(diff, text, width=width, color=False)
    old, new, *lines = [line for line in text.getvalue().splitlines() if line.strip()]
    roles = {"-": "error", "+": "running", " ": ""}
    title = "- the run before  + this run" if old[1:] == new[1:] else f"{old}  {new}"
    return Note("diff", title, [(line, roles.get(line[0], "strong")) for line in lines])


def question_note(question: Question) -> Note:
    choices = [(f"  {n}  {choice}", "") for n, choice in enumerate(question.choices, 1)]
    return Note("question", question.text, choices)


def answer_note(question: Question, choice: int | None) -> Note:
    answer = question.choices[question.answer]
    if choice is None:
        verdict = (f"The answer: {answer}", "strong")
    elif choice == question.answer:
        verdict = (f"✓ Right: {answer}", "running")
    else:
        verdict = (f"✗ Not {choice + 1}. The answer: {answer}", "error")
    return Note("answer", question.text, [verdict, (question.reason, "")])
