import re

import pytest

from tracer import Limits

SLEEP = "const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));\n"

FAULTY = {
    "a throw at the top": ("error", "const o = {};\no.a.b = 1; // here", "TypeError: Cannot set"),
    "a throw in a timer": (
        "error",
        "setTimeout(() => {\n  throw 'text'; // here\n}, 5);",
        "'text'",
    ),
    "a throw after a top-level await": (
        "error",
        "await null;\nfunction f() {\n  throw new RangeError('far'); // here\n}\nf();",
        "RangeError: far",
    ),
    "a missing package": ("error", "\nrequire('absent'); // here", "Cannot find module 'absent'"),
    "a missing import": ("error", "//\nimport './absent.js'; // here", "Cannot find module"),
    "a missing export": ("error", "//\nimport { no } from 'node:fs'; // here", "named 'no'"),
    "a rejection that is handled too late": (
        "lost-exception",
        """
        const late = (async () => {
          throw new Error("full"); // here
        })();
        setTimeout(() => late.catch(() => console.log("never")), 1);
        """,
        "rejected with Error: full, and nothing handled it",
    ),
    "a rejection with no error": ("lost-exception", "1;\nPromise.reject(7); // here\n2;", "with 7"),
    "a loop that waits for a timer": (
        "starvation",
        """
        let done = false; const queue = [];
        setTimeout(() => (done = true), 15000);
        while (!done) { // here
          const job = queue.shift();
          if (job) continue;
        }
        """,
        "so the timer due at 15s can never fire",
    ),
    "endless microtasks": (
        "starvation",
        """
        let done = false;
        setTimeout(() => (done = true), 1);
        (async () => {
          while (!done) await Promise.resolve(); // here
        })();
        """,
        "the microtasks never drain",
    ),
    "endless next-ticks": (
        "starvation",
        "function again() {\n  process.nextTick(again); // here\n}\nagain();",
        "never drain",
    ),
    "a poll on immediates": (
        "busy-wait",
        """
        const queue = [];
        setTimeout(() => queue.push(1), 60000);
        while (true) { // here
          if (!queue.shift()) await new Promise((resolve) => setImmediate(resolve));
        }
        """,
        "from 60s on, this only polls",
    ),
    "a poll on a timer": (
        "busy-wait",
        SLEEP + "let ready = false;\nwhile (!ready) await sleep(100); // here",
        "only polls and sleeps",
    ),
    "a heartbeat": ("limit", "setInterval(() => {\n  Math.abs(1); // here\n}, 10);", "for ever"),
    "an event that never comes": (
        "deadlock",
        """
        const { once, EventEmitter } = require("node:events");
        async function main() {
          await once(new EventEmitter(), "ready"); // here
        }
        main().catch(console.error);
        """,
        "main still waits.*none of your code can resolve",
    ),
    "an inline call with work after its loop": (
        "deadlock",
        """
        const { PassThrough } = require("node:stream");
        (async () => {
          for await (const chunk of new PassThrough()) console.log(chunk); // here
          console.log("never");
        })();
        """,
        "still waits",
    ),
    "a wait for a flag that is never set": (
        "deadlock",
        """
        const waiting = [];
        let ready = false;
        async function start() {
          while (!ready) await new Promise((resolve) => waiting.push(resolve)); // here
          console.log("never");
        }
        start();
        """,
        r"start still waits.*in waiting\[0\]",
    ),
    "a lock that is taken twice": (
        "deadlock",
        """
        class Lock {
          #waiters = [];
          async acquire() {
            while (this.held) await new Promise((resolve) => this.#waiters.push(resolve)); // here
            this.held = true;
          }
        }
        const lock = new Lock();
        async function main() { for (const _ of [1, 2]) await lock.acquire(); }
        const start = async () => main();
        start();
        """,
        r"resolve function is in this.#waiters\[0\]",
    ),
    "a `then` that never runs": (
        "deadlock",
        """
        const listeners = [];
        const ready = new Promise((resolve) => listeners.push(resolve));
        ready.then(() => console.log("never")); // here
        """,
        r"a `then` still waits.*in listeners\[0\]",
    ),
    "a job that waits for the queue that it holds up": (
        "deadlock",
        """
        let tail = Promise.resolve();
        const add = (job) => new Promise((resolve) => { tail = tail.then(job).then(resolve); });
        add(async function parent() {
          await add(() => 1); // here
        }).then(console.log);
        """,
        "parent waits",
    ),
    "a loop whose end is expected": (
        "deadlock",
        """
        async function consume() {
          while (true) await new Promise((resolve) => {}); // here
        }
        consume().then(() => console.log("done"));
        """,
        "no variable in sight holds",
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_found_at_its_line(name, run):
    kind, source, pattern = FAULTY[name]
    trace = run(source)
    lines = trace.header.sources[0].lines
    (finding,) = trace.findings
    assert (finding.kind, lines[finding.line - 1][-7:]) == (kind, "// here")
    assert re.search(pattern, str(finding), re.DOTALL)
    assert "never" not in trace.output
    assert "/tmp" not in str(finding)


CORRECT = {
    "runners that idle": """
        const waiting = [];
        const next = () => new Promise((resolve) => waiting.push(resolve));
        async function runner() { while (true) (await next())(); }
        async function flagged() { while (!globalThis.closed) await next(); }
        async function recursive() {
          await next();
          recursive();
        }
        async function* jobs() { for (;;) yield await next(); }
        runner(); flagged(); recursive(); (async () => runner())();
        (async () => { for await (const job of jobs()) job(); })();
    """,
    "runners with work after their loops": """
        const waiting = [], jobs = [];
        const wake = () => new Promise((resolve) => waiting.push(resolve));
        let closed = false;
        async function worker() { while (!closed) { (await wake())() } console.log("bye") }
        async function taker() { for (;;) { while (!jobs[0]) await wake(); jobs.shift()() } }
        async function main() { while (true) (await wake())() }
        worker(); taker(); main();
    """,
    "the loser of a race": SLEEP
    + """
        const hang = async () => { await new Promise(() => {}); };
        Promise.race([hang().then(() => 1), sleep(5)]).then(() => {});
        Promise.race([hang(), sleep(5)]).then(() => {});
        new Promise((resolve) => { hang().then(resolve); setTimeout(resolve, 5); });
    """,
    "a watcher beside a script that ends": """
        (async () => { await new Promise(() => {}); })();
        await null;
    """,
    "a handled crash": """
        process.on("uncaughtException", () => {});
        setTimeout(() => { throw new Error("seen") });
        Promise.reject(new Error("seen too"));
    """,
    "an exit while a task waits": "setTimeout(() => process.exit(), 5);\nawait new Promise(() => {});",
    "a built-in's loop": "Array(5000).fill(0).forEach(() => { 1; });",
    "a loop over equal items": "for (const x of Array(5000).fill(0)) { x; }",
    "a queue of equal items": "const q = Array(5000).fill(1);\nwhile (q.shift()) { 1; }",
    "a queue that turns": """
        const q = [...Array(5000).fill(0), 1];
        while (!q[0]) q.push(q.shift());
    """,
    "an iterator": "const it = Array(9000).keys();\nwhile (!it.next().done);",
    "a counter out of sight": "globalThis.n = 0;\nwhile (globalThis.n++ < 9000);",
    "a draw": "while (Math.random() > 0.0001);",
    "a linked list": """
        let node = null;
        for (let i = 0; i < 5000; i++) node = { next: node };
        while (node) node = node.next;
    """,
    "a long chain": """
        let chain = Promise.resolve();
        for (let i = 0; i < 3000; i++) chain = chain.then(() => { 1; });
    """,
    "a backlog": "for (let i = 0; i < 3000; i++) setImmediate(() => { 1; });",
    "a poll for a far timer": SLEEP
    + "let done = false;\nsetTimeout(() => (done = true), 9000);\nwhile (!done) await sleep(10);",
    "a poll for a thread": """
        import { pbkdf2 } from "node:crypto";
        let done = false;
        pbkdf2("a", "b", 200000, 8, "sha256", () => (done = true));
        while (!done) await new Promise(setImmediate);
    """,
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_program_has_no_finding(name, run):
    assert run(CORRECT[name]).findings == []


def test_a_limiter_whose_slots_wait_for_their_children(run):
    (finding,) = run(
        """
        const waiting = [];
        let free = 1;
        async function limited(job) {
          if (free-- <= 0) await new Promise((resolve) => waiting.push(resolve));
          await job();
        }
        const child = async () => {};
        const parent = async () => { await limited(child); };
        await limited(parent);
        """,
        "tree.mjs",
    ).findings
    assert str(finding).split("\n    ") == [
        "tree.mjs:4: deadlock: the event loop has nothing left to run, and script still waits",
        "script waits at tree.mjs:9 for limited#1",
        "limited#1 waits at tree.mjs:5 for parent",
        "parent waits at tree.mjs:8 for limited#2",
        "limited#2 waits at tree.mjs:4 for a promise made at tree.mjs:4;"
        " its resolve function is in waiting[0]",
    ]


def test_jobs_that_are_stuck_in_a_librarys_queue_are_named(write, run):
    limiter = "let last = Promise.resolve(); module.exports = (job) => (last = last.then(job));"
    wrapped = limiter.replace(
        "(last = last.then(job))", "new Promise((r) => {(last = last.then(job)).then(r)})"
    )
    write(wrapped, "node_modules/one-at-a-time/index.js")
    (finding,) = run(
        """
        import limit from "one-at-a-time";
        await limit(async function parent() {
          await limit(() => 1);
        });
        """
    ).findings
    assert "parent waits at program.js:3" in str(finding)


def test_max_steps_stops_a_run(run):
    trace = run("let n = 0;\nfor (;;) n++;", limits=Limits(steps=500))
    assert (len(trace), [f.kind for f in trace.findings]) == (500, ["limit"])


def test_a_heartbeat_with_a_tally_is_stopped_and_a_bounded_one_is_not(run, monkeypatch):
    monkeypatch.setattr("tracer.node.long_runs._PATIENCE", 30_000)
    (finding,) = run("let n = 0;\nsetInterval(() => n++, 10);").findings
    assert "nothing that runs can end by itself" in finding.message
    (finding,) = run("let n = 0, done;\nwhile (!done) await n++;").findings
    assert "nothing that runs can end by itself" in finding.message
    bounded = "let n = 0;\nconst t = setInterval(() => { if (++n === 6000) clearInterval(t) }, 10);"
    assert run(bounded).findings == []
    timed = "let n = 0;\nconst t = setInterval(() => n++, 10);\nsetTimeout(clearInterval, 3e5, t);"
    assert run(timed).findings == []


def test_a_long_run_keeps_its_end_and_the_whole_state(run):
    trace = run(
        """
        function counter() { const kept = []; return (n) => (kept[n % 2] = n); }
        const count = counter();
        for (let i = 0; i < 40000; i++) count(i);
        count(1);
        await new Promise(() => {});
        """,
        limits=Limits(last=1000),
    )
    assert len(trace) < 1100 < trace.header.dropped
    assert [(f.kind, f.line, f.step) for f in trace.findings] == [("deadlock", 5, len(trace) - 1)]
    assert trace.history("kept")[-1][1] == [39998, 1]
