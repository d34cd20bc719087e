import re
import shlex

import pytest

import tracer

BANK = """
import asyncio, enum

FEE = 0
opened = []

class Kind(enum.Enum):
    SAVINGS = 1

async def fetch():
    raise OSError("no network")

class Account:
    def __init__(self):
        self.kind, self.balance = Kind.SAVINGS, 0

    async def deposit(self, amount, after=0):
        await asyncio.sleep(after)
        balance = self.balance
        await asyncio.sleep(0.01)
        self.balance = balance + amount - FEE

    async def sync(self):
        self.balance = await fetch()
"""
PASSING = """
import asyncio, logging, time
from unittest import mock
import pytest, bank
from bank import Account, Kind

pytestmark = pytest.mark.tracer
ORIGINAL, torn_down = Account.deposit.__code__, []

@pytest.fixture
def account():
    return Account()

@pytest.fixture
def started():
    return time.monotonic()

@pytest.fixture(scope="module")
def shared():
    return []

@pytest.fixture
async def server():
    requests = asyncio.Queue()
    async def serve():
        while True:
            (await requests.get()).set_result("pong")
    task = asyncio.create_task(serve())
    yield requests
    task.cancel()
    await asyncio.sleep(60)
    torn_down.append("server")

@pytest.fixture
def client(server):
    return server.put_nowait

async def test_clock(started):
    await asyncio.sleep(3600)
    assert time.monotonic() - started == pytest.approx(3600)

@pytest.mark.parametrize("amount", [1, 2])
async def test_fixtures(account, amount, shared, tmp_path):
    assert isinstance(account, Account) and account.kind is Kind.SAVINGS
    await account.deposit(amount)
    shared.append(account.balance)
    assert shared == [1, 2][:amount] and tmp_path.is_dir()

async def test_async_fixture(client):
    client(reply := asyncio.Future())
    assert await reply == "pong"

async def test_monkeypatch(account, monkeypatch):
    monkeypatch.setattr(bank, "FEE", 3)
    monkeypatch.setattr(time, "monotonic", time.monotonic)
    await account.deposit(5)
    assert account.balance == 2

@mock.patch("bank.fetch", return_value=7)
async def test_mock(fetch, account):
    await account.sync()
    assert account.balance == 7

async def test_raises(account):
    with pytest.raises(OSError, match="network"):
        await account.sync()

async def test_capture(capsys, caplog):
    print("said")
    logging.warning("logged")
    assert (capsys.readouterr().out, caplog.messages) == ("said\\n", ["logged"])

async def test_skip():
    pytest.skip()

async def test_xfail():
    pytest.xfail()

class TestClass:
    @pytest.fixture(autouse=True)
    async def open(self):
        self.account = Account()

    async def test_method(self):
        await self.account.deposit(1)
        assert self.account.balance == 1

def test_all_is_as_before():
    assert torn_down == ["server"] and bank.FEE == 0
    assert Account.deposit.__code__ is ORIGINAL
    assert repr(time.monotonic) == "<built-in function monotonic>"
"""
OTHERS = """
import asyncio, pytest

@pytest.mark.{}
async def test_on_the_stock_loop():
    assert type(asyncio.get_running_loop()).__module__.startswith("asyncio.")
"""


def saved_traces(result):
    commands = [line for line in result.outlines if line.startswith("tracer step ")]
    return [tracer.load(shlex.split(command)[2]) for command in commands]


@pytest.mark.parametrize(
    ("arguments", "other"),
    [
        ("", "tracer"),
        ("-p asyncio -p anyio", "asyncio"),
        ("-p asyncio --asyncio-mode=auto --import-mode=importlib -o pythonpath=.", "asyncio"),
        ("-p anyio -o anyio_mode=auto -k 'not trio'", "anyio"),
    ],
    ids=["alone", "asyncio-strict", "asyncio-auto", "anyio"],
)
def test_tests_work_as_they_would_without_the_marker(pytester, suite, arguments, other):
    pytester.makepyfile(bank=BANK, test_bank=PASSING)
    if other == "asyncio":
        pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
    if other != "tracer":
        pytester.makepyfile(test_others=OTHERS.format(other))
    result = suite("-W", "error", "--strict-markers", *shlex.split(arguments))
    result.assert_outcomes(passed=10 + (other != "tracer"), skipped=1, xfailed=1)


