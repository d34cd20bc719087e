"""The file beside this one is never made again: it stands for the traces that people have kept."""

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
