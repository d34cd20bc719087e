from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.trace.replay import Replay


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(-1, 3000), max_size=30))
def test_any_order_of_visits_gives_the_content_of_a_replay_from_the_start(visits):
    steps = range(0, 3000, 3)
    replay = Replay([], steps, list.append)
    for step in visits:
        assert replay.at(step) == [earlier for earlier in steps if earlier <= step]