@pytest.mark.parametrize("arguments", ["", "-p xdist -n 1 -p no:cacheprovider"])
def test_a_failure_has_pytests_message_and_a_trace(pytester, suite, monkeypatch, arguments):
    monkeypatch.setenv("TMPDIR", str(pytester.mkdir("temporary")))
    pytester.makepyfile(
        **{"src/bank": BANK},
        test_bank="""
        import asyncio, pytest, bank

        @pytest.mark.tracer
        async def test_both():
            account, items = bank.Account(), [1, 2]
            assert items.pop() == 2
            await asyncio.gather(account.deposit(1), account.deposit(2))
            assert account.balance == 3
        """,
    )
    result = suite("-o", "pythonpath=src", *arguments.split())
    result.stdout.fnmatch_lines([">*assert account.balance == 3", "E *assert 2 == 3"])
    [trace] = saved_traces(result)
    assert [source.path for source in trace.header.sources] == ["test_bank.py", "src/bank.py"]
    assert [value for _, value in trace.history("items")] == [[1, 2], [1]]
    assert [value for _, value in trace.history("amount")] == [1, 2]
    assert not [e for e in trace.events if str(getattr(e, "key", "")).startswith("@")]
    assert trace.events.count(tracer.trace.events.Line(0, 6)) == 1


def test_findings_fail_a_test_and_its_fixtures_still_end(pytester, suite):
    pytester.makepyfile(
        """
        import asyncio, os, pytest

        pytestmark = pytest.mark.tracer

        @pytest.fixture(autouse=True)
        def variable(monkeypatch):
            assert "SET" not in os.environ
            monkeypatch.setenv("SET", "1")
            yield

        @pytest.fixture
        async def stuck():
            yield
            await asyncio.Event().wait()

        async def test_deadlock():
            await asyncio.Event().wait()

        async def test_spin():
            while True:
                pass

        async def test_lost():
            async def fail():
                raise KeyError
            asyncio.create_task(fail())
            await asyncio.sleep(1)

        async def test_teardown(stuck):
            pass

        @pytest.mark.tracer
        def test_synchronous():
            asyncio.run(asyncio.Event().wait())

        @pytest.mark.tracer(explor=True)
        async def test_misspelt():
            pass

        async def test_afterwards():
            pass
        """
    )
    result = suite()
    result.assert_outcomes(failed=5, errors=1, passed=1)
    kinds = [trace.findings[0].kind for trace in saved_traces(result)]
    assert kinds == ["deadlock", "starvation", "lost-exception", "deadlock", "deadlock"]
    result.stdout.fnmatch_lines(["*takes only the keywords explore, *", "*.py:17: deadlock: *"])


def test_a_test_that_exits_fails(pytester, suite):
    pytester.makepyfile(
        """
        import os, sys, pytest

        @pytest.mark.parametrize("leave", [sys.exit, lambda status: os._exit(status)])
        class TestLeaving:
            @pytest.mark.tracer
            async def test_once(self, leave):
                leave(0)

            @pytest.mark.tracer(explore=True)
            async def test_searched(self, leave):
                leave(0)
        """
    )
    suite().assert_outcomes(failed=4)


def test_a_failures_trace_and_a_snapshot_have_no_secret(pytester, suite, monkeypatch):
    monkeypatch.setenv("MY_KEY", "zq7Xw9Kp")
    pytester.makepyfile(
        """
        import os, pytest, tracer

        async def main():
            held = os.environ["MY_KEY"]

        def test_snapshot(trace_snapshot):
            assert tracer.record(main) == trace_snapshot

        @pytest.mark.tracer
        async def test_failure():
            assert await main()
        """
    )
    suite("--snapshot-update").assert_outcomes(passed=1, failed=1)
    traces = [tracer.load(path) for path in pytester.path.rglob("*.trace.jsonl")]
    assert [trace.history("held")[0][1] for trace in traces] == ["[masked]"] * 2


RACE = """
import asyncio, pytest, bank

made, lock, count = [], asyncio.Lock(), 0

@pytest.fixture
def account(tmp_path):
    made.append(tmp_path)
    return bank.Account()

@pytest.mark.tracer({})
async def test_race(account):
    await asyncio.gather(account.deposit(1), account.deposit(2, after=0.03))
    assert account.balance == 3

class TestLocked:
    @pytest.mark.tracer(explore=True)
    @pytest.mark.parametrize("log", [[]])
    async def test_each_run_starts_afresh(self, account, log):
        global count
        async def deposit(after):
            await asyncio.sleep(after)
            async with lock:
                await account.deposit(1)
        assert not (vars(self) or bank.opened or count or log)
        self.used = count = 1
        bank.opened.append(account)
        log.append(account)
        await asyncio.gather(deposit(0.01), deposit(0.03))
        assert account.balance == 2

def test_fixtures_were_made_for_each_run():
    assert len(set(made)) == len(made) > 2
"""


def test_explore_finds_a_race_that_one_run_misses_and_it_replays(pytester, suite):
    def run(options):
        pytester.makepyfile(bank=BANK, test_race=RACE.format(options))
        return suite()

    run("").assert_outcomes(passed=3)
    result = run("explore=True")
    result.assert_outcomes(failed=1, passed=2)
    result.stdout.fnmatch_lines(["E *assert * == 3", "*1. *"])
    [trace] = saved_traces(result)
    replay = re.search(r'mark\.tracer\((schedule=".*")\)', result.stdout.str())[1]
    [again] = saved_traces(run(replay))
    assert again.history("balance") == trace.history("balance") != []
