"""What `tracer.js` has to decide because the program is Python, or the clock virtual."""

import contextlib
import functools
import gc
import subprocess
import sys

import pytest

from tracer.js import (
    Promise,
    Rejection,
    async_function,
    clear_immediate,
    clear_interval,
    clear_timeout,
    set_immediate,
    set_interval,
    set_timeout,
    tick,
)
from tracer.js.observer import PromiseObserver
from tracer.js.realm import running_on
from tracer.loop.scheduler import MILLISECOND, Scheduler


@pytest.fixture
def realm():
    with running_on(Scheduler(), PromiseObserver()) as realm:
        yield realm


class Handlers:
    def none(self):
        return "no value"

    @async_function
    async def later(self, value):
        return value

    def __call__(self):
        return "called"


@pytest.mark.parametrize(
    ("handler", "result"),
    [
        (lambda: "no value", "no value"),
        (lambda *values: values, (-1,)),
        (Handlers().none, "no value"),
        (Handlers().later, -1),
        (Handlers(), "called"),
        (functools.partial(lambda given: given, "bound"), "bound"),
        (abs, 1),
        (str, "-1"),
    ],
)
def test_a_callback_gets_the_arguments_that_it_has_room_for(realm, handler, result):
    promise = Promise(lambda resolve: resolve(-1)).then(handler)
    realm.run()
    assert (promise.state, promise.result) == ("fulfilled", result)


@pytest.mark.parametrize("reason", [42, None, ValueError, StopIteration(), KeyboardInterrupt()])
def test_a_reason_that_python_cannot_raise_travels_in_a_rejection(realm, reason):
    caught = []

    @async_function
    async def relay():
        try:
            await Promise.reject(reason)
        except Rejection as error:
            caught.append(error.reason)
            raise

    promise = relay()
    realm.run()
    assert (caught, promise.state, promise.result) == ([reason], "rejected", reason)


def test_a_promise_resolved_with_itself_is_rejected(realm):
    promise = tick(1).then(lambda: promise)
    realm.run()
    assert isinstance(promise.result, TypeError)


def test_an_outcome_reads_by_key_and_by_attribute(realm):
    promise = Promise.all_settled([1, Promise.reject("no")])
    realm.run()
    good, bad = promise.result
    assert good == {"status": "fulfilled", "value": 1}
    assert (good.value, bad.status, bad.reason) == (1, "rejected", "no")


def test_delays_are_whole_milliseconds_and_ties_go_by_creation(realm):
    fired = []

    def note(name):
        fired.append((name, realm.scheduler.now / MILLISECOND))

    for delay in (2.9, 2, 1, 0, -5, 2**31):
        set_timeout(note, delay, delay)
    set_immediate(note, "immediate")
    realm.run()
    assert fired == [("immediate", 0), (1, 1), (0, 1), (-5, 1), (2**31, 1), (2.9, 2), (2, 2)]


def test_an_interval_repeats_until_it_is_cleared(realm):
    times = []
    interval = set_interval(lambda: times.append(realm.scheduler.now // MILLISECOND), 10)
    set_timeout(clear_interval, 35, interval)
    clear_timeout(None)
    clear_immediate(interval)
    realm.run()
    assert times == [10, 20, 30]


def test_a_call_that_waits_for_ever_never_runs_its_finally_block(capsys):
    @async_function
    async def wait():
        try:
            await Promise(lambda: None)
        finally:
            print("resumed")

    with running_on(Scheduler(), PromiseObserver()) as realm:
        wait()
        gc.collect()
        realm.run()
    gc.collect()
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: set_timeout(100, print), "set_timeout needs a delay in milliseconds"),
        (lambda: set_timeout(None, 100), "set_timeout needs a function to call"),
        (lambda: Promise(42), "Promise needs a function to call"),
        (async_function(lambda: None), "goes on an `async def`"),
    ],
)
def test_misuse_is_named(realm, misuse, message):
    with pytest.raises(TypeError, match=message):
        misuse()


@pytest.mark.parametrize(
    ("ending", "output", "status", "complaint"),
    [
        ("", "timer\n", 0, ""),
        ("Promise.reject(KeyError(7))", "timer\n", 0, "KeyError: 7"),
        ("set_immediate(lambda: {}[7])", "", 1, "KeyError: 7"),
        ("{}[7]", "", 1, "KeyError: 7"),
        ("sys.exit(3)", "", 3, ""),
        ("set_timeout(sys.exit, 9000, 4)", "timer\n", 4, ""),
        ("assert 'asyncio' not in sys.modules", "timer\n", 0, ""),
    ],
)
def test_under_plain_python_a_script_ends_as_under_node(ending, output, status, complaint):
    script = f"import sys; from tracer.js import *; set_timeout(print, 5000, 'timer')\n{ending}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == (output, status)
    assert done.stderr.rstrip().rpartition("\n")[2] == complaint
    assert "tracer" not in done.stderr.replace("tracer.js import", "")


def test_a_subclass_without_an_executor_needs_a_species(realm):
    class Deferred(Promise):
        def __init__(self):
            super().__init__(lambda resolve: setattr(self, "fulfil", resolve))

    with pytest.raises(TypeError, match=r"Deferred\(executor\) must call the executor"):
        Deferred().then(print)
    Deferred.species = Promise
    doubled = (deferred := Deferred()).then(lambda value: 2 * value)
    deferred.fulfil(4)
    realm.run()
    assert (type(doubled), doubled.result) == (Promise, 8)


async def letters(log):
    try:
        yield "a"
        yield "b"
    finally:
        log.append("closed")


def test_a_break_closes_a_generator_and_dropping_one_does_not(realm):
    log = []

    @async_function
    async def main():
        log.append(await anext(async_function(letters)(log)))
        gc.collect()
        async for letter in letters(log):
            log.append(letter)
            break
        log.append([letter async for letter in letters([])])

    main()
    realm.run()
    assert log == ["a", "a", "closed", ["a", "b"]]


def test_a_generator_that_takes_no_turns_says_so_but_a_context_manager_is_none(realm):
    @contextlib.asynccontextmanager
    async def resource():
        yield 1

    @async_function
    async def main():
        async with resource():
            return await anext(letters([]))

    with pytest.warns(RuntimeWarning, match=r"letters\(\) takes none") as warned:
        assert main().result == "a"
    assert len(warned) == 1


def test_thousands_of_waiting_requests_end_without_recursion(realm):
    generator = async_function(letters)([])
    requests = [generator.next() for _ in range(5000)]
    realm.run()
    assert [request.result.value for request in requests[:3]] == ["a", "b", None]
    assert requests[-1].result.done
