"""A long trace shows its first rows while the rest is being indexed."""

import threading

import pytest
from textual.events import Key

from tracer import TracerError, tui
from tracer.table import Table
from tracer.trace.events import Tick
from tracer.trace.model import Trace
from tracer.tui import app, preview


@pytest.fixture(autouse=True)
def may_finish(monkeypatch):
    """Here every trace is long, and its indexing ends when this event is set."""
    event = threading.Event()

    def indexed_cursor(*args):
        event.wait(30)
        return preview.indexed_cursor(*args)

    monkeypatch.setattr(preview, "_LONG", 0)
    monkeypatch.setattr(preview, "_FIRST_STEPS", 160)
    monkeypatch.setattr(app, "indexed_cursor", indexed_cursor)
    yield event
    event.set()


def test_the_first_rows_can_be_walked_and_the_place_is_kept(use, pool, may_finish):
    @use(pool)
    async def _(user):
        await user.press("right", "right", "right", "left")
        assert "reading the rest" in user.screen()
        assert "row 3  " in user.screen()
        assert "claims task 0" in user.marked("table")
        may_finish.set()
        await user.until(f"row 3/{len(Table(pool))}")
        assert "reading the rest" not in user.screen()


@pytest.mark.parametrize("keys", [["end", "left"], ["right"] * 21], ids=["end", "right"])
def test_keys_that_need_the_rest_wait_for_it_in_order(use, pool, may_finish, keys):
    @use(pool)
    async def _(user):
        threading.Timer(0.3, may_finish.set).start()
        await user.burst(*keys)
        await user.until("row 22/23")


def test_it_goes_to_a_finding_and_watches_what_only_the_rest_has(use, record, may_finish):
    may_finish.set()

    @use(record("for n in range(99): pass\nlate = 1\nraise ValueError"), watch=["late"])
    async def _(user):
        await user.until("script.py:3: error")
        assert user.cursor.watched == ["late"]


def test_quitting_does_not_wait(use, pool):
    @use(pool)
    async def _(user):
        await user.burst("q")
        assert (user.app.return_code, user.cursor.trace is pool) == (0, False)


@pytest.mark.parametrize(
    ("more", "watch", "message"),
    [([Tick(999)], [], "is damaged: step"), ([], ["nope"], "no variable 'nope'")],
)
def test_what_is_wrong_with_the_rest_is_raised(pool, may_finish, monkeypatch, more, watch, message):
    run = app.Stepper.run
    monkeypatch.setattr(app.Stepper, "run", lambda *a, **k: run(*a, **k, headless=True))
    may_finish.set()
    with pytest.raises(TracerError, match=message):
        tui.step(Trace(pool.header, [*pool.events, *more]), watch=watch)


@pytest.mark.parametrize(
    ("more", "first"), [([Tick(999)], []), ([], ["end", "q"])], ids=["damaged", "quit"]
)
def test_keys_that_are_waiting_when_it_closes_are_dropped(pool, may_finish, more, first):
    stepper = app.Stepper(Trace(pool.header, [*pool.events, *more]))

    async def type_ahead(pilot):
        threading.Timer(0.3, may_finish.set).start()
        for key in (*first, "slash", "a", "enter"):
            stepper.post_message(Key(key, None))

    stepper.run(headless=True, auto_pilot=type_ahead)
    assert (bool(stepper.failure), stepper.return_code) == (bool(more), 0)
