"""The files beside this one are never made again: they stand for the traces that people keep."""

from pathlib import Path

import tracer
from tracer.table import Table


def test_a_trace_of_format_version_1_still_opens():
    trace = tracer.load(Path(__file__).with_name("version_1.trace.jsonl"))
    assert trace.output == "3 done\n"
    assert [(p.name, p.default, p.value) for p in trace.header.parameters] == [
        ("WORKERS", "2", "3")
    ]
    assert [(f.kind, f.file, f.line) for f in trace.findings] == [("error", "kinds.py", 29)]
    step, done = trace.history("done")[-1]
    assert done == [(0, b"x"), (1, b"x"), (2, b"x")]
    assert trace.state_at(step).clock == 6
    assert [seen for _, seen in trace.history("seen")][-2:] == [{"last": 2}, {}]
    table = Table(trace)
    assert "".join(map(table.output, table)) == trace.output


def test_a_trace_of_format_version_2_still_opens():
    trace = tracer.load(Path(__file__).with_name("version_2.trace.jsonl"))
    assert trace.output == "".join(f"round {n}\n" for n in range(6)) + "[17, 26]\n"
    assert [(f.kind, f.line) for f in trace.findings] == [("error", 22)]
    assert trace.history("squares")[-1][1] == [0, 1, 4, 9, 16, 25]
    assert [each for _, each in trace.history("each")] == [16, 25]
    assert any(task < 0 and name.startswith("square") for task, name in trace.task_names.items())
    table = Table(trace, watch=["Refused.status"])
    assert table[0].what == f"the state after {trace.header.dropped} dropped steps"
    assert table.cells(table[-1])[0].text == "503"
    assert "".join(map(table.output, table)) == trace.output


def test_a_javascript_trace_of_format_version_2_still_opens():
    trace = tracer.load(Path(__file__).with_name("version_2_javascript.trace.jsonl"))
    assert (trace.header.language, trace.output, trace.state_at(-1).clock) == (
        "javascript",
        "3\n",
        1,
    )
    table = Table(trace, watch=["seen"])
    shown = table.cells(table[-1], 80)[0].text
    assert "null" in shown and "undefined" in shown
