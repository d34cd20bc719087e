"""A thread that the program never started cannot end its deadlock; one of a fixture's can."""

import threading

import pytest

BLOCKED = """
    import asyncio, threading
    async def main():
        {}
    asyncio.run(main())
"""


@pytest.fixture
def hosts_thread():
    is_over = threading.Event()
    thread = threading.Thread(target=is_over.wait, args=[600])
    thread.start()
    yield
    is_over.set()
    thread.join()


@pytest.mark.parametrize(
    "wait",
    ["threading.Event().wait()", "await asyncio.to_thread(lambda: threading.Event().wait())"],
)
def test_a_thread_of_the_hosts_hides_no_deadlock(record, hosts_thread, wait):
    assert [finding.kind for finding in record(BLOCKED.format(wait)).findings] == ["deadlock"]


def test_a_librarys_thread_from_an_earlier_run_can_help(record, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("installed")
    (folder / "some_courier.py").write_text(
        "import queue, threading, time\n"
        "orders = queue.SimpleQueue()\n"
        "def serve():\n"
        "    for order in iter(orders.get, None): time.sleep(0.1); order.set()\n"
        "threading.Thread(target=serve, daemon=True).start()\n"
    )
    monkeypatch.syspath_prepend(folder)
    wait = "from some_courier import orders; orders.put(done := threading.Event()); done.wait()"
    assert [record(BLOCKED.format(wait)).findings for _ in range(2)] == [[], []]
    __import__("some_courier").orders.put(None)


def test_marked_tests_under_xdist(pytester):
    pytester.makepyfile("""
        import threading, pytest

        @pytest.fixture
        def soon():
            event = threading.Event()
            timer = threading.Timer(0.5, event.set)
            timer.start()
            yield event
            timer.join()

        @pytest.mark.tracer
        async def test_helped(soon):
            soon.wait()

        @pytest.mark.tracer
        async def test_stuck():
            threading.Event().wait()
    """)
    result = pytester.runpytest_subprocess("-n", "1", timeout=120)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*deadlock*test_stuck*"])
