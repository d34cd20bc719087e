"""Tests that never end on asyncio's own loop. The three that pass check what the others left."""

import asyncio
import contextlib
import unittest

import anyio
import pytest
import pytest_asyncio
from hypothesis import given, settings
from hypothesis import strategies as st

on_module_loop = pytest.mark.asyncio(loop_scope="module")


class Resource:
    """Counted in a closure, which a second run does not put back."""

    def __init__(self):
        count = 0

        def change(by):
            nonlocal count
            count += by
            return count

        self.change = change


resources = Resource()


@pytest_asyncio.fixture
async def resource():
    resources.change(1)
    yield
    await asyncio.sleep(60)
    resources.change(-1)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lock():
    return asyncio.Lock()


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def module_group():
    async with anyio.create_task_group() as group:
        yield group


@pytest.fixture
async def group(module_group):
    resources.change(1)
    async with anyio.create_task_group() as group:
        yield group
    resources.change(-1)


@pytest_asyncio.fixture
async def stuck(request):
    if request.param == "up":
        await asyncio.Event().wait()
    yield
    await asyncio.Event().wait()


@pytest.mark.asyncio
async def test_function_loop(resource):
    mine = asyncio.Event()
    await mine.wait()


@on_module_loop
async def test_module_loop(lock):
    async with lock as mine, lock:
        assert mine


@on_module_loop
async def test_poll(lock):
    mine = False
    async with lock:
        while not mine:
            await asyncio.sleep(0)


@on_module_loop
async def test_spin(lock):
    mine = False
    async with lock:
        while not mine:
            pass


@on_module_loop
async def test_beside_a_heartbeat():
    async def beat():
        while True:
            await asyncio.sleep(1)

    mine = asyncio.create_task(beat())
    await asyncio.Event().wait()
    mine.cancel()


@on_module_loop
async def test_swallows_cancellation():
    mine = asyncio.Event()
    while True:
        with contextlib.suppress(asyncio.CancelledError):
            await mine.wait()


@on_module_loop
async def test_the_lock_is_free_and_no_task_is_left(lock):
    await asyncio.sleep(1)
    assert not lock.locked()
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.anyio
async def test_anyio(group):
    mine = anyio.Event()
    await mine.wait()


@pytest.mark.anyio
async def test_anyio_spin(group):
    mine = False
    while not mine:
        pass


@pytest.mark.anyio
async def test_anyio_goes_on(group):
    await anyio.sleep(3600)


@pytest.mark.asyncio
@settings(deadline=None)
@given(st.integers(0, 9))
async def test_hypothesis(mine):
    await asyncio.Semaphore(9 - mine).acquire()


class Case(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        resources.change(1)

    async def asyncTearDown(self):
        await asyncio.sleep(60)
        resources.change(-1)

    async def test_unittest(self):
        mine = asyncio.Queue()
        await mine.get()


@pytest.mark.asyncio
@pytest.mark.parametrize("stuck", ["up"], indirect=True, ids=[pytest.HIDDEN_PARAM])
async def test_in_set_up(resource, stuck):
    pass


@pytest.mark.asyncio
@pytest.mark.parametrize("stuck", ["down"], indirect=True, ids=[pytest.HIDDEN_PARAM])
async def test_in_teardown(resource, stuck):
    pass


def test_every_fixture_was_torn_down():
    assert resources.change(0) == 0
