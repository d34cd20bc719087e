"""A question that is asked at the end of a row, and answered by the rows that follow."""

from collections.abc import Hashable
from random import Random

from msgspec import Struct

MOST_CHOICES = 4


class Question(Struct, frozen=True):
    """A multiple-choice question about what follows `step`. `answer` indexes `choices`."""

    step: int
    text: str
    choices: list[str]
    answer: int
    reason: str
    lesson: Hashable
    """Questions with the same lesson apply the same rule."""
    subject: str = ""
    """What the answer is about, which tells two questions of one lesson apart."""
    hides_queues: bool = False
    """Whether the tasks and the queues would give the answer away."""


def shuffled(right: str, wrong: list[str], seed: int) -> tuple[list[str], int]:
    """Mix the right choice with the first wrong ones, and give its position among them."""
    choices = list(dict.fromkeys([right, *wrong]))[:MOST_CHOICES]
    Random(seed).shuffle(choices)
    return choices, choices.index(right)
