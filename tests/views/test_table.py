import csv
import io
import json

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

import tracer
from tracer.table import DETAILS, Table
from tracer.trace.errors import TracerError
from tracer.views.table import FORMATS, write_table

HOSTILE = ["[bold]x[/]", "a|b", "a\\|b", "<script>", "=1+1", "`c` *d* _e_", "漢字" * 30, "&amp;"]


def written(table, format="text", **options):
    file = io.StringIO()
    write_table(table, format, file, **options)
    return file.getvalue()


@pytest.fixture
def hostile(record):
    return Table(
        record(f"""
            for text in {[*HOSTILE, chr(27) + "[2J"]!r}:
                print(text)  # trace: {{text}}
            print("\\x1b[2J\\x9b")
        """)
    )


@pytest.fixture(scope="module")
def pool():
    return Table(tracer.record("pool_example"))


def test_eighty_columns_hold_the_pool(pool):
    lines = written(pool, width=80).splitlines()
    assert lines[1].split() == [
        "#",
        "who",
        "what",
        "happens",
        "index",
        "running",
        "peak",
        "finished",
    ]
    assert any("» finished order: b,c,d,a" in line for line in lines)
    assert "no room for results, next_index" in lines[-1]


def test_output_has_a_column_where_there_is_room(pool):
    assert written(pool, width=200).splitlines()[1].endswith("output")


@pytest.mark.parametrize("width", [30, 47, 80, 120])
def test_text_fits_the_width(hostile, width):
    tables = [hostile, *(Table(tracer.record("asyncio_deadlock"), detail) for detail in DETAILS)]
    for table in tables:
        assert max(map(cell_len, written(table, width=width).splitlines())) <= width


def test_colour_is_for_a_terminal_without_no_color(pool, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def is_coloured(file):
        write_table(pool, "text", file)
        return "\x1b[" in file.getvalue()

    monkeypatch.delenv("NO_COLOR", raising=False)
    assert is_coloured(Terminal()) and not is_coloured(io.StringIO())
    monkeypatch.setenv("NO_COLOR", "1")
    assert not is_coloured(Terminal())


@pytest.mark.parametrize("format", FORMATS)
def test_no_escape_gets_through(hostile, format):
    assert not {"\x1b", "\x9b"} & set(written(hostile, format))


def test_markdown_renders_the_text_that_was_printed(hostile):
    tokens = MarkdownIt().enable("table").parse(written(hostile, "markdown"))
    cells = [token.children for token in tokens if token.type == "inline"]
    width = 5  # The number, who, what, `text` and output.
    assert len(cells) == width * (len(hostile) + 1)
    rows = [cells[at : at + width] for at in range(width, len(cells), width)]
    for text, (_, _, what, _, output) in zip(HOSTILE, rows, strict=False):
        assert [(part.type, part.content) for part in output] == [("code_inline", text)]
        assert [part.type for part in what] == ["text"] and text[:40] in what[0].content


def test_csv_holds_no_formula(hostile):
    rows = list(csv.DictReader(io.StringIO(written(hostile, "csv"))))
    assert [row["output"] for row in rows[:5]] == [*HOSTILE[:4], "'=1+1"]
    assert not any(text.startswith("=") for row in rows for text in row.values())


def test_json_has_every_row_and_the_exact_output(hostile):
    data = json.loads(written(hostile, "json"))
    assert [row["what"] for row in data["rows"]] == [row.what for row in hostile]
    assert "".join(row["output"] for row in data["rows"]) == hostile.trace.output


@pytest.mark.parametrize("format", FORMATS)
def test_a_finding_is_marked(format):
    assert "starvation" in written(Table(tracer.record("naive_queue")), format)


def test_an_unknown_format_lists_the_real_ones(pool):
    with pytest.raises(TracerError, match="text, markdown, csv, json"):
        written(pool, "xml")


def test_csv_keeps_negative_numbers_numbers(record):
    table = Table(record("for x in (-1e-07, -2.5, -3, -1e300):\n    print('-1+1', '-1e5x')"))
    rows = list(csv.DictReader(io.StringIO(written(table, "csv"))))
    assert [float(row["x"]) for row in rows] == [-1e-07, -2.5, -3, -1e300]
    assert rows[0]["output"].startswith("'-1+1")


def test_markdown_puts_no_backslash_in_a_url(record):
    url = "https://example.org/~a/_b_?x=1&y=[2]"
    text = written(Table(record(f"x = 1  # trace: gets '{url}' *now*")), "markdown")
    assert f"'`{url}`' \\*now\\*" in text


def test_a_long_queue_lists_its_jobs_under_each_other(record):
    trace = record("from tracer.js import *\nfor ms in 'abc':\n    set_timeout(print, ord(ms))")
    lines = written(Table(trace, watch=["timers"]), width=80).splitlines()
    assert any(line.endswith(" 0.098s: print,") for line in lines)
    assert any(line.endswith(" 0.099s: print]*") for line in lines)
