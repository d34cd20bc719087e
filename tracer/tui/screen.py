"""The stepper's screen, with an action for each key."""

import asyncio
import re
from functools import partial

from textual.binding import Binding
from textual.timer import Timer
from textual.worker import WorkType

from tracer.navigation import causes, moves
from tracer.navigation.jump import Direction, Jump, NavigationError
from tracer.navigation.predict.question import MOST_CHOICES
from tracer.navigation.predict.quiz import Quiz
from tracer.navigation.search import search
from tracer.table import Detail
from tracer.tui import notes
from tracer.tui.keys import ALL_KEYS
from tracer.tui.panes.history import HistoryPane
from tracer.tui.panes.lanes import LanesPane
from tracer.tui.panes.note import NotePane
from tracer.tui.panes.source import SourcePane
from tracer.tui.panes.state import StatePane
from tracer.tui.panes.table import TablePane
from tracer.tui.what_if import WhatIfScreen

_SECONDS_A_ROW = 0.5


class StepperScreen(WhatIfScreen):
    BINDINGS = [
        *ALL_KEYS,
        *(
            Binding(str(n + 1), f"answer({n})", id=f"answer-{n + 1}", priority=True)
            for n in range(MOST_CHOICES)
        ),
    ]
    _player: Timer | None = None
    _search_text = ""

    # Moving

    def action_row(self, direction: Direction) -> None:
        if self.quiz and self.quiz.question and direction > 0:
            self.action_answer(None)
            return
        with self.user_action():
            self.move(Jump(self.cursor.adjacent_row(direction), whole_row=True))

    def action_tick(self, direction: Direction) -> None:
        cursor = self.cursor
        with self.user_action():
            step = moves.by_tick(cursor.trace, cursor.step, direction, cursor.followed)
            self.move(Jump(step, whole_row=cursor.table.detail == "tick"))

    def action_line(self, direction: Direction) -> None:
        cursor = self.cursor
        with self.user_action():
            self.move(Jump(moves.by_line(cursor.trace, cursor.step, direction, cursor.followed)))

    def action_start(self) -> None:
        self._jump_to_row(min(self.cursor.table[0].last, self.cursor.last_shown))

    def action_end(self) -> None:
        self._jump_to_row(self.cursor.last_shown)

    def _jump_to_row(self, step: int) -> None:
        with self.user_action():
            self.cursor.remember()
            self.go_to(Jump(step, whole_row=True))

    def action_go_to(self) -> None:
        self.ask(f"Go to a step (0-{len(self.cursor.trace) - 1}), or a row as in r12", self._go_to)

    def _go_to(self, text: str) -> None:
        trace, table = self.cursor.trace, self.cursor.table
        with self.user_action():
            if not (match := re.fullmatch(r"(r|row|#)?\s*([0-9]{1,18})", text.replace(",", ""))):
                raise NavigationError(
                    f"{text!r} is no step. Type a number, or r and a row's number."
                )
            number = int(match[2])
            if match[1] and not 1 <= number <= len(table):
                raise NavigationError(f"The rows go from 1 to {len(table):,}.")
            if not match[1] and number >= len(trace):
                raise NavigationError(f"The steps go from 0 to {len(trace) - 1:,}.")
            step = table[number - 1].last if match[1] else number
            self.jump(Jump(step, f"At step {step:,}. Press b to return.", whole_row=True))

    def action_play(self) -> None:
        with self.user_action():
            if not self._pause():
                self._player = self.set_interval(_SECONDS_A_ROW, self._play_on)
                self.busy = "playing"

    def _play_on(self) -> None:
        before = self.cursor.step
        if self.is_current and not (self.quiz and self.quiz.question):
            self.action_row(1)
        if self.cursor.step == before or self.cursor.findings:
            self._pause()
            self.show()

    def _pause(self) -> bool:
        player, self._player = self._player, None
        if player:
            player.stop()
            self.busy = ""
        return player is not None

    def action_back(self) -> None:
        with self.user_action():
            self.cursor.back()
            self.note = None

    # Asking

    def action_why(self) -> None:
        with self.user_action():
            self.jump(self.active.why())

    def action_created(self) -> None:
        with self.user_action():
            self.jump(causes.creation_of(self.cursor.trace, self._chosen_task()))

    def action_cancelled(self) -> None:
        with self.user_action():
            self.jump(
                causes.cancellation_of(self.cursor.trace, self._chosen_task(), self.cursor.step)
            )

    def action_follow(self) -> None:
        with self.user_action():
            chosen = self.active.chosen_task()
            is_stop = self.cursor.followed is not None and chosen in (None, self.cursor.followed)
            self.cursor.followed = None if is_stop else self._chosen_task()

    def _chosen_task(self) -> int:
        if (task := self.active.chosen_task()) is None:
            raise NavigationError("No task runs here. Pick one in the tasks pane: T, then ↑ and ↓.")
        return task

    def action_finding(self) -> None:
        with self.user_action():
            self.findings_closed_at = None
            self.jump(self.cursor.next_finding())

    def action_search(self) -> None:
        self.ask("Search rows, values and output", self._search_for)

    def _search_for(self, text: str) -> None:
        self._search_text = text
        self.action_match(1)

    def action_match(self, direction: Direction) -> None:
        if self._search_text:
            work: WorkType[None] = partial(self._match, direction)
            self.run_worker(work, group="search", exclusive=True)
        else:
            self.action_search()

    async def _match(self, direction: Direction) -> None:
        cursor, found = self.cursor, None
        self.show_message("Searching… Press esc to stop.")
        self.show_bars()
        for found in search(
            cursor.table, self._search_text, cursor.step, direction, cursor.last_shown
        ):
            if found is not None:
                break
            await asyncio.sleep(0)
        with self.user_action():
            if found is None or cursor is not self.cursor:
                raise NavigationError(f"Nothing matches {self._search_text!r}.")
            reason = f"Found {self._search_text!r}. Press n for the next, N for the previous."
            self.jump(Jump(found, reason, whole_row=True))

    # Predicting

    def action_predict(self) -> None:
        with self.user_action():
            self.cursor.show_future()
            self.note = None
            self.quiz = None if self.quiz else Quiz(self.cursor)
            if self.quiz:
                self.show_message(
                    "What lies ahead is hidden. Step on with →, and answer as you go."
                )

    def action_answer(self, choice: int | None) -> None:
        if self.quiz and (question := self.quiz.question) and (choice or 0) < len(question.choices):
            with self.user_action():
                self.quiz.answer(choice)
                self.note = notes.answer_note(question, choice)

    # In a pane

    def action_enter_pane(self, id: str) -> None:
        with self.user_action():
            self.minimize()
            if id in ("lanes", "output", "tasks"):
                self._make_room()
            if id in ("lanes", "output"):
                self.cursor.open_history = None
        self.set_focus(self.get_widget_by_id(id))

    def _make_room(self) -> None:
        """Close a diff on a short screen, where it takes the place of the lower panes."""
        if self.has_class("short", "comparing"):
            self.note, self.findings_closed_at = None, self.cursor.step

    def action_select(self, lines: int) -> None:
        if self.active is self.pane(TablePane) and lines in (-1, 1):
            self.action_row(1 if lines > 0 else -1)
            return
        with self.user_action():
            self.jump(self.active.move(lines))

    def action_page(self, direction: Direction) -> None:
        self.action_select(direction * self.active.page_height)

    def action_pan(self, direction: Direction) -> None:
        self.active.pan(direction)

    def action_activate(self) -> None:
        with self.user_action():
            self.jump(self.active.activate())

    def action_seek(self, direction: Direction) -> None:
        with self.user_action():
            self.jump(self.active.seek(direction))

    def action_history(self) -> None:
        with self.user_action():
            self.cursor.history(*self.pane(StatePane).variable)
            self._make_room()
        if self.cursor.open_history:
            self.set_focus(self.pane(HistoryPane))

    def action_watch(self) -> None:
        if self.active is self.pane(StatePane):
            with self.user_action():
                self.cursor.toggle_watch(self.pane(StatePane).variable[1])
        else:
            names = self.cursor.table.watchable()
            self.ask("Watch a variable, or stop watching it", self._watch, names)

    def _watch(self, name: str) -> None:
        with self.user_action():
            self.cursor.toggle_watch(name)

    # The view

    def action_detail(self) -> None:
        with self.user_action():
            following: dict[Detail, Detail] = {"tick": "line", "line": "story"}
            self.cursor.set_detail(following.get(self.cursor.table.detail, "tick"))

    def action_plumbing(self) -> None:
        with self.user_action():
            is_shown = self.cursor.table.detail == "plumbing"
            self.cursor.set_detail("story" if is_shown else "plumbing")

    def action_fold(self) -> None:
        with self.user_action():
            self.cursor.fold()

    def action_enlarge(self) -> None:
        if self.maximized:
            self.minimize()
        else:
            self.maximize(self.active, container=False)

    def action_more(self) -> None:
        if self.pane(NotePane).note:
            self.set_focus(self.pane(NotePane))
            self.action_enlarge()

    def action_rescale(self, direction: Direction) -> None:
        with self.user_action():
            self.pane(LanesPane).rescale(direction)

    def action_next_file(self) -> None:
        with self.user_action():
            self.pane(SourcePane).next_file()

    def action_close(self) -> None:
        with self.user_action():
            self._pause()
            self.workers.cancel_group(self, "search")
            self.note = self.cursor.open_history = None
            self.findings_closed_at = self.cursor.step
            self.set_focus(self.pane(TablePane))

    def action_help(self) -> None:
        from tracer.tui.dialogs.help import Help

        self.open(Help())
