"""`io` makes an awaited call slow, though it never yields."""

import pytest

import tracer
from tracer.exploration.plugin import following
from tracer.runner.session import Session

COUNTER = """
import asyncio
from unittest.mock import AsyncMock
class FakeStore:
    value = 0
    async def get(self):
        return self.value
    async def put(self, value):
        self.value = value
    async def incr(self):
        await self.put(await self.get() + 1)
class App:
    store, audit, lock = FakeStore(), AsyncMock(), asyncio.Lock()
async def add(app):
    {}
async def main():
    await asyncio.gather(add(App), add(App))
    assert App.store.value == 2
asyncio.run(main())
"""
FAKE = "await app.store.put(await app.store.get() + 1)"
MOCK = "n = app.store.value; await {}; app.store.value = n + 1"


@pytest.mark.parametrize(
    ("body", "name"),
    [
        *((FAKE, name) for name in ("get", "store", "app.store.put", "FakeStore", "FakeStore.get")),
        *((MOCK.format("app.audit.log(n)"), name) for name in ("audit", "log", "AsyncMock")),
        (MOCK.format("(lambda call: call())(app.audit.log)"), "log"),
        (MOCK.format("app.audit()"), "app.audit"),
    ],
)
def test_a_named_call_lets_another_task_in(script, body, name):
    path = script(COUNTER.format(body))
    assert tracer.explore(path).failure is None
    result = tracer.explore(path, io=[name])
    token = result.failure.header.schedule
    assert token.endswith(f".@{name}-10ms") and "+" not in token
    assert f"waits 0.01s for {name}()" in str(result)
    # The token alone replays it.
    assert Session(path).run(following(token)).findings == result.failure.findings


@pytest.mark.parametrize("body", ["await app.store.incr()", f"async with app.lock: {FAKE}"])
def test_a_correct_twin_passes_and_the_verdict_says_what_was_varied(script, body):
    result = tracer.explore(script(COUNTER.format(body)), io=["FakeStore"], runs=40)
    assert (result.failure, result.runs, result.exhausted) == (None, 40, False)
    assert result.notes == ["Varied: FakeStore() at script.py:14."]


@pytest.mark.parametrize(("call", "name"), [("audit.log()", "log"), ("audit()", "AsyncMock")])
def test_a_mock_that_was_not_varied_is_pointed_out(script, call, name):
    [note] = tracer.explore(script(COUNTER.format(MOCK.format(f"app.{call}")))).notes
    assert "script.py:14" in note and f"--io {name}," in note


def test_a_mock_that_sleeps_is_varied_as_it_is(script):
    body = "await AsyncMock(side_effect=asyncio.sleep)(1); app.store.value += 1"
    assert tracer.explore(script(COUNTER.format(body))).mocks == {}


def test_a_name_that_nothing_has_is_an_error(script):
    path = script(COUNTER.format(MOCK.format("app.audit.log()")))
    with pytest.raises(tracer.TracerError, match="'lgo', but .* no such call. .* are log"):
        tracer.explore(path, io="lgo")


@pytest.mark.parametrize("io", [[""], ["a b"], ["get()"], [3], 3])
def test_what_is_no_name_is_an_error(io):
    with pytest.raises(tracer.TracerError, match="^io must be"):
        tracer.explore("pool_timers", io=io)


def test_the_rewritten_program_does_what_it_did(script, plain_output):
    source = """
        from __future__ import annotations
        import asyncio
        from unittest.mock import AsyncMock
        class Base:
            async def fetch(self, key):
                raise KeyError(key)
        class Client(Base):
            async def fetch(self, key):
                return await super().fetch(key)
        async def main():
            def typed(a: max(1, 2)) -> min(3): ...
            class Model:
                field: len("x") = 1
            print(typed.__annotations__, Model.__annotations__, sorted(locals()))
            mock = AsyncMock(return_value=4)
            await mock.fetch(2)
            print(mock.fetch.await_args_list, await mock())
            print(await asyncio.gather(Client().fetch("k"), return_exceptions=True))
        asyncio.run(main())
    """
    result = tracer.explore(script(source), io=["fetch"], runs=10)
    assert result.outputs == {plain_output(source): 10}


def test_a_long_set_up_does_not_use_up_the_runs(script):
    lines = "    await db.create_table()\n" * 30
    path = script(f"""
import asyncio
from unittest.mock import AsyncMock
db, done = AsyncMock(), []
async def request(after):
    await asyncio.sleep(after)
    await db.save()
    done.append(after)
async def main():
{lines}
    await asyncio.gather(request(0), request(1))
    assert done == [0, 1]
asyncio.run(main())
""")
    result = tracer.explore(path, io=["db"])
    assert result.failure is not None and result.runs < 10
