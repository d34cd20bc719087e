"""Garbage is collected during a run, and no new object is taken for a collected one."""

import gc

import pytest

from tracer.trace.events import Set


@pytest.mark.parametrize(
    "pair",
    [
        "a = [n]; b = [-n]; a.append(b); b.append(a)",
        "a = {'n': n}; b = {'n': -n}; pause(); a['next'] = b; b['last'] = a",
        "a = [n]; b = [-n]; a.append(b); b.append((a, Mortal(a)))",
    ],
)
def test_a_new_cycle_at_the_addresses_of_a_collected_one_is_new(record, pair):
    trace = record(f"""
        class Mortal:
            def __init__(self, cycle):
                self.cycle = cycle

            def __del__(self):
                pass

        def pause():
            pass

        for n in range(8000):
            {pair}
    """)
    objects = {e.value for e in trace.events if isinstance(e, Set) and e.key in ("a", "b")}
    assert (trace.findings, len(objects)) == ([], 16000)


def test_what_a_finalizer_saw_leaves_no_shadow_behind(record):
    trace = record("""
        import gc

        class Mortal:
            def __del__(self):
                pass

        for n in range(200):
            parent = Mortal()
            parent.children = [{"parent": parent}]
            parent.children.append(parent.children)
            del parent
            gc.collect()
            rows = [[n], [n], [n], [n], [n]]
    """)
    assert trace.findings == []
    assert [rows for _, rows in trace.history("rows")] == [[[n]] * 5 for n in range(200)]


def test_garbage_is_collected_as_the_run_goes_and_the_collector_is_put_back(record):
    before = gc.get_threshold(), gc.callbacks[:]
    trace = record("""
        import weakref

        class Node:
            pass

        alive, most = weakref.WeakSet(), 0
        for n in range(20000):
            node = Node()
            node.itself = node
            alive.add(node)
            most = max(most, len(alive))
        print(most)
    """)
    assert int(trace.output) < 2000
    assert (gc.get_threshold(), gc.callbacks) == before


@pytest.mark.parametrize("collect", ["gc.collect()", "gc.collect(0)", "gc.collect(1)"])
@pytest.mark.parametrize("seed", range(2))
def test_a_churning_graph_has_as_many_objects_as_the_program_made(record, seed, collect):
    trace = record(f"""
        import gc, random

        class Plain:
            pass

        class Slotted:
            __slots__ = ("one", "other")

        class Mortal:
            def __del__(self):
                pass

        def link(node, target):
            if type(node) is list:
                node.append(target)
            elif type(node) is dict:
                node[len(node)] = target
            else:
                setattr(node, random.choice(["one", "other"]), target)

        random.seed({seed})
        for n in range(1500):
            nodes = []
            for _ in range(4):
                made = random.choice([list, dict, list, dict, Plain, Slotted, Mortal])()
                nodes.append(made)
            for _ in range(5):
                link(random.choice(nodes), random.choice(nodes))
            if random.random() < 0.01:
                {collect}
    """)
    objects = {e.value for e in trace.events if isinstance(e, Set) and e.key == "made"}
    assert (trace.findings, len(objects)) == ([], 6000)
