"""However a program gets its loop, it is ours, or the run says that it is not."""

import pytest

import tracer

RACE = """\
import asyncio, selectors, threading, time, uvloop
stock = 1
async def order(after):
    global stock
    await asyncio.sleep(after)
    if stock > 0:
        await asyncio.sleep(0.03)
        stock -= 1
async def main():
    began = time.monotonic()
    await asyncio.gather(order(0), order(0.1))
    print(stock, time.monotonic() - began > 0.09)
    assert stock == 0
"""
ON = "with asyncio.Runner(loop_factory={}) as runner: runner.run(main())"


@pytest.mark.parametrize(
    "start",
    [
        "uvloop.run(main())",
        "asyncio.set_event_loop_policy(uvloop.EventLoopPolicy()); asyncio.run(main())",
        ON.format("uvloop.new_event_loop"),
        ON.format("asyncio.SelectorEventLoop"),
        ON.format("lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())"),
        ON.format("__import__('tracer').new_event_loop"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_loop_built_by_name_is_searched(script, start):
    failure = tracer.explore(script(RACE + start)).failure
    assert failure.header.schedule
    assert failure.output == "-1 True\n"


@pytest.mark.parametrize(
    ("start", "what"),
    [
        ("class Own(asyncio.SelectorEventLoop): pass\n" + ON.format("Own"), "of class Own"),
        ("class Own(uvloop.Loop): pass\n" + ON.format("Own"), "of class Own"),
        ("threading.Thread(target=asyncio.run, args=[main()]).start()", "on another thread"),
        ("threading.Thread(target=uvloop.run, args=[main()]).start()", "on another thread"),
    ],
)
def test_any_other_loop_runs_as_it_is_and_is_named(script, command, start, what):
    path = script(RACE + start)
    ran, searched = command("run", path), command("explore", path)
    assert (ran.stdout, ran.returncode) == ("0 True\n", 0)
    assert f"did not see the tasks of an event loop {what} at script.py:" in ran.stderr
    assert (searched.stdout, searched.returncode) == ("", 2)
    assert what in searched.stderr


@pytest.mark.parametrize(
    "body",
    [
        """
            loop, now, fired = asyncio.get_running_loop(), 0, []
            with mock.patch.object(loop, "time", lambda: now):
                loop.call_later(2, fired.append, "later"); loop.call_at(1, fired.append, "at")
                for now in (0, 1.5, 3):
                    for _ in range(3): await asyncio.sleep(0)
                    print(fired)
        """,
        """
            for kind in (asyncio.Task, asyncio.Future):
                print(isinstance(mock.Mock(spec=kind), kind), isinstance(mock.Mock(), kind))
        """,
        """
            with time_machine.travel(1e9):
                began = time.time(); await asyncio.sleep(0.2)
                print(time.gmtime().tm_year, time.time() - began >= 0.2)
        """,
    ],
)
def test_mocks_of_time_and_tasks_work_as_under_python(record, plain_output, body):
    source = f"""
        import asyncio, time, time_machine
        from unittest import mock
        async def main():{body}
        asyncio.run(main())
    """
    assert record(source).output == plain_output(source)


def test_a_selector_loop_without_signal_handlers_as_on_windows(python):
    source = """
import asyncio.selector_events, tracer
asyncio.SelectorEventLoop = asyncio.selector_events.BaseSelectorEventLoop
print(tracer.record("asyncio_pool").findings)
"""
    assert python("-c", source).stdout == "[]\n"
