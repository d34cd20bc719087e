"""Predict mode in the stepper: a move forward stops at each question on the way."""

from tracer.navigation.cursor import Cursor
from tracer.navigation.jump import Jump
from tracer.navigation.questions import Question, question_between


class Quiz:
    """Keeps the cursor's horizon, which only moves on by stepping."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        cursor.hide_future()
        self.question: Question | None = None
        self.right = self.asked = 0
        self._goal = Jump(cursor.step)

    def approach(self, goal: Jump) -> Jump | None:
        """The move itself if it may be made. If not, there is now a `question`."""
        cursor = self._cursor
        self.question = None
        if goal.step > cursor.last_shown:
            self._goal = goal
            self.question = question_between(cursor.trace, cursor.last_shown, goal.step)
            if self.question:
                return None
            cursor.horizon = goal.step
        return goal

    def answer(self, question: Question, choice: int | None) -> Jump:
        """Score a choice, or None for a pass, and go as far as gives no other answer away."""
        self.asked += choice is not None
        self.right += choice == question.answer
        self.question = None
        has_more = question_between(self._cursor.trace, question.step, self._goal.step)
        goal = Jump(question.step) if has_more else self._goal
        self._cursor.horizon = goal.step
        return goal
