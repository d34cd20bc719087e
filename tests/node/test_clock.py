"""Time, random numbers and contacts, by the rule of sealed and live runs."""

import http.server
import threading
import time

import pytest

import tracer


def test_time_is_virtual_and_every_clock_agrees(run):
    began = time.monotonic()
    trace = run(
        """
        import { setTimeout as sleep, setInterval as every, scheduler } from "node:timers/promises";
        import { setTimeout as later } from "node:timers";
        import { promisify } from "node:util";
        const [start, mark] = [performance.now(), process.hrtime()];
        await sleep(3_600_000); await promisify(later)(1000); await scheduler.wait(1000);
        let beats = 0;
        for await (const _ of every(500)) if (++beats === 2) break;
        await sleep(9e6, 0, { signal: AbortSignal.timeout(1000) }).catch((e) => console.log(e.cause.name));
        console.log(Math.round(performance.now() - start), process.hrtime(mark)[0], new Date());
        console.log(new Date() instanceof Date, new (class extends Date {})(5).getTime());
        """,
        epoch=86400,
    )
    assert trace.output == "TimeoutError\n3604000 3604 1970-01-02T01:00:04.000Z\ntrue 5\n"
    assert (trace.state_at(-1).clock, trace.header.caveats) == (3604, [])
    assert time.monotonic() - began < 600


def test_timers_behave_as_nodes_do(as_on_node):
    as_on_node(
        """
        const log = (text) => () => console.log(text);
        clearTimeout(+setTimeout(log("cleared by number"), 1));
        clearImmediate(setImmediate(log("cleared")));
        setTimeout(log("not waited for"), 5000).unref();
        const store = new (require("async_hooks").AsyncLocalStorage)();
        store.run("kept", () => setTimeout(() => console.log(store.getStore()), 1));
        let beats = 0;
        setInterval(function (a) { console.log(a, this.hasRef()); if (++beats > 1) this.close() }, 1, "arg");
        const again = setTimeout(() => { console.log("again"); if (beats++ < 3) again.refresh() }, 400);
        try { setTimeout("code") } catch (error) { console.log(error.code) }
        """
    )


def test_a_sleep_with_a_signal_takes_nodes_turns(as_on_node):
    as_on_node(
        """
        const { setTimeout: sleep } = require("node:timers/promises");
        const controller = new AbortController();
        let turns = 0;
        sleep(5000, 0, controller).catch((error) => console.log(error.name, turns));
        controller.abort();
        (async () => { while (turns++ < 20) await null; })();
        """
    )


def test_a_loop_that_watches_the_clock_holds_up_the_timers(run):
    trace = run(
        """
        const start = Date.now(), log = (text) => () => console.log(text, Date.now() - start);
        setImmediate(log("immediate"));
        setTimeout(log("short"), 10);
        setTimeout(log("long"), 20);
        while (Date.now() - start < 5) {}
        setTimeout(log("short again"), 16);
        setTimeout(log("same length"), 10);
        while (Date.now() - start < 3000) {}
        """
    )
    order = ["short", "same length", "long", "short again", "immediate"]
    assert trace.output == "".join(f"{name} 3000\n" for name in order)


def test_a_seed_decides_the_random_numbers(run):
    source = "console.log(Math.random(), Math.random())"
    assert run(source).output == run(source).output != run(source, seed=1).output
    assert run(source, seed=None).output != run(source, seed=None).output
    numbers = run("for (let i = 0; i < 500; i++) console.log(Math.random())").output.split()
    assert 0.45 < sum(map(float, numbers)) / 500 < 0.55


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(str(time.time() * 1000).encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_fetch_makes_a_run_live_once_it_has_waited_out_its_sleeps(run, server):
    trace = run(
        f"""
        const start = Date.now();
        setTimeout(() => console.log("set while sealed", Date.now() - start >= 399), 400);
        await new Promise((resolve) => setTimeout(resolve, 300));
        const theirs = await (await fetch("{server}")).text();
        console.log("served", theirs - start >= 300);
        """
    )
    assert sorted(trace.output.splitlines()) == ["served true", "set while sealed true"]
    assert (trace.findings, str(trace.header.live)) == ([], "fetch at program.js:4")
    assert len(trace) < 100  # The work of `fetch` itself is left out.


@pytest.mark.parametrize(
    ("code", "what"),
    [
        ("require('child_process').execFile('true', () => {})", "a subprocess"),
        ("require('child_process').execSync('true')", "a subprocess"),
        (
            "const s = require('net').createServer().listen(0, '127.0.0.1', () => s.close())",
            "a socket",
        ),
        ("fs.writeFileSync(file, ''); fs.unlinkSync(file)", "deleting data"),
        ("fs.existsSync(file); setTimeout(() => fs.existsSync(file), 5)", "a second look at data"),
        ("fs.writeFileSync(file, ''); setTimeout(() => fs.promises.readFile(file), 5)", None),
        ("fs.rmSync(fs.mkdtempSync(file), { recursive: true })", None),
        ("setTimeout(() => require('./program.js'), 5)", None),
    ],
)
def test_what_is_a_contact(code, what, run):
    trace = run(f"const fs = require('fs'), file = __dirname + '/data';\n{code}")
    assert (trace.findings, trace.header.live and trace.header.live.what) == ([], what)


def test_a_timer_does_not_wait_for_long_work_outside_the_loop(run):
    trace = run(
        """
        const { pbkdf2 } = require("node:crypto");
        pbkdf2("a", "b", 1e9, 8, "sha256", () => console.log("hashed"));
        setTimeout(() => { console.log("timed out"); process.kill(process.pid, "SIGKILL"); }, 150);
        """
    )
    assert trace.output == "timed out\n"
    assert trace.header.outside.what == "work outside the event loop"
    assert trace.findings[0].message == "Node was ended by SIGKILL"


def test_a_search_stops_before_an_effect(write, tmp_path):
    program = write("\n1;\nrequire('fs').writeFileSync(__dirname + '/out', '')")
    with pytest.raises(tracer.TracerError, match="a write to out at program.js:2 is an effect"):
        tracer.explore(program)
    assert not (tmp_path / "out").exists()


def test_a_long_call_that_the_program_times_makes_the_run_live(run):
    trace = run(
        """
        const start = Date.now();
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
        console.log(Date.now() - start >= 1090);
        """
    )
    assert (trace.output, trace.header.live.what) == ("true\n", "a second of untraced work")
