"""Chooses the question, if any, to ask after each row."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from tracer.navigation.predict.print_order import print_order_question
from tracer.navigation.predict.question import Question
from tracer.navigation.predict.run_order import run_order_question
from tracer.navigation.predict.timers import timer_question
from tracer.table import Row, Table

_MOST_OF_A_LESSON = 2


class Questions:
    """Remembers what it has asked. A lesson comes up at most twice, about different code."""

    def __init__(self) -> None:
        self._subjects: defaultdict[Hashable, set[str]] = defaultdict(set)

    def after(self, table: Table, row: Row) -> Question | None:
        for question in filter(None, _candidates(table, row)):
            subjects = self._subjects[question.lesson]
            if question.subject not in subjects and len(subjects) < _MOST_OF_A_LESSON:
                subjects.add(question.subject)
                return question
        return None


def _candidates(table: Table, row: Row) -> Iterator[Question | None]:
    """Try each kind of question, the most surprising first."""
    if row.position + 1 < len(table):
        yield timer_question(table, row, fires_on_time=False)
        yield run_order_question(table, row)
        yield print_order_question(table, row)
        yield timer_question(table, row, fires_on_time=True)
