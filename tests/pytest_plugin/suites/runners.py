"""A test for each plugin that can run one, and for loops that are not asyncio's."""

import asyncio
import unittest

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

few = settings(max_examples=5, deadline=None)


class OwnLoop(asyncio.SelectorEventLoop):
    def time(self):
        return super().time() + 1000


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def group():
    async with anyio.create_task_group() as group:
        yield group
        group.cancel_scope.cancel()


@pytest.mark.anyio
async def test_task_group_in_a_fixture(group):
    async def set_it():
        event.set()

    event = anyio.Event()
    group.start_soon(set_it)
    group.start_soon(anyio.sleep_forever)
    await event.wait()


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_backend(anyio_backend):
    await anyio.sleep(0.01)
    assert anyio.get_cancelled_exc_class().__module__.startswith(anyio_backend)


@pytest.mark.parametrize("anyio_backend", [("asyncio", {"loop_factory": OwnLoop})], ids=["own"])
async def test_own_loop(anyio_backend):
    await asyncio.sleep(0.01)
    assert type(asyncio.get_running_loop()) is OwnLoop


@pytest.mark.anyio
@few
@given(st.integers())
async def test_hypothesis_on_anyio(number):
    assert await asyncio.sleep(0.001, number) == number


@pytest.mark.asyncio
@few
@given(st.integers())
async def test_hypothesis_on_pytest_asyncio(number):
    assert await asyncio.sleep(0.001, number) == number


class Case(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.task = asyncio.create_task(asyncio.sleep(0.01, "done"))
        self.addAsyncCleanup(asyncio.wait, [self.task])

    async def test_async(self):
        self.assertEqual(await self.task, "done")

    def test_sync(self):
        self.assertFalse(self.task.done())

    @unittest.expectedFailure
    async def test_expected(self):
        self.fail()
