"""What the table keeps or skips to save time, against the slow way to the same answer."""

import io
from itertools import zip_longest

import pytest

import tracer
from tests.table.test_moment import random_asyncio_program
from tracer.table import Table, name_resolution
from tracer.table import table as table_module
from tracer.table.diff import diff
from tracer.table.name_resolution import NameResolver
from tracer.table.variables import UNBOUND, Variables
from tracer.trace import events as ev
from tracer.trace.model import Trace
from tracer.trace.show import Series, show
from tracer.trace.values import Ref
from tracer.views.html import html_page
from tracer.views.table import write_table

REBINDING = """
    class Box:
        def __init__(self, size):
            self.size = size
    def numbers(n):
        while True:
            n += 1
            yield n
    def one(source):
        return next(source)
    def other(source, unused=0):
        del unused
        unused = next(source)
    box, source = Box(1), numbers(0)
    box.size = one(source)
    other(source)
    box.__dict__.update(size=5, more=6)
    box.size = 7
    box.__dict__.clear()
    one(source)
    box.size = 8
    del box.size
"""


def test_a_variable_reads_as_a_replay_of_its_holder_has_it(record):
    recorded = record(REBINDING)
    box = recorded.state_at(-1).globals[0].variables["box"].id
    trace = Trace(recorded.header, [*recorded.events, ev.Set(box, "size", 9), ev.Clear(box)])
    variables = Variables(trace)
    for family in variables.families:
        for holder in family.bindings:
            for step in range(trace.index.births[holder], len(trace)):
                replayed = trace.index.fields(holder, step).get(family.name, UNBOUND)
                assert variables.value(family, holder, step) == replayed


def test_a_generator_sees_the_scopes_of_whoever_resumes_it(record):
    trace = record(REBINDING)
    for step, spot in enumerate(trace.index.spots):
        assert NameResolver(trace, step).scopes == name_resolution._scopes_at(trace.index, spot)


@pytest.mark.parametrize("seed", range(10))
def test_a_series_of_several_objects_reads_as_each_does_alone(record, seed):
    trace = record(random_asyncio_program(seed))
    series = Series(trace, 60)
    shared = [
        trace.state_at(-1).globals[0].variables[name] for name in ("lock", "permits", "queue")
    ]
    for step in (*range(len(trace)), *reversed(range(len(trace)))):
        for value in shared:
            assert type(value) is Ref
            assert series.show(value, step) == show(trace, value, step, 60)


@pytest.mark.parametrize("program", ["pool_example", "asyncio_deadlock", "event_loop_puzzle"])
def test_the_size_of_a_batch_changes_no_view(program, monkeypatch):
    def views():
        file = io.StringIO()
        write_table(Table(trace), "text", file, width=70)
        return file.getvalue(), html_page(Table(trace))

    trace = tracer.record(program)
    whole = views()
    monkeypatch.setattr(table_module, "_SMALLEST_BATCH", 1)
    assert views() == whole


def effects(table, position):
    row = table[position]
    return table.output(row), {
        column.name: table.cell(row, column, 60).text
        for column in table.columns
        if any(row.first <= step <= row.last for step in column.steps)
    }


@pytest.mark.parametrize("seed", range(10))
def test_a_diff_finds_the_rows_that_change_or_print_something_else(record, seed):
    program = random_asyncio_program(seed)
    changed = program.replace("count += 1", "count += 2").replace("print(1)", "print(7)")
    found = diff(record(program), record(changed))
    a, b = found.a.table, found.b.table
    matched = [(i, j) for i, j in found.rows if None not in (i, j)]
    assert found.restated == {i for i, j in matched if effects(a, i) != effects(b, j)}
    told = (
        [(row.who, row.what, effects(table, row.position)) for row in table] for table in (a, b)
    )
    parts = (at for at, (one, other) in enumerate(zip_longest(*told)) if one != other)
    assert (found.divergence and found.divergence.position) == next(parts, None)
