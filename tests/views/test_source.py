import pytest

from tracer.trace.header import Header, Parameter, Source
from tracer.views.source import changed_parameters, docstring, highlight

TYPESCRIPT = """\
/**
 * Runs a pool.
 *
 * It keeps the
 * order.
 */
export const LIMIT: number = 2; // it's two
async function pool(text = `a
b`) {\tawait text; }
"""


def with_role(source, wanted):
    return [text for line in highlight(source) for text, role in line if role == wanted and text]


@pytest.mark.parametrize("path", ["pool.py", "pool.ts", "pool.MJS", "pool"])
@pytest.mark.parametrize("text", [TYPESCRIPT, "", "'''open\n\n", "\n\nx = (\r\n\x00界 /*"])
def test_highlighting_keeps_every_character(path, text):
    source = Source(path, text)
    lines = ["".join(text for text, _ in line) for line in highlight(source)]
    assert lines == [line.expandtabs(4) for line in source.lines]


def test_each_language_has_its_own_keywords_and_comments():
    typescript = Source("pool.ts", TYPESCRIPT)
    assert {"export", "const", "function", "await"} <= set(with_role(typescript, "keyword"))
    assert "// it's two" in with_role(typescript, "muted")
    assert "".join(with_role(typescript, "string")) == "`ab`"
    python = Source("pool.py", "def const(): return 7 // 2  # half")
    assert with_role(python, "keyword") == ["def", "return"]
    assert with_role(python, "muted") == ["# half"]


@pytest.mark.parametrize(
    ("path", "text", "paragraphs", "lines"),
    [
        ("a.ts", TYPESCRIPT, ["Runs a pool.", "It keeps the order."], range(1, 7)),
        ("a.js", "#!/bin/node\n// One\n// two.\n\n// Not.\nx()", ["One two."], range(2, 4)),
        ("a.js", "x() // Not.", [], range(0)),
        ("a.py", '# Not.\n"""One.\n\n  Two\n  too."""\n', ["One.", "Two too."], range(2, 6)),
        ("a.py", '"-".join(x)', [], range(0)),
        ("a.py", 'f"{x}"', [], range(0)),
        ("a.py", "", [], range(0)),
    ],
)
def test_the_docstring(path, text, paragraphs, lines):
    found = docstring(Source(path, text))
    assert (found.paragraphs, found.lines) == (paragraphs, lines)


def test_a_changed_parameter_is_found_in_typescript():
    header = Header(
        "a.ts", (Source("a.ts", TYPESCRIPT),), parameters=(Parameter("LIMIT", "2", "1"),)
    )
    assert changed_parameters(header) == {7: "1"}
