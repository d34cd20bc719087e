import pytest
from msgspec.structs import replace

import tracer
from tracer.trace.errors import TracerError
from tracer.trace.model import Trace
from tracer.trace.values import Group
from tracer.views.glossary import TERMS


@pytest.mark.parametrize("pane", ["tasks", "lanes", "output"])
def test_a_key_may_reach_a_pane_that_was_never_drawn(use, pane):
    @use(tracer.record("asyncio_deadlock"), size=(80, 24))
    async def _(user):
        screen = user.app.screen
        await screen.run_action(f"enter_pane({pane!r})")
        for action in ("select(1)", "seek(-1)", "why", "follow", "activate"):
            await screen.run_action(action)
        await user.press("escape", "end")
        assert "waits for locks['ann']" in user.marked("table")


def test_keys_that_arrive_together_are_typed_in_order(use, pool):
    asked = []

    def rerun(params):
        asked.append(dict(params))
        return pool

    @use(pool, rerun)
    async def _(user):
        await user.burst("w", "backspace", "3", "7", "backspace", "left", "1", "enter")
        await user.until("new run")
        assert asked == [{"LIMIT": "13"}]


def test_a_refused_value_comes_back_to_be_put_right(use, pool):
    asked = []

    def rerun(params):
        asked.append(dict(params))
        if params["TICKS"] == "x":
            raise TracerError("--ticks takes [numbers]")
        return pool

    @use(pool, rerun, size=(80, 24))
    async def _(user):
        await user.press("w")
        await user.press("3", "down", "x", "enter")
        await user.until("--ticks takes [numbers]")
        await user.press("5", "enter")
        await user.until("new run")
        assert asked[-1] == {"LIMIT": "3", "TICKS": "5"}


def test_the_pool_s_story_is_not_cut_at_80_columns(use, pool):
    @use(pool, size=(80, 70))
    async def _(user):
        await user.press("z")
        assert [row.what for row in user.cursor.table if row.what not in user.pane("table")] == []


def test_the_title_has_the_words_that_the_column_cuts(use):
    @use(tracer.record("asyncio_deadlock"), size=(72, 24))
    async def _(user):
        await user.type("colon", "r3")
        assert user.cursor.row.what not in user.marked("table")
        assert f"transfer#1: {user.cursor.row.what}" in user.pane("table")


def test_the_last_column_can_be_removed(use):
    @use(tracer.record("deferred_queue"), watch=["queue"])
    async def _(user):
        await user.type("a", "queue")
        await user.press("d", "u", "end")
        assert user.cursor.watched == []
        await user.type("a", "is_processing")
        assert user.cursor.watched == ["is_processing"]


@pytest.mark.parametrize("opener", ["colon", "w"])
def test_a_dialog_closes_once(use, pool, opener):
    @use(pool, lambda _: pool)
    async def _(user):
        await user.press(opener)
        await user.burst("enter", "enter", "enter")
        await user.press("end")
        assert len(user.app.screen_stack) == 1


def test_types_are_not_listed_as_state(use, record):
    trace = record("""
        from collections import abc
        from typing import Callable, List, Literal, Optional, Tuple, TypeVar
        A, B, C, D, T = list[int], int | None, Optional[int], abc.Callable[[], int], TypeVar("T")
        class Alias: ...
        thing = Alias()
    """)

    @use(trace)
    async def _(user):
        await user.press("end")
        assert user.pane("state").split()[5:] == ["globals", "•thing", "<Alias>"]


def test_what_is_typed_ahead_reaches_the_prompt(use, pool):
    @use(pool)
    async def _(user):
        await user.burst("slash", *"claims", "enter")
        await user.until("Found 'claims'")


def test_the_top_line_names_a_schedule(use):
    @use(tracer.explore("asyncio_race").failure)
    async def _(user):
        assert f"schedule={user.cursor.trace.header.schedule}" in user.screen()


