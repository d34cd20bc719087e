"""Which variable a change belongs to."""

import pytest

import tracer
from tracer.table import Table


def values(trace, name, **options):
    return [value for _, value in trace.history(name, **options)]


def test_two_workers_have_an_index_each():
    trace = tracer.record("pool_example")
    assert values(trace, "index") == [0, 1, 2, 3]
    assert values(trace, "index", task="worker#1") == [0]
    assert values(trace, "index", task="worker#2") == [1, 2, 3]
    with pytest.raises(ValueError, match="worker#1"):
        trace.history("index", task="nobody")


def test_the_pools_shared_variables():
    trace = tracer.record("pool_example")
    assert values(trace, "finished") == [list("bcda"[:n]) for n in range(5)]
    assert values(trace, "peak") == [0, 1, 2]
    assert values(trace, "running") == [0, 1, 2, 1, 2, 1, 2, 1, 0]
    for step, finished in trace.history("finished"):
        assert trace.state_at(step).variables["finished"] == finished


def test_a_closures_variables_outlive_their_call(record):
    trace = record("""
        def counter():
            count, seen = 0, []
            def bump():
                nonlocal count
                count += 1
                seen.append(count)
            return bump
        first, second = counter(), counter()
        first(); second(); first()
    """)
    assert values(trace, "count") == [0, 0, 1, 1, 2]
    assert values(trace, "seen") == [[], [], [1], [1], [1, 2]]
    assert trace.state_at(trace.history("count")[-1][0]).variables["count"] == 2


def test_a_list_that_left_a_variable_no_longer_changes_it(record):
    trace = record("""
        inner = []
        outer = [inner]
        inner.append(1)
        outer.clear()
        inner.append(2)
    """)
    assert values(trace, "outer") == [[[]], [[1]], []]


def test_attributes_of_classes_functions_and_modules(record, tmp_path):
    (tmp_path / "settings.py").write_text("retries = 1\n")
    trace = record("""
        import settings
        class Counter:
            made = 0
        def hello(): pass
        Counter.made += 1
        hello.calls = 5
        settings.retries = 3
    """)
    variables = trace.state_at(-1).variables
    assert (variables["Counter"].made, variables["hello"].calls) == (1, 5)
    assert values(trace, "retries") == [1, 3]


def test_every_way_to_bind_a_name(record):
    trace = record("""
        import contextlib
        from math import *
        with contextlib.nullcontext(1) as a:
            pass
        match {"k": [2, 3, 4]}:
            case {"k": [b, *c], **d} if b > 5:
                pass
        try:
            raise KeyError("e")
        except KeyError as e:
            pass
        f: int = 6
    """)
    found = [values(trace, name) for name in "abcdf"]
    assert found == [[1], [2], [[3, 4]], [{}], [6]]
    assert values(trace, "e") == [2.718281828459045, "KeyError('e')"]
    assert "e" not in trace.state_at(-1).variables


def test_a_generator_is_on_the_stack_only_while_it_runs(record):
    trace = record("""
        def numbers():
            try:
                yield 1
            except ValueError:
                caught = True
                yield 2
        def consume():
            source = numbers()
            first = next(source)
            second = source.throw(ValueError)
        consume()
    """)

    def stack(name):
        state = trace.state_at(trace.history(name)[0][0])
        return [(frame.function, frame.line) for frame in state.frames(state.spot)]

    assert stack("first") == [("<module>", 11), ("consume", 9)]
    assert stack("caught") == [("<module>", 11), ("consume", 10), ("numbers", 5)]
    assert stack("second") == [("<module>", 11), ("consume", 10)]


def test_states_compare_even_with_cycles_and_nan(record):
    source = "loop = [float('nan')]\nloop.append(loop)"
    first, second = record(source), record(source)
    assert first.state_at(-1) == second.state_at(-1)
    assert first.state_at(-1) != second.state_at(first.history("loop")[0][0])


def test_variables_of_comprehensions_and_lambdas(record):
    trace = record("""
        def main():
            n = "outer"
            squares = [n * n for n in range(4) if n != 2]
            pairs = {key: cell for key, row in [("a", [1, 2])] for cell in row}
            total = sum(size for size in (5, 6))
            longest = max(["x", "yy"], key=lambda word: len(word))
        main()
    """)
    assert values(trace, "n") == ["outer", 0, 1, 2, 3]
    assert (values(trace, "key"), values(trace, "cell")) == (["a", "a"], [1, 2])
    assert (values(trace, "size"), values(trace, "word")) == ([5, 6], ["x", "yy"])
    assert trace.state_at(trace.history("n")[-1][0]).variables["n"] == 3
    after = trace.state_at(trace.history("longest")[0][0]).variables
    assert (after["n"], "word" in after, "cell" in after) == ("outer", False, False)


def test_an_exception_leaves_a_comprehension(record):
    trace = record("""
        def main():
            try:
                [1 / n for n in (1, 0)]
            except ZeroDivisionError:
                caught = True
        main()
    """)
    state = trace.state_at(trace.history("caught")[0][0])
    assert [frame.function for frame in state.frames(state.spot)] == ["<module>", "main"]
    assert values(trace, "n") == [1, 0]


def test_attributes_of_exceptions_and_container_subclasses(record):
    trace = record("""
        class HttpError(Exception):
            def __init__(self, status):
                self.status = status

        class Batch(list):
            pass

        error, batch, plain = HttpError(500), Batch([1]), KeyError()
        error.status += 3
        batch.sent = False
        batch.sent = True
        del batch.sent
        plain.retry = True
    """)

    def cells(name):
        table = Table(trace, "line", [name])
        return [cell.text for row in table for cell in table.cells(row) if cell.changed]

    assert cells("HttpError.status") == ["500", "503"]
    assert cells("Batch.sent")[:2] == ["False", "True"]
    assert cells("retry") == ["True"]
    assert values(trace, "batch") == [[1]]
    assert any("sets Batch.sent to True" in row.what for row in Table(trace, "line"))
