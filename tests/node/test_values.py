"""How JavaScript's values are recorded and read."""

import pytest

from tracer import Limits
from tracer.table import Table
from tracer.trace.masking import masked
from tracer.trace.show import show


def shown(trace, name):
    return show(trace, trace.state_at(-1).globals[-1].variables[name], len(trace) - 1, 100)


def test_values_read_as_javascript(run):
    values = {
        "undefined": "undefined",
        "[null, true, NaN, -0, -Infinity, 1.5, 2n]": "[null, true, NaN, -0, -Infinity, 1.5, 2n]",
        "[1, , 3]": "[1, _, 3]",
        "({ a: 1, 'b c': {}, get d() {} })": "{a: 1, 'b c': {}, d: <getter>}",
        "new Map([[1, 'a'], [true, 'b']])": "Map {1: 'a', true: 'b'}",
        "new Set([1])": "Set {1}",
        "new (class Point { x = 1; #y = 2 })()": "Point {x: 1, #y: 2}",
        "new Uint8Array(2).fill(7)": "[7, 7]",
        "[new TypeError('no'), /a/g, Symbol('s')]": "[TypeError: no, /a/g, Symbol(s)]",
        "new Date(0)": "1970-01-01T00:00:00.000Z",
        "Promise.resolve(4)": "<fulfilled: 4>",
        "new AbortController()": "<AbortController>",
        "new Proxy({}, {})": "<Proxy>",
        "function named() {}": "<function named>",
        "'\\ud800'": "'\ufffd'",
    }
    trace = run("".join(f"const v{at} = {code};\n" for at, code in enumerate(values)))
    assert [shown(trace, f"v{at}") for at in range(len(values))] == list(values.values())


def test_a_promise_changes_where_it_is_settled(run):
    trace = run(
        """
        let settle;
        const promise = new Promise((resolve) => (settle = resolve));
        settle([1]);
        settle(2);
        """
    )
    (step, before), (settled, after) = trace.history("promise")
    assert (before.state, after.value, trace.index.spots[settled].line) == ("pending", [1], 3)


def test_each_closure_of_a_loop_sees_its_own_variable(run):
    def seen(keyword):
        trace = run(f"for ({keyword} i = 0; i < 3; i++) setTimeout(() => console.log(i));")
        return [trace.state_at(step).variables["i"] for step in trace.index.outputs]

    assert (seen("let"), seen("var")) == ([0, 1, 2], [3, 3, 3])


def test_what_a_library_changes_later_is_seen(write, run):
    write("exports.fill = (o) => setTimeout(() => (o.inner.done = true), 5)", "node_modules/x.js")
    trace = run("const state = { inner: {} };\nrequire('x').fill(state);")
    assert [value for _, value in trace.history("state")] == [
        {"inner": {}},
        {"inner": {"done": True}},
    ]


def test_large_values_are_cut(run):
    trace = run("const text = 'ab'.repeat(50), list = Array(1e9);", limits=Limits(text=6))
    assert shown(trace, "text") == "'ababab… (100 in all)"
    assert shown(trace, "list") == "<Array of 1000000000 items>"


def test_comments_word_the_rows(run):
    trace = run(
        """
        const text = "// trace: not a comment";
        for (const n of [1, 2]) { // trace: takes {n}
          const twice: number = await Promise.resolve(
            2 * n,
          ); // trace: gets {twice}
        }
        // trace: stands alone
        if (!text) throw 1;
        """,
        "program.ts",
    )
    words = " | ".join(row.what for row in Table(trace))
    assert [each for each in ("takes 1", "gets 2", "takes 2", "gets 4") if each not in words] == []
    assert "alone" not in words and "not a comment" not in words and "{n}" not in words


@pytest.mark.parametrize(
    "code",
    [
        "const apiKey: string = 'SECRET'; console.log(`using ${apiKey}`)",
        "if (0) connect({ user: 'é', password: 'SECRET' })",
        "class Db { #password = `SECRET` }",
        "function open(password = process.env.NOT_SET ?? 'SECRET') {}",
        "if (0) headers.set('Authorization', 'SECRET')",
        "if (0) config['api_key'] = 'SECRET'",
        "const word = 'SECRET'; if (0) connect({ password: word })",
        "// password: SECRET",
    ],
)
def test_a_secret_is_masked(code, run, tmp_path):
    trace = run(code.replace("SECRET", "hunter2xyz") + "\nconst kept = 'plain';", "program.ts")
    hidden = masked(trace)
    assert "hunter2" not in repr((hidden.header, list(hidden.events)))
    assert (
        "'plain'" in hidden.header.sources[0].text and "[masked]" in hidden.header.sources[0].text
    )


def test_a_date_follows_its_setters(run):
    trace = run("const day = new Date(0), plan = { day };\nplan.day.setUTCDate(2);")
    first, second = "1970-01-01T00:00:00.000Z", "1970-01-02T00:00:00.000Z"
    assert [value for _, value in trace.history("day")] == [first, second]
    assert shown(trace, "plan") == f"{{day: {second}}}"
