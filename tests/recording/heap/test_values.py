"""Awkward values are recorded safely, and recording leaves no mark on the run."""

import math

import pytest

from tracer.recording.limits import Limits
from tracer.trace.events import Batch, New, Output, Set, Splice
from tracer.trace.values import Cut


def test_calls_none_of_the_users_special_methods(record):
    trace = record("""
        import collections, functools, types
        calls = []

        def spy(name, result):
            def method(self, *args):
                calls.append(name)
                return result
            return method

        class Meta(type):
            __eq__ = spy("meta eq", False)
            __hash__ = type.__hash__

        class Watched(metaclass=Meta):
            __repr__, __str__, __bool__ = spy("repr", ""), spy("str", ""), spy("bool", True)
            __hash__, __eq__, __len__ = spy("hash", 1), spy("eq", False), spy("len", 0)
            __getattr__, __iter__ = spy("getattr", None), spy("iter", iter(()))
            __class__ = size = property(spy("property", int))

        class Items(list):
            __iter__, __len__, __getitem__ = spy("iter", iter(())), spy("len", 0), spy("item", 0)

        class Failure(Exception):
            __repr__, __str__, __bool__ = spy("repr", ""), spy("str", ""), spy("bool", True)

        def use(*args):
            return args

        a, items = Watched(), Items([1, 2])
        items.append(a)
        a.other = use(a, items, [a], Failure(a))
        functools.partial(use, a, items)
        try:
            (lambda: use(1 / 0))()
        except ZeroDivisionError:
            pass
        print(calls)
        table = {a: 1}
        table[a] = 2
        ordered = collections.OrderedDict()
        ordered[a] = {a}
        types.MappingProxyType(ordered)
        print(calls)
    """)
    assert trace.output == "[]\n['hash', 'hash', 'hash', 'hash']\n"


def test_consumes_no_iterator(record):
    trace = record("""
        numbers = (n for n in range(3))
        box = [numbers, iter("ab")]
        print(list(numbers), list(box[1]))
    """)
    assert trace.output == "[0, 1, 2] ['a', 'b']\n"


def test_a_store_may_end_an_object_that_empties_the_list(record):
    trace = record("""
        class Last:
            def __del__(self):
                items.clear()

        items = [Last()]
        items[0] = 1
    """)
    assert trace.state_at(-1).variables["items"] == []


def test_objects_end_when_they_would_have(record, plain_output):
    source = """
        import functools, gc, json

        class Noisy:
            def __init__(self, name):
                self.name = name

            def __del__(self):
                print("end of", self.name)

        def passing(thing):
            return [thing]

        def holder():
            kept = [Noisy("in a closure")]
            return lambda: kept

        things = [Noisy("popped"), Noisy("cleared")]
        things.pop(0)
        print(1)
        things = None
        print(2)
        passing(Noisy("returned"))
        print(3)
        parent = Noisy("in a cycle")
        parent.children = [{"parent": parent}]
        del parent
        gc.collect()
        print(4)
        functools.reduce(max, [[Noisy("lent")]])
        print(5)
        function = holder()
        print(6)
        del function
        print(7)
        last = Noisy("at exit")
    """
    assert record(source).output == plain_output(source)


def test_a_new_list_at_an_old_address_is_a_new_object(record):
    trace = record("""
        for n in range(50):
            row = [n]
            del row
    """)
    assert [value for _, value in trace.history("row")] == [[n] for n in range(50)]
    assert sum(isinstance(event, New) for event in trace.events) == 50


def test_values_that_json_cannot_hold(record, tmp_path):
    from tracer import load

    path = tmp_path / "values.trace.jsonl"
    record(r"""
        nan, big, text, data, z = float("nan"), -(10**30), "a\udc80", b"\xff", 1j
        keyed = {(1, 2): frozenset({3}), None: -0.0}
    """).save(path)
    variables = load(path).state_at(-1).variables
    assert math.isnan(variables.pop("nan"))
    assert variables == {
        "big": -(10**30),
        "text": "a\udc80",
        "data": b"\xff",
        "z": 1j,
        "keyed": {(1, 2): frozenset({3}), None: -0.0},
    }


