"""The default table tells the event that decided a run."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

import tracer
from tracer.navigation.causes import cause_of
from tracer.table import Table
from tracer.trace import events as ev
from tracer.trace.behaviour import first_difference
from tracer.trace.masking import masked
from tracer.trace.model import Trace

ROWS = Path(__file__).parents[1] / "programs" / "rows"


def story(trace, *options):
    return [f"{row.who}: {row.what}" for row in Table(trace, *options)]


def sample(name):
    return tracer.record(ROWS / f"{name}.py")


def cells(trace, name, watch=()):
    table = Table(trace, watch=watch)
    column = next(column for column in table.columns if column.name == name)
    return [table.cell(row, column, 80).text for row in table]


def test_adoption_costs_two_turns_that_the_queue_shows():
    trace = sample("adoption")
    assert sum("spends a turn on adopting a promise" in row for row in story(trace)) == 2
    assert cells(trace, "microtasks")[1:7] == [
        "[first, print(1)]",
        "[print(1), adopt]",
        "[adopt, print(2)]",
        "[print(2), adopt]",
        "[adopt, print(3)]",
        "[print(3), print(r)]",
    ]


def test_awaiting_what_has_settled_still_queues():
    trace = sample("await_finished")
    awaits = "async1: awaits async2, which has already settled; queues itself in microtasks"
    assert cells(trace, "microtasks")[story(trace).index(awaits)] == "[async1]"


def test_each_callback_is_queued_in_a_row_and_named_by_its_text_and_line():
    assert story(sample("five_queues")) == [
        "script: starts; sets a timer for print('timeout'), due at 0.001s",
        "script: queues print('immediate') in immediates",
        "script: queues print('nextTick') in next-tick",
        "script: queues print('promise') in microtasks",
        "script: queues print('microtask') in microtasks; prints",
        "line 4: print('nextTick'): prints",
        "line 5: print('promise'): prints",
        "line 6: print('microtask'): prints",
        "line 3: print('immediate'): prints (Node may run print('timeout') first)",
        "line 2: print('timeout'): prints",
    ]


def test_inside_a_timer_the_immediate_is_sure_to_come_first(record):
    trace = record("""
        from tracer.js import *
        set_timeout(lambda: (set_timeout(print, 0), set_immediate(print)), 5)
    """)
    assert not any("Node may" in row for row in story(trace))


def test_lambdas_on_one_line_and_jobs_that_read_alike_are_told_apart(record):
    trace = record("""
        from tracer.js import *
        é = Promise.resolve("ü").then(lambda: print("a")).then(lambda: print("b"))
        for _ in "12":
            é.then(print)
    """)
    assert [row.who for row in Table(trace)][-4:] == [
        'line 2: print("a")',
        'line 2: print("b")',
        "line 4: print#1",
        "line 4: print#2",
    ]
    assert "[print#1, print#2]" in cells(trace, "microtasks")


def test_a_trace_without_sites_behaves_alike_and_still_names_its_callbacks():
    trace = sample("five_queues")
    events = [replace(e, site=()) if type(e) is ev.Enqueue else e for e in trace.events]
    older = Trace(trace.header, events)
    assert first_difference(older, trace) is None
    assert story(older) == story(trace)


def test_a_callback_s_text_keeps_no_secret(record):
    trace = record("""
        from tracer.js import *
        queue_microtask(lambda: dict(password="c0rrect-h0rse-battery"))
    """)
    assert "h0rse" in "".join(story(trace)) and "h0rse" not in "".join(story(masked(trace)))


def test_each_cancelled_timer_is_told():
    rows = [row for row in story(sample("debounce")) if "cancels" in row]
    assert rows == [
        "debounced: cancels the timer due at 0.301s; sets a timer for fn(*args), due at 0.4s",
        "debounced: cancels the timer due at 0.4s; sets a timer for fn(*args), due at 0.5s",
    ]


def test_asyncio_callbacks(record):
    trace = record("""
        import asyncio
        async def main():
            loop = asyncio.get_running_loop()
            answer = loop.create_future()
            loop.call_later(5, lambda: print("never")).cancel()
            loop.call_soon(lambda: answer.set_result(7))
            await answer
        asyncio.run(main())
    """)
    rows = "\n".join(story(trace))
    assert 'sets a timer for print("never"), due at 5s; cancels the timer due at 5s' in rows
    assert "queues answer.set_result(7) in ready; waits for answer" in rows
    assert "line 6: answer.set_result(7): resolves" in rows and "with 7; wakes main" in rows


def test_a_cancellation_arrives_and_the_exit_runs():
    assert "worker: receives CancelledError; runs __aexit__; sleeps 0.1s" in story(
        sample("cancelled_in_with")
    )


@pytest.mark.parametrize("handling", ["raise", "return"])
def test_a_cancellation_arrives_only_where_python_raises_it(record, handling):
    trace = record(f"""
        import asyncio
        async def child():
            try:
                await asyncio.sleep(5)
            except asyncio.CancelledError:
                {handling}
        async def parent():
            await asyncio.create_task(child())
            print("went on")
        async def main():
            task = asyncio.create_task(parent())
            await asyncio.sleep(1)
            task.cancel()
            await asyncio.wait([task])
        asyncio.run(main())
    """)
    receivers = [row.who for row in Table(trace) if "receives CancelledError" in row.what]
    assert receivers == (["child"] if trace.output else ["child", "parent"])


@pytest.mark.parametrize("options", [(), ("story", ["e"]), ("tick",), ("line",)])
def test_a_handler_catches_and_deletes_nothing(options):
    rows = story(sample("retry"), *options)
    assert sum("catches Exception('503')" in row for row in rows) == 3
    assert not any("deletes" in row for row in rows)


def test_a_catch_in_a_repeated_wait_is_news_and_a_real_del_is_told(record):
    trace = record("""
        import asyncio
        async def main():
            kept = 1
            for _ in range(3):
                try: int("x")
                except (KeyError, ValueError): pass
                await asyncio.sleep(1)
            del kept
        asyncio.run(main())
    """)
    rows = "\n".join(story(trace, "story", ["kept"]))
    assert rows.count("catches KeyError or ValueError") == 3 and "deletes kept" in rows


def test_a_promise_settles_and_shows_its_state():
    rows = story(sample("retry"))
    assert any("rejects a promise with Exception('AbortError'); wakes retry" in row for row in rows)
    states = list(dict.fromkeys(cells(sample("race_pool"), "executing")))
    assert states[2:4] == ["{<a pending>, <b pending>}", "{<a pending>, <b fulfilled>}"]


def test_a_race_names_its_winner_and_a_wait_what_is_left():
    rows = story(sample("race_pool"))
    winners = [row.split()[1] for row in rows if "wins the race" in row]
    assert winners == ["b", "c", "d"]
    assert "async_pool: waits for a" in rows


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ("race([later(9), later(5)])", "promise 2 of 2 wins the race, with 5"),
        ("race([later(5), failed])", "failed wins the race, by failing"),
        ("any([failed, later(5)])", "promise 2 of 2 wins the race, with 5"),
        ("all([later(5), failed])", "stops, as failed has failed"),
    ],
)
def test_what_ends_a_combination(record, call, told):
    trace = record(f"""
        from tracer.js import *
        def later(ms):
            return Promise(lambda resolve: set_timeout(resolve, ms, ms))
        @async_function
        async def main():
            failed = Promise.reject(KeyError())
            await Promise.{call}
        main().catch(print)
    """)
    assert f"Promise.{call.partition('(')[0]}: {told}; wakes main" in story(trace)


def test_the_first_task_to_finish_in_asyncio(record):
    trace = record("""
        import asyncio
        async def job(name, seconds):
            await asyncio.sleep(seconds)
        async def main():
            tasks = [asyncio.create_task(job(*each)) for each in [("slow", 2), ("quick", 1)]]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait(tasks)
        asyncio.run(main())
    """)
    assert [row for row in story(trace) if "wins" in row] == [
        "wait: quick wins the race; wakes main"
    ]


def test_a_timeout_is_told_where_it_is_set_and_where_it_strikes():
    rows = "\n".join(story(tracer.record("asyncio_timeout")))
    assert "sets a timeout due at 3s" in rows and "cancels main on a timeout" in rows


def test_a_priority_queue_names_the_item_that_it_gives(record):
    trace = record("""
        import asyncio
        async def main():
            queue = asyncio.PriorityQueue()
            for number in (5, 3, 9, 1):
                queue.put_nowait(number)
            print(await queue.get(), await queue.get())
        asyncio.run(main())
    """)
    rows = "\n".join(story(trace, "story", ["queue"]))
    assert re.findall(r"takes (.) from queue", rows) == trace.output.split()
    assert re.findall(r"adds (.) to queue", rows) == list("5391")


def test_a_semaphore_s_hand_overs():
    rows = "\n".join(story(sample("semaphore")))
    assert rows.count("acquires self.sem") == rows.count("releases self.sem") == 4
    assert "fetch#2: releases self.sem to fetch#3" in rows


def test_an_exception_s_message_is_whole_in_words_and_keeps_its_end_in_a_cell(record):
    message = "could not connect to the database at db.internal:5432 after 3 tries: refused"
    trace = record(f"""
        import asyncio
        async def main():
            error = None
            error = ConnectionError({message!r})
            raise error
        asyncio.run(main())
    """)
    assert any(message in row for row in story(trace))
    table = Table(trace, watch=["error"])
    assert "ConnectionError('…tries: refused')" in [table.cells(row, 34)[0].text for row in table]


def test_queues_are_columns_by_default_only_without_changing_variables(record):
    def names(table):
        return [column.name for column in table.columns]

    assert names(Table(sample("five_queues"))) == [
        "next-tick",
        "microtasks",
        "timers",
        "immediates",
    ]
    pool = tracer.record("pool_example")
    assert "microtasks" not in names(Table(pool))
    assert "[tick of a, worker#2]" in cells(pool, "microtasks", ["microtasks"])
    assert set(cells(pool, "timers", ["timers"])) == {"[]"}
    shadowed = record("from tracer.js import *\ntimers = 5\nset_timeout(print, 5)")
    assert cells(shadowed, "timers", ["timers"])[-1] == "5"
    assert "[0.005s: print]" in cells(shadowed, "loop.timers", ["loop.timers"])


def test_a_shield_says_what_it_leaves_running():
    told = "main: cancels worker; leaves the shielded save running; waits for worker"
    assert told in story(sample("cancelled_in_with"))


def test_a_lock_is_kept_for_the_waiter_that_it_woke_but_not_for_a_cancelled_one(record):
    trace = record("""
        import asyncio
        lock = asyncio.Lock()
        async def use(name):
            async with lock:
                await asyncio.sleep(1)
        async def main():
            async with lock:
                a, b, c = (asyncio.create_task(use(name)) for name in "abc")
                await asyncio.sleep(1)
                a.cancel()
                print()
            await c
        asyncio.run(main())
    """)
    seen = list(dict.fromkeys(cells(trace, "lock")))
    assert not any("kept for a" in cell for cell in seen)
    assert seen[-3:] == ["held by b, 1 waiting", "kept for c", "held by c"]


def test_one_task_that_only_computes_has_no_queue_column(record):
    trace = record("import asyncio\nasync def main():\n    print(1)\nasyncio.run(main())")
    assert not Table(trace).columns


def test_callbacks_that_print_differ_in_a_narrow_queue():
    table = Table(sample("five_queues"))
    assert table.cell(table[4], table.columns[1], 13).jobs == ("'promise'", "'microtask'")


def test_only_tasks_of_one_kind_are_numbered(record):
    trace = record("""
        import asyncio
        library = {"asyncio": asyncio}
        exec("async def main(): await asyncio.sleep(1)", library)
        async def fetch(name): pass
        async def parse(name): pass
        async def main():
            never = asyncio.create_task(parse("b"))
            never.cancel()
            await asyncio.gather(library["main"](), fetch("a"), parse("a"), fetch("c"), fetch("c"))
        asyncio.run(main())
    """)
    names = ["main", "parse", "main (library)", "fetch(a)", "parse(a)", "c#1", "c#2"]
    assert list(trace.task_names.values())[1:] == names
    assert "parse: is cancelled before it starts" in story(trace)


@pytest.mark.parametrize("timeout", [1, 3])
def test_a_wait_says_when_its_timeout_ends_it(record, timeout):
    trace = record(f"""
        import asyncio
        async def main():
            done, _ = await asyncio.wait([asyncio.create_task(asyncio.sleep(2))], timeout={timeout})
            print(len(done))
        asyncio.run(main())
    """)
    assert any("its timeout is over" in row for row in story(trace)) == (trace.output == "0\n")


def test_why_names_the_lock_that_woke_a_task():
    trace = sample("semaphore")
    row = next(row for row in Table(trace) if row.what.startswith("acquires"))
    assert cause_of(trace, row.step).reason.endswith(", which releases self.sem.")
