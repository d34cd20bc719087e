"""The recorded state at every line, against a slow oracle that copies everything under settrace."""

import sys
import textwrap
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tracer.trace.events import Line
from tracer.trace.plain import Instance

PROGRAM = """\
import bisect, functools, heapq, operator, random
from collections import Counter, OrderedDict, defaultdict, deque

class Box:
    def __init__(self):
        self.items = [0]
        self.n = 0

    def push(self, item):
        self.items.append(item)

    @property
    def twice(self):
        return self.n * 2

    @twice.setter
    def twice(self, value):
        self.n = value

class Slots:
    __slots__ = ("a", "b")

class Stack(list):
    def push(self, item):
        super().append(item)

total = 0
log = []

def main():
    global total, log
    xs, ys, heap, ranked = [3, 1, 2], [[], [1]], [], []
    d, od, dd, counts = {{"a": 1}}, OrderedDict(a=1, b=2), defaultdict(list), Counter("aab")
    s, q, ring, buffer = {{1, 2}}, deque([1, 2, 3]), deque([1], 3), bytearray(b"ab")
    box, slots, stack = Box(), Slots(), Stack()
    alias, pair, x, seen = xs, (xs, d), 0, [0]
    push, push_heap = xs.append, functools.partial(heapq.heappush, heap)
    rng = random.Random(1)

    def bump(by):
        nonlocal x
        x = by
        seen.append(by)

{body}
    return

main()
"""
WATCHED = [
    "xs",
    "ys",
    "heap",
    "ranked",
    "d",
    "od",
    "dd",
    "counts",
    "s",
    "q",
    "ring",
    "buffer",
    "box",
    "slots",
    "stack",
    "alias",
    "pair",
    "x",
    "y",
    "seen",
    "total",
    "log",
]

LISTS = ["xs", "alias", "ys", "ys[0]", "box.items", "log", "pair[0]", "stack", "d['a']", "x"]
SEQUENCE_EDITS = """
{l}.append({v}); {l}.extend([{v}, {n}]); {l}.extend(iter([{n}])); {l}.insert({i}, {v}); {l}.pop()
{l}.remove({n}); {l}.reverse(); {l}.clear(); {l}[{i}] = {v}; del {l}[{i}]; {l} += [{v}]; {l} *= 2
{l}[{i}] += {n}; {l}[0], {l}[-1] = {l}[-1], {l}[0]; {l}.extend({l}); rng.shuffle({l})
operator.setitem({l}, {i}, {v}); {l}.extend(1 // z for z in (1, 0)); y = {l}.pop()
"""
LIST_EDITS = """
{l}.pop({i}); {l}.sort(); {l}.sort(reverse=True); {l}[{i}:{n}] = [{v}]; del {l}[{i}:{n}]
{l}[::2] = {l}[::-2]; {l}[:] = []; list.append({l}, {v}); {l}.__setitem__({i}, {v})
"""
DEQUE_EDITS = """
{l}.appendleft({v}); {l}.extendleft([{n}, {v}]); {l}.popleft(); {l}.rotate({i}); {l}.rotate()
{l}.extend(range({n})); {l}.extendleft(range({n}))
"""
DICT_EDITS = """
{l}[{k}] = {v}; del {l}[{k}]; {l}.pop({k}); {l}.pop({k}, None); {l}.popitem(); {l}.clear()
{l}.setdefault({k}, {v}); {l}.update({{{k}: {n}}}); {l}.update([({k}, {n})], z={n}); {l}[{k}]
{l} |= {{{k}: {n}}}; {l}[{k}] += {n}; {l}[{k}].append({n}); {l}.update(zip("ab", [{n}, {n}]))
{l}.move_to_end({k}); {l}.move_to_end({k}, last=False); {l}.popitem(last=False)
{l}.subtract("ab"); {l}.update("abc"); {l} += Counter("bc")
"""
OTHER_EDITS = """
s.add({k}); s.discard({k}); s.remove({k}); s.pop(); s.clear(); s.update([{k}], {{{n}}})
s |= {{{k}}}; s -= {{{k}}}; s &= {{1, {k}}}; s ^= {{{k}, 2}}; s.difference_update([{k}])
s.intersection_update([1, {n}]); s.symmetric_difference_update([{k}, {n}])
heapq.heappush(heap, {n}); heapq.heappush(heap, {n}); heapq.heappop(heap); push_heap({n})
heapq.heapreplace(heap, {n}); heapq.heappushpop(heap, {n}); heapq.heapify(xs); heapq.heappop(xs)
bisect.insort(ranked, {n}); bisect.insort_left(ranked, {n}, key=abs); buffer.append({n})
buffer[0] = {n}; buffer += b"z"; buffer.pop(); push({v}); box.push({v}); stack.push({v})
box.n += {n}; box.n = {v}; box.twice = {v}; del box.n; box.items = {v}; box.other = {v}
setattr(box, "n", {v}); delattr(box, "items"); vars(box)["n"] = {v}; box.__dict__.update(n={v})
object.__setattr__(box, "n", {v}); slots.a = {v}; del slots.a; slots.b = slots
x = {v}; y = {v}; del y; x, y = {v}, x; xs, ys = ys, xs; alias = {v}; x, *y = xs; (y := {v})
[y := z for z in xs]; sum((x := z) for z in (1, {n})); total += {n}; log = {v}; bump({v})
globals()["total"] = {v}; y = ys[0] = {v}; (lambda: seen.append({n}))()
"""