def test_a_large_frozenset_is_recorded_once_and_is_still_a_key_by_its_members(record):
    trace = record("""
        words = frozenset(range(100))
        def use(allowed):
            allowed |= {-1}
        for _ in range(3):
            same = words
            del same
        use(words)
        counts = {words: 1}
        counts[frozenset(range(100))] += 1
        nested = {words, frozenset(range(1, 101))}
    """)
    words, variables = frozenset(range(100)), trace.state_at(-1).variables
    assert [type(variables["words"]), variables["words"]] == [frozenset, words]
    assert variables["counts"] == {words: 2}
    assert variables["nested"] == {words, frozenset(range(1, 101))}
    assert [value for _, value in trace.history("allowed")] == [words, words | {-1}]
    assert sum(isinstance(e, New) and e.type == "frozenset" for e in trace.events) == 2


def test_a_lazy_module_is_not_made_to_load(record):
    trace = record("""
        import types
        class Lazy(types.ModuleType):
            __dict__ = property(lambda self: print("loaded"))
        lazy = Lazy("api")
    """)
    assert (trace.output, trace.state_at(-1).variables["lazy"]) == ("", "<module api>")


def test_cycles_and_deep_nesting(record):
    trace = record("""
        loop = []
        loop.append(loop)
        def build():
            import json
            chain = json.loads("[" * 500 + "]" * 500)
            pair = ()
            for _ in range(200):
                pair = (pair, pair)
            return chain, pair
        chain, pair = build()
    """)
    variables = trace.state_at(-1).variables
    assert trace.findings == []
    assert variables["loop"][0] is variables["loop"]
    assert "…" in repr(variables["chain"])
    assert "…" in repr(variables["pair"])


@pytest.mark.parametrize(
    ("expression", "kind", "size"),
    [
        ("'x' * 10**7", "str", 10**7),
        ("b'x' * 10**7", "bytes", 10**7),
        ("bytearray(20_000)", "bytearray", 20_000),
        ("[0] * 10**7", "list", 10**7),
        ("1 << 10**7", "int", 3_010_301),
    ],
)
def test_a_huge_value_is_cut(record, expression, kind, size):
    (value,) = [e.value for e in record(f"x = {expression}").events if isinstance(e, Set)]
    assert isinstance(value, Cut)
    assert (value.type, value.size) == (kind, size)
    assert len(value.head) < 200


@pytest.mark.parametrize(
    ("expression", "reads"),
    [
        ("range(10**5000)", "<range>"),
        ("fractions.Fraction(10**5000, 3)", "<Fraction>"),
        ("ValueError(range(10**5000))", "ValueError(<range>)"),
        ("uuid.UUID.__new__(uuid.UUID)", "<UUID>"),
    ],
)
def test_a_value_that_python_cannot_print(record, expression, reads):
    trace = record(f"import fractions, uuid\nx = {expression}")
    assert (trace.findings, trace.state_at(-1).variables["x"]) == ([], reads)


def test_an_integer_past_the_programs_own_limit_on_digits(record):
    trace = record("""
        import sys
        most = sys.get_int_max_str_digits()
        sys.set_int_max_str_digits(640)
        try:
            x = 10**700
        finally:
            sys.set_int_max_str_digits(most)
    """)
    (value,) = [e.value for e in trace.events if isinstance(e, Set) and e.key == "x"]
    assert (trace.findings, value.size) == ([], 701)


@pytest.mark.parametrize(
    "items",
    [
        "[0, 1, True, 1.0, 2, 2.0]",
        "[(0, 1), (0, True), (1, []), (1.0, []), (2, [])]",
        "[Lax(0), Lax(1), Lax(1), Lax(2)]",
    ],
)
def test_a_heap_of_equal_and_repeated_items(record, items):
    trace = record(f"""
        import heapq, random

        class Lax:
            def __init__(self, n):
                self.n = n

            def __lt__(self, other):
                return self.n <= other.n

            def __repr__(self):
                return f"Instance(type='Lax', attributes={{vars(self)}})"

        rng, items, heap = random.Random(1), {items}, []
        for _ in range(400):
            if rng.random() < 0.55 or not heap:
                heapq.heappush(heap, rng.choice(items))
            elif rng.random() < 0.8:
                heapq.heappop(heap)
            else:
                heapq.heapreplace(heap, rng.choice(items))
            print(heap)
    """)
    prints = [step for step, event in enumerate(trace.events) if isinstance(event, Output)]
    recorded = [repr(trace.state_at(step).variables["heap"]) for step in prints]
    assert recorded == trace.output.splitlines()


