from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tracer.trace.display import clip, safe, seconds, width_of


def test_escapes_become_visible():
    assert safe("\x1b[2J\r\n\x9b\u202eé漢") == r"\x1b[2J\r\n\x9b\u202eé漢"


@settings(derandomize=True, deadline=None)
@given(st.text("ab 漢e\u0301…"), st.integers(0, 12))
def test_clip_cuts_only_what_is_too_wide(text, width):
    assert cell_len(clip(text, width)) <= width
    if cell_len(text) <= width and len(text) <= 4 * width:
        assert clip(text, width) == text


def test_a_joined_emoji_is_measured_and_cut_as_one():
    astronaut = "👩\u200d🚀"
    assert width_of(safe(astronaut)) == cell_len(astronaut)
    assert clip(astronaut * 3, cell_len(astronaut) + 1) == astronaut + "…"


def test_seconds():
    assert [seconds(n) for n in (0, 10**10, 250 * 10**6, 1)] == [
        "0s",
        "10s",
        "0.25s",
        "0.000000001s",
    ]
