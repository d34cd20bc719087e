"""Lines up two sequences, in time that is nearly linear however much they differ or repeat."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

Pair = tuple[int | None, int | None]
"""A position on each side. None where the other side's item has no match."""

_SMALL = 40_000
"""Up to this product of two lengths, the best match is searched for."""
_RUN = 12
_DEEPEST = 4


def align(a: Sequence[Hashable], b: Sequence[Hashable]) -> list[Pair]:
    """Every position of both sides, in order. Items that share a pair are equal."""
    pairs: list[Pair] = []
    matches = [(-1, -1), *_matches(a, b, range(len(a)), range(len(b)), 0), (len(a), len(b))]
    for (last_a, last_b), (at_a, at_b) in pairwise(matches):
        pairs += [(position, None) for position in range(last_a + 1, at_a)]
        pairs += [(None, position) for position in range(last_b + 1, at_b)]
        pairs.append((at_a, at_b))
    return pairs[:-1]


def _matches(
    a: Sequence[Hashable], b: Sequence[Hashable], left: range, right: range, depth: int
) -> Iterator[tuple[int, int]]:
    most, head, tail = min(len(left), len(right)), 0, 0
    while head < most and a[left[head]] == b[right[head]]:
        head += 1
    while head + tail < most and a[left[-1 - tail]] == b[right[-1 - tail]]:
        tail += 1
    yield from zip(left[:head], right[:head], strict=True)
    inner_a, inner_b = left[head : len(left) - tail], right[head : len(right) - tail]
    if len(inner_a) * len(inner_b) > _SMALL:
        if depth < _DEEPEST:
            yield from _around_anchors(a, b, inner_a, inner_b, depth)
    elif inner_a and inner_b:
        matcher = SequenceMatcher(None, [a[i] for i in inner_a], [b[i] for i in inner_b], False)
        for i, j, size in matcher.get_matching_blocks():
            yield from zip(inner_a[i : i + size], inner_b[j : j + size], strict=True)
    yield from zip(left[len(left) - tail :], right[len(right) - tail :], strict=True)


def _around_anchors(
    a: Sequence[Hashable], b: Sequence[Hashable], left: range, right: range, depth: int
) -> Iterator[tuple[int, int]]:
    """Match long ranges piece by piece: first at equal runs of items, then in the gaps between."""
    anchors = _anchors(a, b, left, right, 1 if depth else _RUN)
    start_a, start_b = left.start, right.start
    for i, j in anchors:
        if start_a < i and start_b < j:
            yield from _matches(a, b, range(start_a, i), range(start_b, j), depth + 1)
        yield i, j
        start_a, start_b = i + 1, j + 1
    yield from _matches(a, b, range(start_a, left.stop), range(start_b, right.stop), depth + 1)


def _anchors(
    a: Sequence[Hashable], b: Sequence[Hashable], left: range, right: range, size: int
) -> list[tuple[int, int]]:
    """Pair each run's nth occurrence on one side with its nth on the other.

    Runs that occur equally often on both sides are preferred.
    """
    positions: defaultdict[Hashable, list[int]] = defaultdict(list)
    for j in reversed(right):
        positions[tuple(b[j : j + size])].append(j)
    runs = {i: tuple(a[i : i + size]) for i in left}
    counts = Counter(runs.values())
    guides = [i for i, run in runs.items() if counts[run] == len(positions[run])] or left
    return _longest_rising([(i, positions[runs[i]].pop()) for i in guides if positions[runs[i]]])


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second numbers rise, by patience sorting."""
    tops: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(tops, j)
        tops[length : length + 1] = [j]
        lengths.append(length)
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tops) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]
