"""Predict mode in the stepper: a move forward stops at the first question on its way."""

from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import Jump
from tracer.navigation.predict.question import Question
from tracer.navigation.predict.questions import Questions


class Quiz:
    """Keeps the score and the cursor's horizon, which stays at a question until it is answered."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._questions = cursor, Questions()
        self._open: Question | None = None
        self.right = self.asked = 0
        cursor.hide_future()
        self._advance(cursor.step - 1, cursor.step)

    @property
    def question(self) -> Question | None:
        """The open question, if the cursor is at its step."""
        return self._open if self._open and self._open.step == self._cursor.step else None

    def approach(self, goal: Jump) -> Jump:
        """Give the move to make: `goal` itself, or a move to a question that comes before it."""
        if goal.step > self._cursor.last_shown and not self._open:
            self._advance(self._cursor.last_shown, goal.step)
        is_held_up = self._open is not None and goal.step >= self._open.step
        return Jump(self._cursor.last_shown, whole_row=True) if is_held_up else goal

    def answer(self, choice: int | None) -> None:
        """Score a choice for the open question. None passes."""
        self.asked += choice is not None
        self.right += self._open is not None and choice == self._open.answer
        self._open, self._cursor.hides_queues = None, False

    def _advance(self, seen: int, goal: int) -> None:
        """Move the horizon to the goal, or to the first row before it that has a question."""
        cursor, table = self._cursor, self._cursor.table
        rows = map(table.__getitem__, range(table.row_at(seen + 1).position, len(table)))
        while not self._open and (row := next(rows, None)) and row.last <= goal:
            self._open = self._questions.after(table, row)
        cursor.horizon = self._open.step if self._open else goal
        cursor.hides_queues = self._open is not None and self._open.hides_queues