def test_both_queues_show_at_80_columns(use):
    @use(tracer.record("task_queue"), size=(80, 24))
    async def _(user):
        assert user.pane("table").split("\n")[1].split()[-2:] == ["task_queue", "consumer_queue"]


def test_a_finding_leaves_room_for_the_tasks_at_80_by_24(use):
    @use(tracer.record("asyncio_deadlock"), size=(80, 24))
    async def _(user):
        await user.press("T", "up")
        screen = user.screen()
        assert "deadlock: transfer#1 and transfer#2" in screen
        assert "State of transfer#1" in screen
        assert "transfer#1 waits for locks['bob']  line 18" in screen
        assert "transfer#2 waits for locks['ann']  line 18" in screen
        assert "Lanes" in screen
        await user.press("m")
        assert "for a lock that transfer#1 took" in user.screen()


def test_a_note_wraps_wide_and_escaped_text_without_losing_any(use, record):
    @use(record("raise ValueError('界' * 70 + '\\x1b' * 30)"), size=(80, 40))
    async def _(user):
        text = "".join(user.pane("note").split())
        assert "界" * 70 + r"\x1b" * 30 in text


def test_a_cut_file_is_mentioned_once(use, pool):
    @use(Trace(replace(pool.header, missing=5), pool.events))
    async def _(user):
        assert user.screen().count("cut short") == 1


def test_a_tuple_with_too_few_field_names_opens(use, record):
    trace = record("pair = 0")
    at = trace.history("pair")[0][0]
    events = list(trace.events)
    events[at] = replace(events[at], value=Group("Pair", (1, 2), ("left",)))

    @use(Trace(trace.header, events))
    async def _(user):
        await user.press("end", "V", "enter")
        assert ".left" in user.pane("state")


def test_the_pool_s_lesson_is_whole_at_80_columns(use, pool):
    @use(pool, size=(80, 24))
    async def _(user):
        await user.type("slash", "at index 3")
        await user.until("Found")
        assert user.marked("table").endswith("[b, c, d] ['', B, C, D]")


def test_the_row_s_number_and_who_stay_when_scrolling_sideways(use, pool):
    @use(pool, size=(80, 24))
    async def _(user):
        await user.type("slash", "claims task 2")
        await user.until("Found")
        start = user.marked("table").split()[:2]
        await user.press(*["shift+right"] * 20)
        assert user.marked("table").split()[:2] == start
        assert "claims" not in user.marked("table")
        assert "next_index" in user.pane("table")


@pytest.mark.parametrize("name", ["pool_example", "naive_queue"])
def test_the_first_screen_has_the_docstring(use, name):
    trace = tracer.record(name)
    summary = trace.header.sources[0].lines[0].strip('"')

    @use(trace, size=(80, 24))
    async def _(user):
        assert summary in user.screen().split("\n")[1]
        await user.type("colon", "r5")
        assert summary not in user.screen()


def test_help_defines_its_words_without_scrolling(use, pool):
    @use(pool, size=(80, 24))
    async def _(user):
        await user.press("?")
        for term in ("tick", "turn", "step"):
            assert f"{term} {TERMS[term]}" in user.screen()


def test_an_edit_is_noticed_until_the_program_runs_again(use, script, monkeypatch):
    monkeypatch.setattr("tracer.tui.what_if._SECONDS_BETWEEN_LOOKS", 0.01)
    edited = tracer.record(script("print('new')"))
    trace = tracer.record(path := script("print('old')"))

    @use(trace, lambda _: edited, folders=[path.parent], size=(80, 24))
    async def _(user):
        path.write_bytes(b"\xef\xbb\xbfprint('old')")  # The same text, saved another way.
        await user.pilot.pause(0.05)
        assert "edited" not in user.screen()
        script("print('new')")
        await user.until("script.py has been edited")
        await user.press("r")
        await user.until("new run")
        assert "edited" not in user.screen()