numbers = st.integers(0, 4).map(str)
values = numbers | st.sampled_from(
    ["True", "1.0", "-0.0", "None", "'text'", "b'b'", "2**70", "[]", "[1, [2]]", "{'k': []}"]
    + ["(1, [])", "xs", "ys", "d", "box", "s", "q", "Box()", "x", "float('inf')"]
)
keys = st.sampled_from(["'a'", "'b'", "'c'", "1", "2", "True", "1.0", "(1, 'a')", "None"])


def edits(templates, containers=("",)):
    return st.builds(
        str.format_map,
        st.sampled_from(templates.strip().replace("\n", "; ").split("; ")),
        st.fixed_dictionaries(
            {"l": st.sampled_from(containers), "v": values, "n": numbers, "k": keys}
            | {"i": st.integers(-4, 4)}
        ),
    )


statements = st.one_of(
    edits(SEQUENCE_EDITS + LIST_EDITS.lstrip(), LISTS),
    edits(SEQUENCE_EDITS + DEQUE_EDITS.lstrip(), ["q", "ring"]),
    edits(DICT_EDITS, ["d", "od", "dd", "counts", "pair[1]"]),
    edits(OTHER_EDITS),
    edits(OTHER_EDITS),
)


def picture(variables):
    """A deep copy that tells 1 from True, keeps a dict's order, and shows what is an alias."""
    seen = {}

    def copy(value):
        if isinstance(value, tuple):
            return ("tuple", *map(copy, value))
        if isinstance(value, slice):
            return copy(repr(value))
        if value is None or isinstance(value, int | float | str | bytes):
            return repr(value)
        if id(value) in seen:
            return ("alias", seen[id(value)])
        seen[id(value)] = len(seen)
        if isinstance(value, list | deque | bytearray):
            return ("list", *map(copy, value))
        if isinstance(value, set):
            return ("set", *sorted(map(repr, value)))
        if isinstance(value, dict):
            return ("dict", *((copy(key), copy(item)) for key, item in value.items()))
        if isinstance(value, Instance):
            attributes = value.attributes
        else:
            names = getattr(value, "__slots__", None) or vars(value)
            attributes = {name: getattr(value, name) for name in names if hasattr(value, name)}
        return ("object", *((name, copy(attributes[name])) for name in sorted(attributes)))

    return {name: copy(variables[name]) for name in WATCHED if name in variables}


def oracle(source, lines):
    pictures = []

    def on_event(frame, event, _):
        if event == "line" and frame.f_code.co_name == "main" and frame.f_lineno in lines:
            pictures.append((frame.f_lineno, picture({**frame.f_globals, **frame.f_locals})))
        return on_event

    code, outer = compile(source, "<oracle>", "exec"), sys.gettrace()
    sys.settrace(on_event)
    try:
        exec(code, {"__name__": "oracle"})
    finally:
        sys.settrace(outer)
    return pictures


def recorded(trace, lines):
    for step, event in enumerate(trace.events):
        if isinstance(event, Line) and event.line in lines:
            yield event.line, picture(trace.state_at(step).variables)


def check(folder, body):
    guarded = "".join(f"try:\n    {line}\nexcept Exception:\n    pass\n" for line in body)
    source = PROGRAM.format(body=textwrap.indent(guarded, "    "))
    lines = {
        number
        for number, line in enumerate(source.splitlines(), 1)
        if line.strip() in ("try:", "pass", "return")
    }
    path = folder / "mutations.py"
    path.write_text(source)
    trace = tracer.record(path)
    assert trace.findings == []
    expected = oracle(source, lines)
    assert len(expected) > len(body)
    for (line, actual), (expected_line, state) in zip(
        recorded(trace, lines), expected, strict=True
    ):
        assert (line, actual) == (expected_line, state), source.splitlines()[line - 4 : line]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("oracle")


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.lists(statements, min_size=15, max_size=30))
def test_state_at_every_line_is_what_python_had(folder, body):
    check(folder, body)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(0, 5), min_size=20, max_size=40),
    st.lists(st.sampled_from(["pop(heap", "replace(heap, 3", "pushpop(heap, 4"]), min_size=15),
)
def test_heaps_with_many_equal_items(folder, items, operations):
    pushes = [f"heapq.heappush(heap, {item})" for item in items]
    check(folder, pushes + [f"heapq.heap{operation})" for operation in operations])


@pytest.mark.parametrize(
    "body",
    [
        ["od[True] = 1", "od['z'] = 1", "od.move_to_end(1)"],
        ["s.add(1.0)", "s &= {True}", "s.symmetric_difference_update([3.0, 3])"],
        ["xs += (1 // z for z in (1, 0))", "counts['z'] = None", "counts += Counter('bc')"],
        ["pair[1] |= {'z': 0}", "y = ys[9] = [1]"],
        ["q.append(box)", "box.n = q"],
    ],
    ids=["equal key", "equal member", "in place, halfway", "store fails", "cycle in a deque"],
)
def test_rare_cases(folder, body):
    check(folder, body)
