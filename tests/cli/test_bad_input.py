"""Odd programs and files, through the real command, under a cap on time and memory."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from tracer import load

SOURCE = 'def f():\n    return """é\n"""\nprint(repr(f()))\n'


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("bom.py", SOURCE.encode("utf-8-sig")),
        ("crlf.py", SOURCE.replace("\n", "\r\n").encode()),
        ("coding.py", f"# coding: latin-1\n{SOURCE}".encode("latin-1")),
        ("tabs.py", SOURCE.replace("    ", "\t").encode()),
        ("mes données/un essai.py", SOURCE.encode()),
        ("no_suffix", SOURCE.encode()),
        ("empty.py", b""),
        ("enormous.py", b"BIG = 0x%b\nprint(BIG %% 1000)" % (b"f" * 6000)),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_program_runs_as_under_python(tracer, name, data):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    expected = subprocess.check_output([sys.executable, name], encoding="utf-8")
    result = tracer("run", name, "-o", "t.jsonl")
    assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")
    assert load("t.jsonl").output == expected


def test_a_syntax_error_shows_pythons_own_message(tracer, script):
    path = script("x = 1\nprint(x +)\n")
    python = subprocess.run([sys.executable, path], capture_output=True, text=True)
    result = tracer("run", path)
    assert (result.returncode, result.stderr) == (2, f"tracer: {python.stderr.lstrip()}")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("app.jsx", b"<App />", "app.jsx is JSX"),
        ("binary.py", bytes(range(256)), "binary.py"),
        ("latin.py", b"\n\nprint('\xe9')", "latin.py as Python source: line 3 is not in utf-8"),
        ("rot.py", b"# coding: rot13\n", "'rot13' is not a text encoding"),
        ("nul.py", b"x = 1\0", "nul.py"),
        ("huge.py", b"#" * 2_000_001, "(--max-source)"),
        ("other.jsonl", b'{"a": 1}\n', "is not a trace"),
        ("picture.png", b"\x89PNG\r\n\x1a\n\0\0", "picture.png"),
        ("new.jsonl", b'{"format": "dry-run-trace", "version": 9}\n', "format version 9"),
        ("bomb.jsonl.gz", gzip.compress(bytes(10**6)) * 5000, "(--max-trace-line)"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_file_that_cannot_be_used_gets_one_line(tracer, name, data, message):
    Path(name).write_bytes(data)
    result = tracer("step", name)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_steps_without_end_are_refused_before_they_are_decoded(tracer, invoke):
    invoke("run", "pool_example", "-o", path := Path("t.jsonl.gz"))
    path.write_bytes(path.read_bytes() + gzip.compress(b'["clear",1]\n' * 10**5) * 5000)
    result = tracer("table", path, "--max-trace-size", "50,000,000")
    assert result.stderr.endswith("over the limit of 50,000,000 bytes (--max-trace-size)\n")


HOSTILE = """
    class Angry:
        def __repr__(self):
            raise RuntimeError

    cycle, deep, nest = [], [], ()
    cycle.append({"self": cycle})
    for _ in range(1500):
        deep, nest = [deep], (nest,)
    x = None
    for x in [cycle, deep, nest, list(range(10**5)), "x" * 10**7, float("nan"), 9**99999]:
        pass
    for x in ["\\ud800", {"\\udc80": Angry()}, "\\x1b[2J", 1e308, -(2**63)]:
        pass
    print("survived")
"""


@pytest.mark.parametrize(
    "words", ["table --watch x", "export -o out.html --watch x", "export -o out.json --watch x"]
)
def test_hostile_values_are_saved_and_shown(tracer, invoke, script, words):
    assert invoke("run", script(HOSTILE), "-o", "t.jsonl").exit_code == 0
    result = tracer(*words.split(), "t.jsonl")
    shown = result.stdout or next(Path().glob("out.*")).read_text()
    assert (result.returncode, "survived" in shown, "\x1b" in shown) == (0, True, False)


@pytest.mark.parametrize(
    ("source", "finding"),
    [
        ("def f(n):\n    f(n + 1)\nf(0)", "error: RecursionError"),
        ("while True:\n    print('x' * 1000)", "--max-output"),
        (
            "import asyncio\nasync def f():\n    asyncio.gather(f(), f())\n"
            "    await asyncio.sleep(9)\nasyncio.run(f())",
            "--max-steps",
        ),
        (
            "import threading\nthreading.Thread(target=threading.Event().wait).start()\n"
            "n = 0\nwhile True:\n    n += 1",
            "--max-steps",
        ),
    ],
    ids=["recursion", "output", "tasks", "with a thread that never ends"],
)
def test_an_endless_program_is_stopped_and_its_trace_kept(tracer, script, source, finding):
    limits = ["--max-steps", "30000", "--max-output", "100000"]
    result = tracer("run", script(source), "-o", "t.jsonl", *limits)
    assert (result.returncode, finding in result.stderr) == (1, True)
    assert len(result.stderr.splitlines()) < 40
    assert finding in str(load("t.jsonl").findings[0])


def test_input_is_read_and_its_end_is_the_programs_error(tracer, script):
    result = tracer("run", script("print(input('name? '))\ninput()"), input="Ada\n")
    assert (result.returncode, result.stdout) == (1, "name? Ada\n")
    assert result.stderr.startswith("script.py:2: error: EOFError")


@pytest.mark.parametrize(("code", "status", "said"), [(7, 7, ""), (0, 0, ""), ("no", 1, "no\n")])
def test_the_programs_exit_status_passes_through(tracer, script, code, status, said):
    path = script(f"import asyncio, sys\nasync def f():\n    sys.exit({code!r})\nasyncio.run(f())")
    result = tracer("run", path)
    assert (result.returncode, result.stderr) == (status, said)


def test_a_program_that_closes_its_streams(tracer, script):
    path = script("import sys\nprint('a')\nsys.stdout.close()\nsys.stderr = None\n1 / 0")
    result = tracer("run", path)
    assert (result.stdout, "ZeroDivisionError" in result.stderr) == ("a\n", True)


def test_an_exit_message_that_cannot_be_shown(tracer, script):
    result = tracer("run", script("class Odd:\n    __str__ = None\nraise SystemExit(Odd())"))
    assert (result.returncode, result.stderr) == (1, "")


def test_a_broken_pipe_of_the_programs_own_is_its_error(tracer, script):
    result = tracer("run", script("import os\nr, w = os.pipe()\nos.close(r)\nos.write(w, b'x')"))
    assert result.returncode == 1
    assert result.stderr.startswith("script.py:4: error: BrokenPipeError")


def test_the_limit_on_output_counts_bytes(tracer, script):
    result = tracer("run", script("for _ in 'abc':\n    print('é' * 4)"), "--max-output", "20")
    assert (result.stdout, "20 bytes of output" in result.stderr) == ("éééé\n" * 2, True)


def test_a_limit_may_be_far_more_than_the_memory(tracer, script):
    result = tracer("run", script("print('ran')"), "--max-source", "999,999,999,999")
    assert (result.returncode, result.stdout) == (0, "ran\n")