def test_the_size_limit_can_be_raised(record):
    trace = record("x = 'x' * 5000", limits=Limits(text=5000))
    assert trace.history("x")[0][1] == "x" * 5000


@pytest.mark.parametrize(
    "change",
    [
        "xs.append(1)",
        "xs[5] = -1",
        "xs.pop()",
        "xs.insert(7, 1)",
        "xs += [1, 2]",
        "heapq.heappush(xs, -1)",
        "heapq.heappop(xs)",
        "bisect.insort(xs, 9)",
        "d[-1] = 1",
        "d.pop(3)",
        "d.update({1: 2})",
        "s.add(-1)",
        "s |= {-1}",
        "q.appendleft(q.pop())",
        "xs, q = q, xs",
        "counts.update([1, 2])",
        "points.remove(Point(3))",
    ],
)
def test_a_small_change_to_a_large_container_looks_at_little(record, monkeypatch, change):
    from tracer.recording.heap.heap import Heap

    looked_at = []
    capture = Heap.capture

    def counting(heap, obj):
        looked_at.append("ready" if obj.__class__ is str and obj == "ready" else None)
        return capture(heap, obj)

    monkeypatch.setattr(Heap, "capture", counting)
    trace = record(f"""
        import bisect, collections, dataclasses, heapq
        @dataclasses.dataclass(frozen=True)
        class Point:
            x: int
        xs, s, q = list(range(2000)), set(range(2000)), collections.deque(range(2000))
        d, counts, points = dict.fromkeys(xs), collections.Counter(xs), set(map(Point, xs))
        mark = "ready"
        {change}
    """)
    assert trace.findings == []
    assert 0 < len(looked_at) - looked_at.index("ready") < 40
    last = [e for e in trace.events if isinstance(e, Set | Splice | Batch)][-1]
    assert len(repr(last)) < 1000


def test_keys_that_read_alike_stay_apart(record):
    trace = record("""
        class Listener:
            def hear(self): pass
        a, b = Listener(), Listener()
        listeners = {a.hear}
        listeners.add(b.hear)
        first, second = ValueError(), ValueError()
        counts = {first: 1}
        counts[second] = 2
        counts[second] += 1
        del counts[first]
    """)
    assert [list(counts.values()) for _, counts in trace.history("counts")] == [
        [1],
        [1, 2],
        [1, 3],
        [3],
    ]
    state = trace.state_at(-1)
    members = state.globals[0].variables["listeners"]
    assert len(trace.index.content(members.id, state.step)) == 2


def test_numpy_scalars_show_their_values_and_an_array_can_be_resized(record, plain_output):
    source = """
        import numpy as np
        def grow():
            array = np.arange(3)
            array.resize(5)
            print(array)
            return array
        array = grow()
        total, mean, has_any, z = array.sum(), np.float32(0.5), array.any(), np.complex64(1j)
    """
    trace = record(source)
    assert (trace.findings, trace.output) == ([], plain_output(source))
    last = trace.state_at(-1).variables
    assert [last[name] for name in ("total", "mean", "has_any", "z")] == [3, 0.5, True, 1j]


def test_objects_of_pydantic_sqlalchemy_and_attrs_show_their_fields(record):
    trace = record("""
        import attrs, pydantic
        from sqlalchemy import orm

        class Order(pydantic.BaseModel):
            status: str = "new"

        class Base(orm.DeclarativeBase):
            pass

        class Item(Base):
            __tablename__ = "items"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

        @attrs.define
        class Point:
            x: int

        order, item, point = Order(), Item(id=1), Point(1)
        order.status, item.id, point.x = "paid", 2, 2
    """)
    changes = {
        name: [value.attributes for _, value in trace.history(name)]
        for name in ("order", "item", "point")
    }
    assert changes == {
        "order": [{"status": "new"}, {"status": "paid"}],
        "item": [{"id": 1}, {"id": 2}],
        "point": [{"x": 1}, {"x": 2}],
    }
