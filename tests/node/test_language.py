"""Rewritten code does what the original does, in each corner of the language."""

import subprocess

import pytest

import tracer
from tracer.runner.program import find_program
from tracer.trace import events as ev

SCRIPTS = {
    "no semicolons": """
        let a = 1, b
        const list = [1, 2]
        ;[a, b] = list
        let c
        ;[c] = [3]
        a++
        b--
        do a++; while (a < 4) b++
        function f() { return
          a }
        const h = () => {
        } // ends here
        [...list].forEach(h)
        const i = async () => {}
        (() => console.log(h.name))()
        const g = x => x
        if (a) b = 5
        else b = 6
        console.log(a, b, c, f(), g(1), a /b/ 1)
    """,
    "names of functions": """
        const a = () => {}; let b; b = function () {}; const [c = () => {}] = [];
        const o = { d: () => {}, e() {}, get f() { return 1 } }; const G = class {};
        console.log(a.name, b.name, c.name, o.d.name, o.e.name, G.name, ((x, y = 1) => x).length);
    """,
    "source of functions": """
        function f(a) { for (const x of a) if (x) return x.y = 1; }
        class A { #p = 1; m() { return this.#p } }
        console.log(`${f}`, String(A), (async x => await x) + "", [].push.name, [].push.length);
    """,
    "strict mode": """
        function sloppy() { return typeof this }
        function strict() { "use strict"; return typeof this }
        function alias(a) { arguments[0] = 2; return a }
        undeclared = 5;
        with ({ w: 1 }) console.log(sloppy(), strict(), alias(1), undeclared, w);
    """,
    "hoisting": """
        console.log(early(), typeof later, v);
        function early() { var f = 1; function f() {} return f }
        var later = () => 1, v = 2;
        { function inBlock() { return 3 } }
        try { tdz; let tdz } catch (error) { console.log(error.message, inBlock()) }
    """,
    "labels and switch": """
        outer: for (let i = 0, j; i < 3; i++) inner: for (j of [0, 1, 2]) {
          if (j === 1) continue outer; else if (i === 2) break outer; console.log(i, j)
        }
        a: b: while (true) { break a }
        for (var key in { p: 1 }); for (;;) break;
        switch (key) { case "p": /* through */ default: let z = 1; console.log(z) // end
          case "q": }
    """,
    "classes": """
        class A { static #n = 0; static all = []; #x = 1; y = this.#x++; static { A.all.push(++A.#n) }
          get #twice() { console.log("get"); return 2 } set #twice(v) { console.log("set", v) }
          constructor(z = () => this.y) { this.z = z(); this.#twice = 3; this.#twice++ }
          static has(o) { return #x in o } ["com" + "puted"]() { return new.target } }
        class B extends A { w = 2
          constructor() { const init = () => super(); init(); super.q = 1 } }
        class E extends Error { constructor() { super("no"); this.code = 1 } }
        class L extends Array { sum() { return this.reduce((a, b) => a + b) } }
        const l = L.from([1, 2]); l.push(3);
        console.log(new B(), A.has(new B()), A.all, new E().code, l.sum(), Object.keys(A));
    """,
    "order of evaluation": """
        const log = (x) => (console.log(typeof x), x), o = { a: { b: 1 } };
        const key = { toString() { console.log("key"); return "k" } };
        log(o)[log("x")] = log(1); o[key] = 1; o[log(1), "c"]++; (o.a.b) += 1; o.n ??= log(2);
        let node = { next: null }, first = node; node.next = node = { last: true };
        delete o?.a?.b; delete o.none?.x.y; for (o.i of [7]); ({ r: o.r, ...o.rest } = { r: 1, s: 2 });
        console.log(o, first, (0, eval)("typeof o"), eval("o.i"), String.raw`a${o.i++}\\n`);
    """,
    "generators": """
        function* inner() { try { const got = yield; yield got } finally { console.log("closed") } }
        function* outer() { for (let i = 0; i < 2; i++) { setTimeout(() => i); yield* inner() } }
        const it = outer(); it.next(); console.log(it.next(5), it.return(1));
        const again = inner(); again.next(); try { again.throw(new Error("in")) } catch { }
        const [a, b] = outer(); console.log(a, b, [...outer()].length);
    """,
    "getters and proxies": """
        let calls = 0;
        const traps = new Proxy({}, { get: (_, trap) => (...args) => (calls++, Reflect[trap](...args)) });
        const proxy = new Proxy({ a: 1 }, traps), heir = Object.create(proxy), list = [proxy];
        const o = { get g() { return calls++ }, set g(v) {}, proxy, heir, fn: new Proxy(() => {}, traps) };
        Object.defineProperty(list, 1, { get() { return calls++ }, enumerable: true });
        class Named { static get name() { return calls++ } }
        class M extends Map { forEach() { calls++ } [Symbol.iterator]() { calls++ } }
        const held = [new Named(), new M(), Object.assign(new Error(), { x: 1 })];
        o.g = 1; proxy.b = 2; Object.freeze(o); structuredClone(1, held && {});
        console.log(calls, Reflect.ownKeys(o), Promise.resolve(1));
    """,
    "await before a bracket": """
        (async () => {
          console.log(await (async () => 1)(), await (Promise.resolve([2])).then((x) => x), await`t`);
          console.log(await +3, (await ({ a: 4 })).a, await /x/.test("x"), "await (x)");
        })();
    """,
    "a promise subclass": """
        class Task extends Promise { constructor(f) { super(f); this.id = 1 } }
        (async () => { console.log(await Task.resolve(1).then((x) => x + 1).finally(() => {})) })();
        Promise.any([Promise.reject(1), Task.resolve(2)]).then(console.log);
        Promise.resolve().then(() => console.log("a")).then(() => console.log("b"));
    """,
    "a stack that overflows": """
        const down = (n) => down(n + 1) + 1;
        try { down(0) } catch (error) { console.log(error.name) }
    """,
    "the process": """#!/usr/bin/env node
        console.log(require.main === module, process.argv.length, process.execArgv, this === exports);
        console.log(require("path").basename(__filename), new Error().stack.match(/js:(\\d+)/)[1]);
        process.on("exit", () => console.log("exit"));
        process.stdout.write(Buffer.from("é€\\n"), () => console.log("written"));
        if (process.argv) return;
        console.log("not reached") // no line break""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_prints_what_it_does_on_node(name, as_on_node):
    as_on_node(SCRIPTS[name])


def test_es_and_commonjs_modules_are_traced_and_node_modules_is_not(write, as_on_node):
    write("exports.double = (n) => 2 * n;", "node_modules/lib/index.js")
    write("exports.calls = []; exports.note = (x) => exports.calls.push(x);", "old.cjs")
    write(
        """
        import { early } from "./main.mjs";
        export let count = early();
        await new Promise((resolve) => setTimeout(resolve, 5));
        export default function () { return ++count }
        """,
        "parts/../slow.mjs",
    )
    write("export const late = 1; console.log('late');", "a b/läte.mjs")
    trace = as_on_node(
        """
        import next, { count } from "./slow.mjs";
        import old from "./old.cjs";
        import { double } from "lib";
        export var hoisted;
        export { hoisted as null };
        export function early() { hoisted = 1; return 1 }
        export const a = 1, b = double(next());
        old.note(count);
        const timer = setTimeout(() => console.log("timer"), 2000);
        const { late } = await import("./a b/läte.mjs");
        clearTimeout(timer);
        console.log(b, late, old.calls, import.meta.url.endsWith("main.mjs"), import.meta.main);
        """,
        "main.mjs",
    )
    paths = [source.path for source in trace.header.sources]
    assert paths == ["main.mjs", "slow.mjs", "old.cjs", "a b/läte.mjs"]
    assert list(trace.task_names.values()) == ["script", "slow.mjs"]
    assert trace.state_at(-1).variables["count"] == 2
    assert trace.events[-1] == ev.End(ev.SCRIPT, "returned", None)


def test_await_using_suspends_its_own_task(as_on_node):
    if subprocess.run(["node", "-e", "{ using a = null }"], capture_output=True).returncode:
        pytest.skip("this Node has no `using`")
    trace = as_on_node(
        """
        async function f(n) {
          { await using a = { async [Symbol.asyncDispose]() { await null; console.log("end", n) } }; }
          using b = { [Symbol.dispose]() { console.log("last", n) } };
        }
        Promise.all([f(1), f(2)]);
        Promise.resolve().then(() => {}).then(() => console.log("between"));
        """
    )
    calls = [trace.index.lives[task] for task, name in trace.task_names.items() if name[0] == "f"]
    assert [trace.index.spots[call.spawned].task for call in calls] == [ev.SCRIPT, ev.SCRIPT]


def test_a_package_json_makes_a_file_an_es_module(write, as_on_node):
    write('{"type": "module"}', "package.json")
    source = """
        process.nextTick(() => console.log("tick", typeof require));
        Promise.resolve().then(() => console.log("promise"));
    """
    assert as_on_node(source).output == "promise\ntick undefined\n"


def test_a_require_that_throws_can_be_caught(write, as_on_node):
    write("throw new Error('broken')", "broken.js")
    as_on_node("try { require('./broken') } catch (error) { console.log(error.message) }")


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(ending, tmp_path, run):
    source = "const text = `a\nb`; // é\nconsole.log(text);\n"
    (tmp_path / "saved.js").write_bytes(source.replace("\n", ending).encode("utf-8-sig"))
    assert tracer.record(tmp_path / "saved.js").events == run(source).events


@pytest.mark.parametrize(
    "main", ["import 'my-lib'; import './vendor/a.js'", "require('my-lib'); require('./vendor/a')"]
)
def test_a_package_can_be_included_and_a_folder_excluded(main, write):
    write("1", "node_modules/my-lib/index.js")
    write("1", "vendor/a.js")
    trace = tracer.record(find_program(write(main), include=["my-lib"], exclude=["vendor"]))
    assert [each.path for each in trace.header.sources] == [
        "program.js",
        "node_modules/my-lib/index.js",
    ]


@pytest.mark.parametrize("kind", ["Array", "Object"])
def test_a_to_json_on_a_built_in_prototype_is_only_the_programs(kind, as_on_node):
    as_on_node(f"{kind}.prototype.toJSON = () => 1;\nconsole.log(JSON.stringify([2]));")


COMMENTED = """
    function run(job) {
      return job()
    }
    class Box {
      size = 1
      grow = () => {
        this.size++
      }
      static {
        this.made = true
      }
    }
    const box = new Box, twice = function (n) {
      return 2 * n
    }
    for (const n of [1, 2]) {
      run(box.grow)
    }
    if (box.size) box.size = twice(box.size)
    else throw box
    try {
      run(() => {
        throw box.size
      }
      )
    } catch (size) {
      console.log(size, Box.made)
    }
"""


@pytest.mark.parametrize("comment", [" // note", " /* note */"])
@pytest.mark.parametrize("name", ["program.js", "program.ts"])
def test_a_comment_at_the_end_of_each_line_changes_nothing(comment, name, run):
    trace = run(COMMENTED.lstrip("\n").replace("\n", f"{comment}\n"), name)
    assert (trace.output, trace.events) == ("6 true\n", run(COMMENTED.lstrip("\n"), name).events)
