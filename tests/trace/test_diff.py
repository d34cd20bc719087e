import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

import tracer
from tracer.table import Table
from tracer.table.diff import diff
from tracer.trace.align import align
from tracer.trace.file import decode, encode
from tracer.views.diff import write_diff


def written(difference, width=80):
    file = io.StringIO()
    write_diff(difference, file, width=width)
    return file.getvalue()


@pytest.fixture(scope="module")
def limit():
    return diff(tracer.record("pool_example"), tracer.record("pool_example", {"limit": 1}))


def test_the_exercise_is_answered(limit):
    assert limit.parameters == [("limit", "2", "1")]
    assert limit.values == [
        ("peak", "2", "1"),
        ("finished", "['b', 'c', 'd', 'a']", "['a', 'b', 'c', 'd']"),
    ]
    assert "- finished order: b,c,d,a\n" in written(limit)
    assert "+ finished order: a,b,c,d\n" in written(limit)


def test_the_runs_part_where_the_second_worker_starts(limit):
    sides = zip((limit.a, limit.b), limit.divergence.steps, strict=True)
    assert [side.table.row_at(step).who for side, step in sides] == ["worker#2", "pool"]


def test_an_early_shift_leaves_the_rest_aligned(record):
    source = "EXTRA = 0\nif EXTRA: print('first')\nfor n in range(300): print(n)"
    difference = diff(record(source), record(source, {"extra": 1}))
    assert [pair for pair in difference.output if None in pair] == [(None, 0)]
    assert sum(None in pair for pair in difference.rows) <= 3
    assert len(difference.restated) <= 1


def test_wasted_turns_show():
    difference = diff(tracer.record("yielding_queue"), tracer.record("deferred_queue"))
    assert difference.a.idle_ticks > 100 and difference.b.idle_ticks == 0
    assert "Output is the same" in written(difference) and "busy-wait" in written(difference)


def test_a_run_is_like_itself():
    difference = diff(tracer.record("task_queue"), tracer.record("task_queue"))
    assert (difference.divergence, difference.values, difference.parameters) == (None, [], [])
    assert "same story" in written(difference)


def test_long_values_are_shown_where_they_differ(record):
    source = "N = 1\nitems = [0] * 500 + [N * 111] + [0] * 500\nprint('\\x1b[2J' * N)"
    text = written(diff(record(source), record(source, {"n": 2})))
    assert "0, 111, 0" in text and "0, 222, 0" in text and "\x1b" not in text


def test_a_run_that_stops_early_parts_at_its_end(record):
    source = "N = 1\nfor _ in range(N): print('x')"
    short, long = record(source), record(source, {"n": 3})
    assert diff(short, long).divergence.steps[0] == len(short) - 1
    assert "part at row 2" in written(diff(short, long))


@pytest.mark.parametrize("width", [30, 80, 120])
def test_text_fits_the_width(limit, width):
    assert max(map(cell_len, written(limit, width).splitlines())) <= width


def assert_is_alignment(a, b, pairs):
    assert [i for i, _ in pairs if i is not None] == list(range(len(a)))
    assert [j for _, j in pairs if j is not None] == list(range(len(b)))
    assert all(a[i] == b[j] for i, j in pairs if None not in (i, j))


@settings(derandomize=True, deadline=None)
@given(st.text("abc"), st.text("abc"))
def test_alignment_keeps_order_and_pairs_only_equals(a, b):
    assert_is_alignment(a, b, align(a, b))


@pytest.mark.parametrize("kinds", [3, 50, 10**6])
def test_a_few_edits_to_a_long_sequence_leave_nearly_all_matched(kinds):
    chance = random.Random(kinds)
    a = [chance.randrange(kinds) for _ in range(5000)]
    b = list(a)
    for _ in range(10):
        del b[chance.randrange(len(b))]
        b.insert(chance.randrange(len(b)), chance.randrange(kinds))
    pairs = align(a, b)
    assert_is_alignment(a, b, pairs)
    assert sum(None not in pair for pair in pairs) >= 4950


def saved_with(record, word, source="password = WORD\nprint('the word was', password)"):
    return decode(encode(record(source.replace("WORD", repr(word)))))


def test_masked_values_are_never_called_the_same(record):
    text = written(diff(saved_with(record, "zq7Xw-9Kp"), saved_with(record, "Lm4Vb-8N2")))
    assert "Output matches, but for masked values, which may differ" in text
    assert "? the word was [masked]" in text
    assert "password  may differ: '[masked]'" in text
    assert "same" not in text


def test_ordinary_words_that_were_secrets_still_show_a_difference(record):
    text = written(diff(saved_with(record, "elephant"), saved_with(record, "kangaroo")))
    assert "- the word was elephant\n+ the word was kangaroo" in text


def test_a_row_with_a_masked_value_is_not_counted_as_alike(record):
    source = "import asyncio\npassword = WORD\nasync def main():\n  print(password)\n"
    source += "  await asyncio.sleep(1)\n  print(%d)\nasyncio.run(main())"
    text = written(diff(*(saved_with(record, "zq7Xw-9Kp", source % n) for n in (1, 2))))
    assert "1 with masked values (?)" in text


def test_rows_are_numbered_as_in_each_run_s_own_table():
    runs = tracer.record("pool_example"), tracer.record("pool_example", {"limit": 1})
    compared = diff(*runs)
    for side, trace in zip((compared.a, compared.b), runs, strict=True):
        assert [row.what for row in side.table] == [row.what for row in Table(trace)]
    runs = tracer.record("deferred_queue"), tracer.record("yielding_queue")
    assert [len(side.table) for side in (diff(*runs).a, diff(*runs).b)] == [
        len(Table(trace)) for trace in runs
    ]
