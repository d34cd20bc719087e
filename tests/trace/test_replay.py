from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.trace.events import New
from tracer.trace.replay import Replay


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(-1, 3000), max_size=30))
def test_any_order_of_visits_gives_the_content_of_a_replay_from_the_start(visits):
    steps = range(0, 3000, 3)
    replay = Replay([], steps, list.extend)
    for step in visits:
        assert replay.at(step) == [earlier for earlier in steps if earlier <= step]


def test_a_large_container_that_never_changes_is_not_built_again_at_each_look(record):
    trace = record("table = dict.fromkeys(range(1000), 0)")
    [table] = (event.target for event in trace.events if type(event) is New)
    first = trace.index.content(table, len(trace) - 1)
    assert first == dict.fromkeys(range(1000), 0)
    assert trace.index.content(table, len(trace) - 2) is first
