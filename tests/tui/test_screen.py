import random
import threading
from pathlib import Path

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

import tracer
from tracer.trace.errors import TracerError
from tracer.trace.header import Header, Source
from tracer.trace.model import Trace
from tracer.tui.app import Stepper
from tracer.tui.keys import ALL_KEYS

FAULTS = Path(__file__).parents[1] / "programs" / "faults"


class Text(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize("size", [(80, 24), (120, 40), (200, 50)], ids="{0[0]}x{0[1]}".format)
def test_pool_screen(use, pool, snapshot, size):
    @use(pool, size=size)
    async def _(user):
        await user.type("slash", "task 2")
        await user.until("Found")
        await user.press("right")
        assert user.screen() == snapshot(extension_class=Text)


def test_to_the_end_and_back_at_80_by_24(use, pool):
    @use(pool, size=(80, 24))
    async def _(user):
        assert user.pane("table").split("\n")[1].split()[-2:] == ["finished", "results"]
        start = user.screen()
        await user.press("end")
        assert "prints » peak concurrency: 2" in user.marked("table")
        assert "peak concurrency: 2" in user.pane("output")
        await user.press("right")
        assert "This is the end of the run" in user.screen()
        await user.press("left")
        assert "peak concurrency" not in user.pane("output")
        await user.press("home")
        assert user.screen() == start


@pytest.mark.parametrize("seed", range(3))
def test_any_path_of_keys_shows_what_going_straight_there_shows(use, pool, seed):
    trace = [pool, tracer.record("pool_errors"), tracer.record(FAULTS / "crawler_join.py")][seed]
    chance, seen = random.Random(seed), []
    keys = [*"llllhh][.,ycbGg", "pagedown", "pageup", "enter", "d"]

    def look(user):
        # The panes are tall enough for all their lines, so how they were scrolled is no matter.
        return [user.pane(id).rstrip() for id in ("source", "state", "tasks", "output")]

    @use(trace, size=(80, 240))
    async def _(user):
        for _ in range(4):
            await user.press(*chance.choices(keys, k=6), "escape")
            cursor = user.cursor
            seen.append((cursor.step, (cursor.focus, cursor.since, cursor.inspected), look(user)))

    @use(trace, size=(80, 240))
    async def _(user):
        for step, marks, panes in reversed(seen):
            cursor = user.cursor
            with user.app.screen.user_action():
                cursor.go(step)
                # What is pointed at is the only thing that may depend on the last key.
                cursor.focus, cursor.since, cursor.inspected = marks
            await user.press("escape")
            assert look(user) == panes


def test_detail_and_unfolding_keep_the_place(use, pool):
    @use(pool)
    async def _(user):
        await user.type("colon", "r8")
        step, rows = user.cursor.step, len(user.cursor.table)
        for detail in ("tick", "line", "story"):
            await user.press("d")
            assert f"by {detail}" in user.pane("table").lower()
            assert user.cursor.step == step
        await user.press("enter")
        assert len(user.cursor.table) > rows
        await user.press("u")
        assert len(user.cursor.table) == rows


def test_why_leads_to_the_cause_and_b_returns(use, pool):
    @use(pool)
    async def _(user):
        await user.type("slash", "at index 1")
        await user.until("Found")
        here = user.marked("table")
        await user.press("y")
        assert "worker#2 woke because b returned." in user.screen()
        assert "return name.upper()" in user.marked("source")
        await user.press("c")
        assert "worker#2 created b" in user.screen()
        await user.press("b", "b")
        assert user.marked("table") == here


def test_following_stays_in_one_task(use, pool):
    @use(pool)
    async def _(user):
        await user.type("slash", "task 0")
        await user.until("Found")
        await user.press("f")
        for _ in range(3):
            await user.press("right")
            assert "State of worker#1" in user.pane("state")
        assert "at index 0" in user.marked("table")
        assert "worker#1 does not run later" in user.screen()


def test_a_variable_s_changes_history_and_watching(use, pool):
    @use(pool)
    async def _(user):
        await user.press("V", "down", "down", ">", ">")
        assert user.cursor.step == pool.history("finished")[2][0]
        assert "['b', 'c', 'd', 'a']" in user.pane("history")
        assert user.marked("history").endswith("['b', 'c']")
        await user.press("enter")
        assert "[1]" in user.pane("state")
        await user.press("<")
        assert user.cursor.step == pool.history("finished")[1][0]
        await user.press("a")
        assert "finished" not in user.cursor.watched
        await user.press("escape")
        await user.type("a", "finished")
        assert "finished" in user.cursor.watched
        await user.type("a", "nope")
        assert "nope" in user.screen()


def test_running_to_a_line_and_from_output_to_its_print(use, record):
    trace = record("""
        for n in range(3):
            print("n is", n)
        print("done")
    """)

    @use(trace)
    async def _(user):
        await user.press("end", "O", "up", "up", "enter")
        assert user.cursor.state.variables["n"] == 1
        await user.press("S", ">")
        assert user.cursor.state.variables["n"] == 2
        await user.press("<", "<")
        assert user.cursor.state.output == "n is 0\n"
        await user.press("<")
        assert "Line 2 does not run earlier" in user.screen()


def test_the_mouse(use, pool):
    @use(pool)
    async def _(user):
        await user.pilot.click("#table", offset=(10, 5))
        await user.press()
        assert user.cursor.row.position == 3
        await user.pilot.click("#lanes", offset=(60, 3))
        await user.press()
        assert user.cursor.step > len(pool) * 3 // 4


def test_playing_stops_at_the_end(use, pool, monkeypatch):
    monkeypatch.setattr("tracer.tui.screen._SECONDS_A_ROW", 0.01)

    @use(pool)
    async def _(user):
        await user.press("end", "left", "left", "space")
        await user.until("This is the end")
        assert user.cursor.step == len(pool) - 1
        assert "playing" not in user.screen()


def test_what_if_does_not_freeze_and_flips_at_the_parting(use, pool):
    other, asked, may_end = tracer.record("pool_example", {"limit": 1}), [], threading.Event()

    def rerun(params):
        asked.append(dict(params))
        may_end.wait(30)
        return other

    @use(pool, rerun)
    async def _(user):
        await user.type("w", "1")
        await user.press("right")
        assert "running again" in user.screen()
        assert user.cursor.row.position == 1
        may_end.set()
        await user.until("2 → 1")
        assert user.cursor.trace is other
        await user.press("o")
        assert "claims task 1" in user.marked("table")
        await user.press("o", "S", *["pageup"] * 4, "pagedown", "up", "up")
        assert "LIMIT = 2 ◂ this run: 1" in user.pane("source")
        await user.press("r")
        await user.until("- the run before  + this run")
        assert asked == [{"LIMIT": "1"}] * 2


def test_a_failed_rerun_says_why_and_keeps_the_trace(use, pool):
    def rerun(params):
        raise TracerError("pool.py:3: invalid syntax [bold]")

    @use(pool, rerun)
    async def _(user):
        await user.press("r")
        await user.until("pool.py:3: invalid syntax [bold]")
        assert user.cursor.trace is pool


def test_a_saved_trace_says_how_to_ask_what_if(use, pool):
    @use(pool, size=(80, 24))
    async def _(user):
        await user.press("w")
        assert "tracer step pool_example --limit VALUE" in user.screen()


def test_predicting_hides_what_is_ahead(use, pool):
    @use(pool, predict=True)
    async def _(user):
        await user.press("end")
        assert user.cursor.row.position == 0
        assert "claims task 0" not in user.pane("table")
        assert "worker" not in user.pane("lanes")
        await user.type("colon", "200")
        assert "That lies ahead" in user.screen()
        while "Which of these" not in user.screen():
            await user.press("right")
        assert "microtasks" not in user.screen()
        await user.press("left")
        assert "Which of these" not in user.screen()
        await user.press("]", "]", "]")
        (choice,) = (n for n in "1234" if f" {n}  b (" in user.pane("note"))
        await user.press(choice)
        assert "✓ Right: b" in user.pane("note")
        assert "b needs 1, and a 10" in user.pane("note")
        assert "1 of 1 right" in user.screen()
        assert "microtasks" in user.pane("tasks")
        await user.press("right")
        assert "returns 'B'" in user.marked("table")
        while "Which of these" not in user.screen():
            await user.press("right")
        await user.press("right")
        assert "The answer: worker#2" in user.pane("note")
        assert "1 of 1 right" in user.screen()


def test_a_question_hides_the_queues_columns(use):
    @use(tracer.record("event_loop_puzzle"), predict=True, watch=["microtasks"])
    async def _(user):
        while "Which of these" not in user.screen():
            await user.press("right")
        assert user.marked("table").count("?") == 1
        await user.press("1")
        assert "?" not in user.marked("table")


def test_predicting_hides_a_docstring_that_tells_the_end(use):
    @use(tracer.record("naive_queue"), predict=True, size=(160, 160))
    async def _(user):
        while "due at 15s. Does it fire?" not in user.screen():
            assert "cannot fire" not in user.screen()
            assert "starvation" not in user.screen()
            await user.press("right")
        await user.press("p")
        assert "cannot fire" in user.pane("source")


def test_nested_calls_show_as_a_call_stack(use, pool):
    @use(pool)
    async def _(user):
        await user.type("slash", "claims task 0")
        await user.until("Found")
        assert "call stack script › pool › worker#1" in user.pane("tasks")
        await user.type("slash", "returns 'B'")
        await user.until("call stack empty")


def test_it_opens_on_a_finding_with_the_dead_task_s_locals(use):
    @use(tracer.record(FAULTS / "chat_archive.py"), size=(80, 24))
    async def _(user):
        assert "chat_archive.py:16: lost-exception" in user.pane("note")
        assert "✗" in user.marked("table")
        assert user.marked("source").startswith("16 ")
        assert "message" in user.pane("state")
        await user.press("escape")
        assert "lost-exception" not in user.screen()
        await user.press("home", "!")
        assert "lost-exception" in user.screen()


def test_a_waiting_task_shows_its_chain_of_awaits(use, record):
    trace = record("""
        import asyncio
        async def inner(depth):
            await asyncio.sleep(5)
        async def outer(label):
            await inner(2)
        async def main():
            task = asyncio.create_task(outer("x"))
            await asyncio.sleep(1)
            print("stop")
            task.cancel()
            await asyncio.wait([task])
        asyncio.run(main())
    """)

    @use(trace)
    async def _(user):
        await user.press("O", ">", "T", "down")
        words = user.pane("state").replace("•", "").split()
        assert " ".join(words[5:]) == "inner(), line 3 depth 2 outer(), line 5 label 'x'"
        await user.press("x")
        assert "main cancelled outer at line 10." in user.screen()


def test_hostile_long_and_wide_text_stays_text(use, record, tmp_path):
    (tmp_path / "helper.py").write_text("def twice(word):\n\treturn word * 2\n")
    trace = record(f"""
        import helper
        名前 = "[bold red]界[/]\\x1b[2J"
        名前 = helper.twice(名前)  # {"long " * 100}
        print(名前 * 50)
    """)

    @use(trace, size=(80, 24), detail="line")
    async def _(user):
        titles = set()
        while user.cursor.step < len(trace) - 1:
            await user.press("right")
            strips = user.app.screen._compositor.render_strips()
            assert {strip.cell_length for strip in strips} == {80}
            assert "\x1b" not in user.screen()
            titles.add(user.pane("source").split()[1])
        assert titles == {"script.py", "helper.py"}
        assert "[bold red]界[/]\\x1b[2J" in user.pane("output")


def test_an_empty_trace():
    with pytest.raises(TracerError, match="nothing.py has no steps"):
        Stepper(Trace(Header("nothing.py", (Source("nothing.py", ""),)), []))


def test_no_key_breaks_on_an_empty_program_in_a_tiny_window(use, record):
    @use(record(""), size=(12, 5))
    async def _(user):
        for key in ALL_KEYS:
            if key.id not in ("quit", "palette", "theme"):
                await user.press(key.key.split(",")[0])
                if len(user.app.screen_stack) > 1:
                    await user.press("escape")
        assert user.app.is_running


def test_help_and_the_palette_have_every_action(use, pool):
    @use(pool, size=(120, 60))
    async def _(user):
        titles = {command.title for command in user.app.get_system_commands(user.app.screen)}
        assert titles >= {key.description for key in ALL_KEYS}
        await user.press("?")
        assert [key.id for key in ALL_KEYS if key.description not in user.screen()] == []
        await user.press("escape", "ctrl+p", *"the end")
        await user.until("Key: end G")
        await user.press("enter")
        await user.until("peak concurrency: 2")


def test_a_key_shows_the_plumbing_and_folds_it_again(use, pool):
    @use(pool)
    async def _(user):
        for key, detail in [("P", "plumbing"), ("P", "story"), ("P", "plumbing"), ("d", "tick")]:
            await user.press(key)
            assert user.cursor.table.detail == detail


def test_the_state_keeps_what_changed_in_a_large_value(use, record):
    @use(record("scores = [0] * 500\nscores[250] = 'new'\nprint()"))
    async def _(user):
        await user.press("right")
        assert "new" in user.pane("state")
