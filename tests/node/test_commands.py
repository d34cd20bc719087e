"""The commands on JavaScript, as whole processes."""

import os
import signal
import subprocess
import sys

import pytest

import tracer

TRACER = [sys.executable, "-m", "tracer"]
RACE = """
    const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
    let balance = 100;
    async function pay(name: string, wait: number) {
      await sleep(wait);
      const seen = balance;
      await sleep(10);
      balance = seen - 10;
    }
    Promise.all([pay("ann", 10), pay("bob", 30)]).then(() => {
      if (balance !== 80) throw new Error(`balance is ${balance}`);
    });
"""


@pytest.fixture
def command(tmp_path):
    def command(*words, **options):
        options = {"cwd": tmp_path, "capture_output": True, "encoding": "utf-8", **options}
        return subprocess.run([*TRACER, *words], timeout=120, **options)

    return command


def test_a_saved_run_opens_with_the_program_gone(command, write, tmp_path):
    program = write("const N: number = 1;\nlet a;\nconsole.log(process.argv[2], N, a);", "a.ts")
    ran = command("run", "a.ts", "--n", "2", "-o", "a.trace.jsonl", "--", "word")
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "word 2 undefined\n", "")
    assert sorted(os.listdir(tmp_path)) == ["a.trace.jsonl", "a.ts"]
    assert "never overwrites" in command("run", "a.ts", "-o", "imported.ts").stderr
    program.unlink()
    assert (
        "undefined" in command("table", "a.trace.jsonl", "--watch", "a", "--format", "csv").stdout
    )
    assert command("export", "a.trace.jsonl", "-o", "a.html").returncode == 0
    assert "word 2 undefined" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_diff_tells_what_a_flag_changed(command):
    assert "finished order: a,b,c,d" in command("diff", "pool_example.js", "--limit", "1").stdout


def test_a_search_finds_a_race_and_its_token_replays_it(command, write):
    write(RACE, "race.ts")
    found = command("explore", "race.ts")
    assert found.returncode == 1
    for words in ("instead of", "reads balance", "balance is 90"):
        assert words in found.stdout
    *_, flag, token = found.stdout.split()
    assert command("run", "race.ts").returncode == 0
    assert "race.ts:10: lost-exception" in command("run", "race.ts", flag, token).stderr


def test_a_search_can_try_every_order(write):
    result = tracer.explore(write(RACE.replace("seen - 10", "balance - 10"), "safe.ts"))
    assert result.exhausted and result.runs > 1


ZERO_TIMER = """
    let isReady = false;
    function race() {
      setTimeout(() => { if (!isReady) throw new Error("too soon") }, 0);
      setImmediate(() => (isReady = true));
    }
"""


@pytest.mark.parametrize("name", ["race.cjs", "race.mjs"])
@pytest.mark.parametrize("start", ["race()", "setImmediate(async () => race(await null))"])
def test_a_search_lets_a_zero_timer_overtake_an_immediate(start, name, command, write):
    write(ZERO_TIMER + start, name)
    found = command("explore", name)
    assert found.returncode == 1 and "too soon" in found.stdout
    assert "too soon" in command("run", name, *found.stdout.split()[-2:]).stderr


@pytest.mark.parametrize(
    "start", ["setTimeout(race, 5)", "require('fs').promises.stat('.').then(race)"]
)
def test_an_immediate_that_a_timer_or_io_sets_always_comes_first(start, write):
    assert tracer.explore(write(ZERO_TIMER + start)).exhausted


def test_input_and_exit_status_are_the_programs(command, write):
    write("console.error(require('fs').readFileSync(0, 'utf8')); process.exitCode = 3")
    ran = command("run", "program.js", input="typed")
    assert (ran.returncode, ran.stderr) == (3, "typed\n")


def test_no_seeded_value_reaches_the_outside(command, write):
    write(
        "const n = Math.random(); console.log('once');\nrequire('child_process').execSync('true'); console.log(n)"
    )
    first, second = (command("run", "program.js") for _ in range(2))
    assert "so the run starts again, live" in first.stderr
    assert first.stdout.count("once") == 1 and first.stdout != second.stdout


def test_without_node_there_is_one_line(command, write):
    write("1")
    ran = command("run", "program.js", env={**os.environ, "PATH": ""})
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "program.js needs Node 20 or later" in ran.stderr


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.js", "1;\nlet x = (;", "a.js:2: SyntaxError: Unexpected token ';'"),
        ("a.js", "let x;\nlet x;", "a.js:2: SyntaxError: Identifier 'x' has already been declared"),
        ("a.mts", "let x;\n\nlet x;", "a.mts:3: SyntaxError: Identifier 'x' has already been"),
    ],
)
def test_a_syntax_error_is_one_line(name, source, message, write):
    with pytest.raises(tracer.TracerError, match=message):
        tracer.record(write(source, name))


@pytest.mark.parametrize("line", ["require('./bad.js')", "await import('./bad.js')"])
def test_a_syntax_error_in_an_import_keeps_the_run_so_far(line, write, run):
    write("1;\nlet x = (;", "bad.js")
    trace = run(f"console.log('so far');\n{line}")
    assert (trace.output, len(trace.findings)) == ("so far\n", 1)
    assert trace.findings[0].message.count("SyntaxError") == 1
    assert "bad.js:2" in str(trace.findings[0]) and "Unexpected token" in str(trace.findings[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
@pytest.mark.parametrize("work", ["for (;;) n++;", "/^(a+)+$/.test('a'.repeat(99) + 'b');"])
def test_a_signal_keeps_the_trace_and_leaves_no_process(number, work, write, tmp_path):
    program = write(
        f"""
        let n = 0, child = require("child_process").spawn("sleep", ["600"], {{ stdio: "inherit" }});
        console.log("started");
        {work}
        """
    )
    words = [*TRACER, "run", program, "-o", tmp_path / "cut.trace.jsonl"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, text=True, **pipes) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(number)
        _, said = process.communicate(timeout=60)  # Node and its child hold these pipes too.
    assert (process.returncode, said.count(": limit: stopped by")) == (128 + number, 1)
    assert tracer.load(tmp_path / "cut.trace.jsonl").output == "started\n"


@pytest.mark.parametrize(("ending", "presses", "status"), [("process.exit(3)", 1, 3), ("", 2, 130)])
def test_the_first_ctrl_c_goes_to_the_programs_handler(ending, presses, status, write):
    program = write(
        f"""
        process.on("SIGINT", () => {{ console.log("closing"); {ending} }});
        require("net").createServer().listen(0, "127.0.0.1", () => console.log("started"));
        """
    )
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*TRACER, "run", program], text=True, **pipes) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "closing\n"
        if presses == 2:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == status
