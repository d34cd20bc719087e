"""A search delays the replies of threads, sockets and processes, as the outside world could."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tracer
from tracer.exploration import search as searching
from tracer.exploration.plugin import following
from tracer.exploration.story import story
from tracer.runner.session import Session

RACES = Path(__file__).parent.parent / "programs" / "io_races"


def explore(path, *args, runs=100, **options):
    return tracer.explore(path, *args, runs=runs, allow_effects=True, **options)


@pytest.mark.parametrize("name", [path.stem for path in sorted(RACES.glob("*.py"))])
def test_a_race_is_found_and_its_locked_twin_passes(name, request):
    argv = [request.getfixturevalue("redis_port")] if "redis" in name else []
    path = RACES / f"{name}.py"
    result = explore(path, argv=argv, slack=2)
    assert result.failure.findings[0].message == "AssertionError"
    assert result.replays[0] >= result.replays[1] / 2
    assert f"in {result.replays[0]} of {result.replays[1]} more runs" in str(result)

    # The twin gets the runs that it took to find the race.
    locked = explore(path, {"locked": True}, argv=argv, runs=2 * result.runs, slack=2)
    assert (locked.failure, locked.exhausted) == (None, False)
    assert "not every timing" in locked.summary and "replies" in locked.notes[0]


def test_the_story_tells_the_queries_and_their_values():
    told = [line.split("  ")[-1] for line in story(explore(RACES / "aiosqlite_counter.py").failure)]
    assert told.count("sets n to 0") == 2
    assert sum(line.startswith("gets a reply") for line in told) == 1
    assert not any("future" in line for line in told)


def test_a_token_delays_the_reply_that_it_names():
    path = RACES / "thread_counter.py"
    assert Session(path).run(following("t2.L13.reply-500ms")).findings
    assert not Session(path).run(following("t3.L13.reply-50ms")).findings
    with pytest.raises(tracer.TracerError, match="to wait for a reply at line 11, but .* line 13"):
        Session(path).run(following("t3.L11.reply-50ms"))


ORDERED = {
    "one connection": """
        async def serve(reader, writer):
            for n in range(3):
                writer.write(b"%d" % n)
                await asyncio.sleep(0.002)
            writer.close()
        async def main():
            async with await asyncio.start_server(serve, "127.0.0.1") as server:
                reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
                assert await reader.read() == b"012"
                writer.close()
    """,
    "one worker": """
        async def main():
            seen, loop = [], asyncio.get_running_loop()
            async def job(n):
                seen.append(await loop.run_in_executor(pool, int, n))
            with ThreadPoolExecutor(1) as pool:
                await asyncio.gather(*map(job, range(3)))
            assert seen == [0, 1, 2]
    """,
    "one thread": """
        async def main():
            seen, loop = [], asyncio.get_running_loop()
            started = loop.create_future()
            def work():
                loop.call_soon_threadsafe(started.set_result, None)
                loop.call_soon_threadsafe(lambda: seen.append(started.done()))
            await asyncio.to_thread(work)
            assert seen == [True]
    """,
    "an error and a cancellation": """
        async def main():
            job = asyncio.ensure_future(asyncio.to_thread(int))
            await asyncio.sleep(0.005)
            job.cancel()
            results = await asyncio.gather(job, asyncio.to_thread(int, "x"), return_exceptions=True)
            assert type(results[1]) is ValueError
    """,
}


def program(body):
    head = "import asyncio\nfrom concurrent.futures import ThreadPoolExecutor\nif True:"
    return f"{head}{body.rstrip()}\nasyncio.run(main())"


@pytest.mark.parametrize("kind", ORDERED)
def test_what_asyncio_guarantees_holds_in_every_run(script, kind):
    result = explore(script(program(ORDERED[kind])), runs=16, slack=3)
    assert result.failure is None and "replies" in result.notes[0]


def test_the_jobs_of_a_wider_pool_may_end_in_any_order(script):
    body = ORDERED["one worker"].replace("Executor(1)", "Executor(2)")
    body = body.replace("seen.append(", "await asyncio.sleep(n / 20); seen.append(")
    assert explore(script(program(body)), slack=2).failure.header.schedule


def test_a_failure_that_does_not_come_again_keeps_its_own_trace(script, monkeypatch):
    monkeypatch.setattr(sys, "verdicts", [True, False], raising=False)
    result = explore(
        script("""
            import asyncio, sys
            asyncio.run(asyncio.to_thread(int))
            assert sys.verdicts.pop(0) if sys.verdicts else True
        """)
    )
    assert (result.runs, result.replays, result.failure.findings[0].line) == (2, (0, 5), 3)


def test_a_run_that_hangs_on_an_open_socket_is_cut_short(script, monkeypatch):
    monkeypatch.setattr(searching, "_SPARE_SECONDS", 0.2)
    monkeypatch.setattr("tracer.exploration.explain._REPLAYS", 1)
    path = script("""
        import asyncio, socket
        async def main():
            ours, theirs = socket.socketpair()
            job = asyncio.ensure_future(asyncio.to_thread(int))
            await asyncio.sleep(0.05)
            if not job.done():
                await asyncio.get_running_loop().sock_recv(ours.setblocking(False) or ours, 1)
        asyncio.run(main())
    """)
    finding = explore(path, slack=2).failure.findings[0]
    assert (finding.kind, finding.line) == ("limit", 7)
    assert "had not ended" in finding.message


def test_a_first_run_that_never_ends_is_cut_short(script, monkeypatch):
    monkeypatch.setattr(searching, "_FIRST_RUN_SECONDS", 0.2)
    path = script("""
        import asyncio
        async def main():
            await (await asyncio.start_server(print, "127.0.0.1")).serve_forever()
        asyncio.run(main())
    """)
    result = explore(path, runs=None)
    assert "With --runs, a search waits" in result.failure.findings[0].message


def test_another_event_loop_is_refused_before_it_runs(script):
    path = script("""
        import sys, time
        def run_trio():
            sys.set_asyncgen_hooks(firstiter=print)
            open(__file__ + ".ran", "w")
        run_trio()
    """)
    with pytest.raises(tracer.TracerError, match="script.py:3: this program cannot be searched"):
        explore(path)
    assert not Path(f"{path}.ran").exists()


@pytest.mark.parametrize("options", [["--clock", "real"], ["--jobs", "2"]], ids=" ".join)
def test_ctrl_c_stops_a_search_though_the_program_would_go_on(script, options):
    path = script("""
        import asyncio, multiprocessing, os, sys, time
        async def main():
            await asyncio.gather(*(asyncio.sleep(n / 1000) for n in range(1, 9)))
            while multiprocessing.parent_process() or "real" in sys.argv:
                try:
                    os.write(2, b"stuck\\n")
                    await asyncio.sleep(0.01)
                    sum(range(10**6))
                except BaseException:
                    pass
        asyncio.run(main())
    """)
    command = [sys.executable, "-m", "tracer", "explore", path, "--runs", "9999", *options]
    with subprocess.Popen(
        [*command, "--", *options], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            assert process.stderr.readline() == "stuck\n"
            os.killpg(process.pid, signal.SIGINT)
            assert "tracer: stopped after" in process.communicate(timeout=20)[1]
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130


def test_anyios_jobs_overtake_each_other_on_workers_that_earlier_runs_left(script):
    path = script("""
        import asyncio, anyio.to_thread
        async def job(after):
            await asyncio.sleep(after)
            return await anyio.to_thread.run_sync(float, after)
        async def main():
            await job(0)
            first = asyncio.create_task(job(0))
            await job(0.1)
            assert first.done()
        asyncio.run(main())
    """)
    # In a process of its own, as the idle workers stay for a while.
    command = [sys.executable, "-m", "tracer", "explore", path, "--slack", "2"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "script.py:9: error: AssertionError" in result.stdout
    assert result.stdout.endswith("t2.L4.reply-200ms\n")


def test_a_row_in_real_time_tells_only_the_sleep_that_was_stretched(script):
    source = """
        import asyncio
        async def main():
            await asyncio.sleep(0.01)
            await asyncio.sleep(0.02)
        asyncio.run(main())
    """
    program = script(source)
    line = program.read_text().splitlines().index("    await asyncio.sleep(0.02)") + 1
    command = ["table", program, "--clock", "real", "--schedule", f"t1.L{line}.20ms-50ms"]
    table = subprocess.check_output([sys.executable, "-m", "tracer", *command, "--format", "csv"])
    assert b"sleeps 0.05s instead of 0.02s" in table
    assert table.count(b"instead of") == 1
