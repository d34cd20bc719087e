"""A variable's history, against a search of its whole value after every step."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.trace import events as ev
from tracer.trace.header import MODULE, Function, Header, Source
from tracer.trace.history import changes_of, references
from tracer.trace.model import Trace
from tracer.trace.values import Group, Ref

HEADER = Header("x.py", (Source("x.py", ""),), (Function(MODULE, 0, 1),))
LISTS, DICTS = (1, 2), (3, 4)
refs = st.sampled_from(LISTS + DICTS).map(Ref)
values = st.none() | refs | st.tuples(refs, refs).map(lambda pair: Group("tuple", pair))
small = st.integers(0, 2)


def changes(target):
    edits = st.builds(ev.Set, st.just(target), small, values) | st.just(ev.Clear(target))
    if target in LISTS:
        edits |= st.builds(ev.Splice, st.just(target), small, small, st.lists(values, max_size=2))
    else:
        edits |= st.builds(ev.Set, st.just(target), refs, values)
        edits |= st.builds(ev.Delete, st.just(target), small | refs)
    return edits | st.builds(ev.Batch, st.just(target), st.lists(edits, max_size=3))


def reachable(trace, step):
    found = [LISTS[0]]
    for target in found:
        content = trace.index.content(target, step)
        inside = content if target in LISTS else [*content, *content.values()]
        found += set(references(inside)) - set(found)
    return found


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(st.one_of(*map(changes, LISTS + DICTS)), min_size=10, max_size=25))
def test_a_change_counts_just_while_its_object_is_inside_the_value(later):
    first = [
        ev.Call(0, 0, (), None),
        ev.New(4, "dict", "dict", ()),
        ev.New(3, "dict", "dict", (0, Ref(4))),
        ev.New(2, "list", "list", (Ref(3),)),
        ev.New(1, "list", "list", (Ref(2), Ref(2))),
        ev.Set(0, "x", Ref(1)),
    ]
    trace = Trace(HEADER, first + later)
    steps = enumerate(later, len(first))
    inside = [step for step, change in steps if change.target in reachable(trace, step)]
    assert [step for step, _ in changes_of(trace.index, 0, "x")] == [len(first) - 1, *inside]
