"""Changes that untraced code makes are recorded too."""

import sys

import pytest

from tracer.trace.events import Batch


def values(trace, name):
    return [value for _, value in trace.history(name)]


def line_of_last_change(trace, name):
    return trace.state_at(trace.history(name)[-1][0]).spot.line


def test_a_change_inside_a_library_call_is_at_that_line(record):
    trace = record("""
        import functools, operator
        config = {"hosts": [1]}
        functools.reduce(operator.iadd, [config["hosts"], [2]])
        done = True
    """)
    assert values(trace, "config") == [{"hosts": [1]}, {"hosts": [1, 2]}]
    assert line_of_last_change(trace, "config") == 3


def test_a_change_through_a_kept_reference_shows_at_the_next_touch(record):
    trace = record("""
        import operator, functools
        scores = [0, 0]
        later = map(functools.partial(operator.setitem, scores), [1], [7])
        for _ in later:
            pass
        if scores[1]:
            done = True
    """)
    assert values(trace, "scores") == [[0, 0], [0, 7]]
    assert line_of_last_change(trace, "scores") == 6


def test_a_change_before_a_library_raises(record):
    trace = record("""
        import contextlib, functools, operator
        items = []
        with contextlib.suppress(TypeError):
            functools.reduce(operator.iadd, [items, [1], None])
    """)
    assert values(trace, "items") == [[], [1]]


def test_a_threads_changes(record):
    trace = record("""
        import threading
        count, found = 0, []

        def work():
            global count
            for n in range(3):
                count += 1
                found.append(n)

        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    """)
    assert values(trace, "count")[-1] == 3
    assert values(trace, "found")[-1] == [0, 1, 2]


def test_a_library_sees_the_users_frame_as_its_caller(record, plain_output):
    source = """
        import collections, inspect, logging, sys, traceback
        logging.basicConfig(stream=sys.stdout, format="%(funcName)s %(lineno)d")

        def work(items):
            (logging.getLogger()
                .warning("%s", items))
            print(inspect.stack()[0].function, sorted(locals()))
            print(collections.namedtuple("Pair", ["a"]).__module__)
            for attempt in (lambda: items.pop(5), lambda: items.index(5)):
                try:
                    attempt()
                except Exception as error:
                    print([frame.name for frame in traceback.extract_tb(error.__traceback__)])
            try:
                items[5] = 1
            except IndexError as error:
                print([frame.lineno for frame in traceback.extract_tb(error.__traceback__)])

        work([1])
    """
    assert record(source).output == plain_output(source)


def test_a_bound_method_that_a_builtin_calls(record):
    trace = record("""
        stack, copies = [None, 1, 2], []
        list(map(copies.append, iter(stack.pop, None)))
        print(stack)
    """)
    assert values(trace, "copies") == [[], [2], [2, 1]]
    assert values(trace, "stack") == [[None, 1, 2], []]


def test_what_a_decorator_does_to_an_argument(record):
    trace = record("""
        import functools, heapq
        @functools.singledispatch
        def add(items, item):
            items.append(item)
        add.register(list, heapq.heappush)
        numbers = [2]
        add(numbers, 1)
        print(numbers)
    """)
    assert values(trace, "numbers") == [[2], [1, 2]]


def test_threads_may_change_a_container_while_it_is_being_recorded(record):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        trace = record("""
            import collections, heapq, threading
            ring, line, heap, seen = collections.deque(maxlen=3), collections.deque(), [], set()

            def work(name, rounds):
                for i in range(rounds):
                    ring.append(i); ring.extendleft([i, i]); ring.rotate()
                    line.append(i); line.popleft()
                    heapq.heappush(heap, i); heapq.heappop(heap)
                    seen.add((name, i)); seen.remove((name, i))

            threads = [threading.Thread(target=work, args=(name, 15_000)) for name in "ab"]
            for thread in threads:
                thread.start()
            while any(thread.is_alive() for thread in threads):
                work("main", 10)
            print(list(ring), len(line), heap, seen)
        """)
    finally:
        sys.setswitchinterval(interval)
    assert trace.findings == []
    last = trace.state_at(-1).variables
    assert trace.output == f"{list(last['ring'])} 0 {last['heap']} {last['seen']}\n"


@pytest.mark.parametrize(
    "drop",
    [
        "handler = logging.Handler(); handler.filters = [0]; handler.__init__()",
        "box = [[0]]; later = map(functools.partial(operator.setitem, box), [0], [1]); next(later)",
    ],
    ids=["method", "kept reference"],
)
@pytest.mark.parametrize("new", ["[n + 1]", "(n, n)", "{n: n}"])
def test_a_new_object_is_not_taken_for_one_that_a_library_dropped(record, drop, new):
    trace = record(f"""
        import functools, logging, operator
        def main():
            n = 1
            {drop}
            a, b, c = {new}, {new}, {new}
            d = {new}
        main()
    """)
    assert trace.findings == []
    assert [values(trace, name) for name in "abcd"] == [[eval(new, {"n": 1})]] * 4


def test_what_a_library_changed_shows_before_the_call_that_holds_it_ends(record):
    trace = record("""
        import contextlib, functools

        class Report:
            def __init__(self):
                self.closed = []

            @functools.cached_property
            def total(self):
                return 3

        def main():
            closed, report = [], Report()
            with contextlib.ExitStack() as stack:
                stack.callback(closed.append, "db")
                stack.callback(report.closed.append, "cache")
            report.total

        main()
    """)
    assert values(trace, "closed")[-1] == ["db"]
    assert values(trace, "report")[-1].attributes == {"closed": ["cache"], "total": 3}


def test_an_item_that_is_set_as_an_attribute(record):
    trace = record("""
        class Config(dict):
            __setattr__, __delattr__ = dict.__setitem__, dict.__delitem__
        config = Config(retries=1)
        config.retries = 5
        del config.retries
    """)
    assert values(trace, "config") == [{"retries": 1}, {"retries": 5}, {}]


def test_the_one_function_of_struct_that_changes_its_argument(record):
    trace = record("""
        import struct
        packet = bytearray(2)
        struct.pack_into("!H", packet, 0, 258)
    """)
    assert [list(each) for each in values(trace, "packet")] == [[0, 0], [1, 2]]


def test_a_sets_members_go_in_an_order_that_no_hash_decides(record):
    trace = record("""
        members = {8, 1, 16, 2**70 + 5}
        members.intersection_update([])
    """)
    [change] = (event for event in trace.events if type(event) is Batch)
    assert [edit.key for edit in change.edits][:3] == [1, 8, 16]
