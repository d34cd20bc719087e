"""Fixtures and habits of ordinary suites, in pytest-asyncio's auto mode."""

import asyncio
import contextvars
import datetime
import random
import threading
import time
import warnings
from concurrent.futures import Future
from queue import SimpleQueue

import pytest
import time_machine

LONG_AGO = datetime.datetime(2001, 1, 1, tzinfo=datetime.UTC)
variable = contextvars.ContextVar("variable", default=None)
names, readings = set(), [time.monotonic()]


@pytest.fixture
def sync_variable():
    token = variable.set("sync")
    yield
    variable.reset(token)


@pytest.fixture
async def async_variable():
    variable.set("async")


async def test_sync_variable(async_variable, sync_variable):
    assert variable.get() == "sync"


async def test_async_variable(async_variable):
    assert variable.get() == "async"


def test_plain_function_with_an_async_fixture(async_variable):
    assert variable.get() == "async"


async def test_time_machine_fixture(time_machine):
    time_machine.move_to(LONG_AGO, tick=False)
    assert datetime.datetime.now(datetime.UTC) == LONG_AGO


class TestFrozen:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def frozen(cls):
        with time_machine.travel(LONG_AGO, tick=False):
            yield

    async def test_date(self):
        await asyncio.sleep(0.01)
        assert datetime.datetime.now(datetime.UTC) == LONG_AGO


@pytest.mark.parametrize("case", range(3))
async def test_names_differ_and_time_goes_forward(case):
    assert (name := random.random()) not in names
    names.add(name)
    assert 0 <= time.monotonic() - readings[-1] < 100
    await asyncio.sleep(0.05)
    readings.append(time.monotonic())


async def test_recwarn(recwarn):
    warnings.warn("careful", stacklevel=1)
    assert len(recwarn) == 1


async def test_never_awaited():
    with pytest.warns(RuntimeWarning, match="never awaited"):
        asyncio.sleep(0)


@pytest.mark.parametrize("name", ["capsys", "capfd"])
async def test_capture(request, name):
    capture = request.getfixturevalue(name)
    print("said")
    assert capture.readouterr().out == "said\n"


async def test_subtests(subtests):
    for number in range(2):
        with subtests.test(number=number):
            await asyncio.sleep(0.01)


async def test_asyncios_own_log(caplog):
    asyncio.get_running_loop().call_soon(lambda: 1 / 0)
    await asyncio.sleep(0)
    assert "Exception in callback" in caplog.text


async def test_skip():
    pytest.skip()


@pytest.mark.xfail(strict=True)
async def test_xfail():
    raise KeyError


class TestWideFixtures:
    @pytest.fixture(scope="class")
    @classmethod
    def no_sleep(cls):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "sleep", lambda seconds: "mocked")
            yield

    @pytest.fixture(scope="class")
    @classmethod
    def worker(cls):
        def serve():
            while future := requests.get():
                threading.Event().wait(0.02)
                future.set_result("done")

        requests = SimpleQueue()
        (thread := threading.Thread(target=serve)).start()
        yield requests
        requests.put(None)
        thread.join()

    async def test_mock(self, no_sleep):
        assert time.sleep(1) == "mocked"

    def test_mock_stays(self, no_sleep):
        assert time.sleep(1) == "mocked"

    @pytest.mark.parametrize("timeout", [None, 30])
    async def test_thread(self, worker, timeout):
        worker.put(future := Future())
        assert await asyncio.wait_for(asyncio.wrap_future(future), timeout) == "done"
