import pytest
from rich.cells import cell_len

from tracer.trace.kinds import is_definition
from tracer.trace.show import Series, show


@pytest.fixture
def shown(record):
    def run(source, width=60, **options):
        trace = record(source)
        value = trace.state_at(-1).globals[0].variables["x"]
        return show(trace, value, len(trace) - 1, width, **options)

    return run


@pytest.mark.parametrize(
    "source",
    ["None", "[1, 'a', (2,), {'k': {3}}]", "set()", "()", "b'\\x00'", "0.1 + 0.2", "'a\\nb'"],
)
def test_small_values_read_as_python_writes_them(shown, source):
    assert shown(f"x = {source}") == repr(eval(source))


def test_what_does_not_fit_is_counted(shown):
    assert shown("x = list(range(1000))", 20) == "[0, 1, 2, 3, …+996]"


def test_a_cycle_is_marked(shown):
    assert shown("x = [1]; x.append(x)") == "[1, ↻]"


def test_shared_parts_cannot_multiply_the_work(shown):
    assert len(shown("x = []\nfor _ in range(50): x = [x] * 50")) <= 60


def test_a_record_loses_its_field_names_before_its_values(shown):
    source = """
        class Job:
            def __init__(self):
                self.customer, self.quantity = "ann", 3
        x = Job()
    """
    assert shown(source) == "Job(customer='ann', quantity=3)"
    assert shown(source, 20) == "Job('ann', 3)"


def test_only_unmistakable_strings_go_bare(shown):
    assert shown("x = ['a', 'None', '1', 'b c', '']", bare=True) == "[a, 'None', '1', 'b c', '']"


def test_a_lock_names_its_holder(shown):
    source = """
        import asyncio
        x = asyncio.Lock()
        async def main():
            await x.acquire()
        asyncio.run(main())
    """
    assert shown(source) == "Lock(held by main)"


def test_a_promise_shows_its_state(shown):
    assert shown("from tracer.js import Promise\nx = Promise.resolve(3)") == "<fulfilled: 3>"


def test_no_width_is_exceeded(record):
    trace = record("x = [{'漢字': ('é' * 30, [1.5] * 9)}, 'x' * 10**6, 10**5000, {1, 2}, print]")
    state = trace.state_at(-1)
    whole = state.globals[0].variables["x"]
    for value in (whole, *trace.index.content(whole.id, state.step)):
        for width in range(90):
            assert cell_len(show(trace, value, state.step, width)) <= width


def test_definitions(record):
    trace = record("import os\nfrom os import getcwd\ndef f(): pass\nclass C: pass\nc = C()\nn = 1")
    variables = trace.state_at(-1).globals[0].variables
    assert [name for name, v in variables.items() if not is_definition(trace, v)] == ["c", "n"]


def test_a_list_that_does_not_fit_shows_the_end_that_grew(record):
    trace = record("""
        numbers = list(range(99))
        numbers.append(99)
        numbers.pop(0)
    """)
    value = trace.state_at(-1).globals[0].variables["numbers"]
    shown = [show(trace, value, step, 16) for step, _ in trace.history("numbers")]
    assert shown == ["[0, 1, 2, …+96]", "[…+98, 98, 99]", "[1, 2, 3, …+96]"]


def test_a_series_reads_as_its_values_do_one_by_one(record):
    trace = record("""
        import asyncio
        lock = asyncio.Lock()
        x = [1, {"inner": []}, lock]
        async def hold(n):
            async with lock:
                x[1]["inner"].append(n)
                await asyncio.sleep(0)
        async def main():
            await asyncio.gather(hold(1), hold(2), hold(3))
        asyncio.run(main())
    """)
    box = trace.state_at(-1).globals[0].variables["x"]
    forward = range(trace.history("x")[0][0], len(trace))
    asked = [(box, step) for step in (*forward, *reversed(forward))] + [(1, 0), (True, 0), (1.0, 0)]
    series = Series(trace, 80)
    texts = [series.show(value, step) for value, step in asked]
    assert texts == [show(trace, value, step, 80) for value, step in asked]
    assert "[1, {'inner': [1]}, Lock(held by hold#1, 2 waiting)]" in texts


CHANGES = [
    ("list(range(100))", "x[57] = 'new'", "'new'"),
    ("{n: n for n in range(100)}", "x[57] = 'new'", "57: 'new'"),
    ("{n: n for n in range(3000)}", "x[2000] = 'new'", "2000: 'new'"),
    ("set(range(100))", "x.add('new')", "'new'"),
    ("Wide()", "x.field_7 = 'new'", "field_7='new'"),
    ("[Wide() for _ in range(50)]", "x.insert(0, 1); x[31].field_7 = 'new'", "field_7='new'"),
    ("{'a': [0] * 99, 'b': ({'k': 0},), 'c': 'z' * 99}", "x['b'][0]['k'] = 'new'", "'k': 'new'"),
]


@pytest.mark.parametrize(("first", "change", "kept"), CHANGES)
def test_what_has_changed_is_never_the_part_that_is_cut(record, first, change, kept):
    trace = record(f"""
        class Wide:
            def __init__(self):
                for n in range(12):
                    setattr(self, f"field_{{n}}", "a long old value")
        x = {first}
        {change}
    """)
    step = trace.history("x")[-1][0]
    value = trace.state_at(step).globals[-1].variables["x"]
    for width in (28, 40, 80):
        text = show(trace, value, step, width, changed=step)
        assert kept in text and len(text) <= width, text
