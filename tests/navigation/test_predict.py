import re
from pathlib import Path

import pytest

import tracer
from tracer.navigation.predict.questions import Questions
from tracer.runner.program import example_names
from tracer.table import Table
from tracer.trace import events as ev

ORDINARY = Path(__file__).parents[1] / "programs" / "ordinary"
PUZZLE = """
    from tracer.js import *
    @async_function
    async def greet():
        print("hello")
        await tick(1)
        print("again")
    def late(): print("timer")
    def soon(): print("microtask")
    def sooner(): print("next tick")
    print("start")
    set_timeout(late, 0)
    queue_microtask(soon)
    next_tick(sooner)
    greet()
    print("end")
"""


def asked(trace):
    table, questions = Table(trace), Questions()
    return [question for row in table if (question := questions.after(table, row))]


def answers(trace, text):
    return [each.choices[each.answer] for each in asked(trace) if text in each.text]


@pytest.mark.parametrize(
    "program",
    [*example_names(), *(ORDINARY / f"{name}.py" for name in ("cancel_styles", "deadlines"))],
    ids=lambda program: Path(program).stem,
)
def test_every_answer_is_what_a_scan_of_the_steps_finds(program):
    trace = tracer.record(program)
    questions = asked(trace)
    assert questions
    assert len({(each.text, frozenset(each.choices)) for each in questions}) == len(questions)
    for question in questions:
        answer = question.choices[question.answer]
        assert len(set(question.choices)) == len(question.choices) > 1
        assert question.reason.endswith(".")
        if "printed" in question.text:
            printed = trace.output[len(trace.state_at(question.step).output) :]
            assert printed.startswith(answer)
        elif due := re.search(r"due at ([\d.]+)s", question.text):
            timers = trace.state_at(question.step).queues["timers"]
            jobs = {timer.job for timer in timers if timer.due == round(float(due[1]) * 1e9)}
            fired = {event.job for event in trace.events if type(event) is ev.Tick}
            assert answer.startswith("Yes") == (jobs <= fired)
        else:
            spots, ticks = trace.index.spots, trace.index.ticks
            later = range(min(at for at in ticks if at > question.step), len(trace))
            is_own = (at for at in later if spots[at].line or type(trace.events[at]) is ev.Output)
            task = spots[next(is_own)].task
            is_named = [
                name for name in trace.task_names.values() if answer.startswith(f"{name} (")
            ]
            assert is_named == ([] if task is None else [trace.task_names[task]])


def test_the_pool_s_first_question_gives_the_turns_that_decide_it():
    first = asked(tracer.record("pool_example"))[0]
    assert first.choices[first.answer] == "b (1 turn left to wait)"
    assert "a (10 turns left to wait)" in first.choices
    assert "b needs 1, and a 10" in first.reason
    assert first.hides_queues


def test_a_task_that_the_row_says_it_wakes_is_not_asked_for():
    table, questions = Table(tracer.record("asyncio_backpressure")), Questions()
    waking = [row for row in table if "wakes produce" in row.what]
    assert waking
    assert not any(questions.after(table, row) for row in waking)


def test_it_asks_whether_the_starved_timer_fires():
    last = asked(tracer.record("naive_queue"))[-1]
    assert "due at 15s. Does it fire?" in last.text
    assert last.choices[last.answer].startswith("No: the event loop never")
    assert "listen repeats" in last.reason


def test_a_timer_may_be_cancelled_late_or_on_time(record):
    trace = record("""
        import asyncio, time
        async def main():
            loop = asyncio.get_running_loop()
            loop.call_later(1, print, "on time")
            doomed = loop.call_later(9, print, "never")
            loop.call_later(3, print, "late")
            await asyncio.sleep(2)
            doomed.cancel()
            print("cancelled")
            await asyncio.sleep(0.5)
            time.sleep(2)
            print("blocked")
            await asyncio.sleep(1)
        asyncio.run(main())
    """)
    assert {"No: it is cancelled first", "Yes, but later"} <= set(answers(trace, "Does it fire"))


def test_a_sleep_on_a_promise_is_not_asked_about_as_a_timer(record):
    trace = record("""
        import time
        from tracer.js import *
        @async_function
        async def nap():
            await Promise(lambda resolve, reject: set_timeout(resolve, 10))
            print("awake")
        def block():
            time.sleep(1)
            print("done")
        nap()
        set_timeout(block, 5)
    """)
    assert any("sleeps 0.01s" in row.what for row in Table(trace))
    assert not answers(trace, "Does it fire")


def test_a_deadline_on_a_promise_is_asked_about_as_a_timer(record):
    trace = record("""
        from tracer.js import *
        timers = []
        @async_function
        async def work(ms):
            await Promise(lambda resolve, reject: set_timeout(resolve, ms))
        @async_function
        async def attempt():
            deadline = Promise(lambda resolve, reject: timers.append(set_timeout(resolve, 100)))
            await Promise.race([work(20), deadline])
            clear_timeout(timers[0])
        attempt()
    """)
    assert answers(trace, "due at 0.1s. Does it fire") == ["No: it is cancelled first"]


def test_a_puzzle_is_asked_in_node_s_order_with_lines_that_it_prints(record):
    trace = record(PUZZLE)
    order = [answer.split()[0] for answer in answers(trace, "first to run")]
    assert order[:2] == ["sooner", "soon"]
    assert "hello" in answers(trace, "printed")
    for question in asked(trace):
        if "printed" in question.text:
            assert set(question.choices) <= set(trace.output.splitlines())


def test_a_thousand_alike_tasks_bring_only_a_few_questions(record):
    trace = record("""
        import asyncio
        async def job(name, delay):
            await asyncio.sleep(delay)
            print(name)
        async def main():
            await asyncio.gather(*(job(f"job{n}", n * 7 % 1000 + 1) for n in range(1000)))
        asyncio.run(main())
    """)
    assert 2 <= len(asked(trace)) <= 9


def test_nothing_is_asked_that_the_outside_or_a_tie_decides(record):
    trace = record("""
        import asyncio
        async def sleeper():
            await asyncio.sleep(1)
            print("woke")
        async def threaded():
            await asyncio.to_thread(sum, [])
            print("back")
        async def main():
            await asyncio.gather(sleeper(), sleeper(), threaded())
        asyncio.run(main())
    """)
    assert all("created in row" in answer for answer in answers(trace, "first to run"))
