"""Predicting: moving ahead stops at each question on the way."""

from tracer.tui.navigation.jump import Jump
from tracer.tui.navigation.questions import Question, question_between
from tracer.tui.navigation.walk import Walk


class Quiz:
    """Keeps the walk's horizon, which only moves on by stepping."""

    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        walk.hide_what_is_ahead()
        self.question: Question | None = None
        self.right = self.asked = 0
        self._goal = Jump(walk.step)

    def approach(self, goal: Jump) -> Jump | None:
        """The move itself if it may be made. If not, there is now a `question`."""
        walk = self._walk
        self.question = None
        if goal.step > walk.last_shown:
            self._goal = goal
            self.question = question_between(walk.trace, walk.last_shown, goal.step)
            if self.question:
                return None
            walk.horizon = goal.step
        return goal

    def answer(self, question: Question, choice: int | None) -> Jump:
        """Score a choice, or None for a pass, and go as far as gives no other answer away."""
        self.asked += choice is not None
        self.right += choice == question.answer
        self.question = None
        has_more = question_between(self._walk.trace, question.step, self._goal.step)
        goal = Jump(question.step) if has_more else self._goal
        self._walk.horizon = goal.step
        return goal
