import json
import shutil
from pathlib import Path

import pytest

import tracer
from tracer.cli import cli
from tracer.runner.program import example_names

POOL = "results in input order: A,B,C,D\nfinished order: {}\npeak concurrency: {}\n"
FLAGS = """
    import sys
    VERBOSE = False
    RETRY = True
    OFFSET = 0
    OUTPUT = "x"
    print(VERBOSE, RETRY, OFFSET, OUTPUT, sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("words", "order", "peak"),
    [
        ("pool_example", "b,c,d,a", 2),
        ("pool_example --limit 1", "a,b,c,d", 1),
        ("--limit 1 pool_example", "a,b,c,d", 1),
        ("pool_example --limit=4", "b,d,c,a", 4),
        ("pool_example --ticks 8,1,2,1", "b,c,a,d", 2),
        ("pool_example --set LIMIT=3 --set ticks=10,1,2,1", "b,c,d,a", 3),
    ],
)
def test_run_prints_the_programs_output_and_nothing_else(invoke, words, order, peak):
    result = invoke("run", *words.split())
    assert (result.exit_code, result.stdout, result.stderr) == (0, POOL.format(order, peak), "")


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        ("--verbose --no-retry", "True False 0 x []"),
        ("--verbose -o t.jsonl --offset -3", "True True -3 x []"),
        ("--retry false --set OUTPUT=a=b", "False False 0 a=b []"),
        ("-- --offset 1 -h --", "False True 0 x ['--offset', '1', '-h', '--']"),
    ],
)
def test_flags_and_arguments(invoke, script, words, printed):
    assert invoke("run", script(FLAGS), *words.split()).stdout == f"{printed}\n"


def test_a_constant_named_like_an_option_is_pointed_out(invoke, script):
    assert "--set OUTPUT=VALUE" in invoke("run", script(FLAGS), "--output", "y").stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "run pool_example --limit banana",
            "--limit takes a whole number, such as 2, not 'banana'",
        ),
        ("run pool_example --limt 1", "Did you mean --limit? The program's flags are --limit, --t"),
        ("table pool_example --detial tick", "Did you mean --detail?"),
        ("run pool_example --limit", "--limit takes a value, such as 2"),
        ("run pool_example --set LIMIT", "--set takes NAME=VALUE"),
        ("run pool_example --set SIZE=1", "It has --limit, --ticks"),
        ("run pool_example --schedule banana", "banana"),
        ("step pool_exmaple", "Did you mean pool_example?"),
        ("table pool_example --watch peek", "did you mean peak?"),
        ("stpe pool_example", "Did you mean step?"),
        ("pool_example", "Try `tracer step pool_example`"),
        ("diff pool_example", "diff needs two runs"),
        ("export pool_example -o -", "/dev/stdout"),
        ("help", "tracer --help"),
        ("table gone.trace.jsonl", "cannot read gone.trace.jsonl"),
        ("run pool_example input.txt", "arguments go after --"),
        ("run app.ts", "there is no file app.ts"),
        ("run .", "Is a directory"),
    ],
)
def test_wrong_usage_gets_one_line_and_status_2(invoke, words, message):
    result = invoke(*words.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_a_finding_goes_to_standard_error_as_text(invoke, script):
    result = invoke("run", script("print('out')\nraise ValueError('\\x1b[2J[bold]')"))
    assert (result.exit_code, result.stdout) == (1, "out\n")
    assert result.stderr.startswith("script.py:2: error: ValueError: \\x1b[2J[bold]\n")


def test_limits_are_flags(invoke):
    result = invoke("run", "pool_example", "--max-steps", "1,00")
    assert (result.exit_code, ": limit: " in result.stderr) == (1, True)
    assert invoke("run", "pool_example", "--max-steps", "0").exit_code == 2


def test_list_has_a_line_for_each_example(invoke):
    python, javascript = invoke("list").stdout.split("\n\n")
    lines = {line.split()[0]: line for line in python.splitlines()}
    assert "pool_example.js" in javascript
    assert list(lines) == example_names()
    assert lines["pool_example"].endswith("--limit 2 --ticks 10,1,2,1")


@pytest.mark.parametrize("command", cli.list_commands(None))
def test_help_shows_an_example(invoke, command):
    assert f"  tracer {command}" in invoke(command, "--help").stdout
    assert f"\n  {command} " in invoke().stdout


def test_version(invoke):
    assert invoke("--version").stdout == f"tracer {tracer.__version__}\n"


@pytest.mark.parametrize("name", ["t.trace.jsonl", "t.trace.jsonl.gz", "no_suffix"])
def test_a_saved_trace_gives_the_same_table_as_its_program(invoke, name):
    invoke("run", "pool_example", "--limit", "1", "-o", name)
    table = invoke("table", "pool_example", "--limit", "1").stdout
    assert "claims task 3" in table
    assert invoke("table", name).stdout == invoke("step", name).stdout == table
    assert "never runs again" in invoke("table", name, "--limit", "2").stderr
    assert "`tracer step` opens it" in invoke("run", name).stderr


def test_a_trace_that_was_cut_short_opens_and_says_so(invoke):
    invoke("run", "pool_example", "-o", path := Path("t.jsonl"))
    path.write_bytes(path.read_bytes()[:-1500])
    result = invoke("table", path)
    assert (result.exit_code, "claims task 1" in result.stdout) == (0, True)
    assert result.stderr.startswith("tracer: t.jsonl was cut short: it has the first ")


def test_diff_takes_a_flag_two_traces_or_one_of_each(invoke):
    invoke("run", "pool_example", "-o", "two.jsonl")
    invoke("run", "pool_example", "-o", "one.jsonl", "--limit", "1")
    result = invoke("diff", "pool_example", "--limit", "1")
    assert (result.exit_code, "2 → 1" in result.stdout) == (0, True)
    assert invoke("diff", "two.jsonl", "one.jsonl").stdout == result.stdout
    assert invoke("diff", "two.jsonl", "pool_example", "--limit", "1").stdout == result.stdout


def test_export_takes_its_format_from_the_name_unless_told(invoke):
    for words in ["a.html", "b.json", "c --format perfetto", "d.json --format html"]:
        assert invoke("export", "pool_example", "-o", *words.split()).exit_code == 0
    assert Path("a.html").read_text().startswith("<!doctype html>")
    assert json.loads(Path("b.json").read_text())["traceEvents"]
    assert Path("c").read_text() == Path("b.json").read_text()
    assert Path("d.json").read_text() == Path("a.html").read_text()


@pytest.mark.parametrize(
    "words",
    [
        "run -o out",
        "explore -o out",
        "explore",
        "step",
        "export -o out",
        "export -o out --format perfetto",
        *(f"table --format {format}" for format in ["text", "markdown", "csv", "json"]),
        "diff --n 2",
    ],
)
def test_nothing_made_to_be_shared_has_a_secret(invoke, script, monkeypatch, words):
    monkeypatch.setenv("MY_KEY", "zq7Xw9Kp")
    path = script("import os\nN = 1\nx = ''\nx = os.environ['MY_KEY']\nprint(x, N)\nassert 0, x")
    result = invoke(*words.split(), path)
    made = Path("out").read_text() if "-o" in words else result.stdout
    assert "masked" in made
    assert "zq7" not in made


def test_a_secret_has_one_mark_in_both_runs_of_a_diff(invoke, script, monkeypatch):
    monkeypatch.setenv("MY_KEY", "zq7Xw9Kp")
    path = script("import os\nAPI_KEY = 'first key'\nprint(os.environ['MY_KEY'])")
    shown = invoke("diff", path, "--api-key", "second key").stdout
    assert "Output matches, but for masked values, which may differ" in shown


@pytest.mark.parametrize("command", ["run", "export"])
@pytest.mark.parametrize(
    "output", ["script.py", "./helper.py", "link", "hard", ".", "", "no/folder.jsonl", "new/"]
)
def test_a_bad_destination_is_refused_before_the_run(invoke, script, command, output):
    path = script("import helper\nopen('ran', 'w').close()")
    Path("helper.py").write_text("x = 1")
    Path("link").symlink_to("helper.py")
    Path("hard").hardlink_to(path)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert invoke(command, path, "-o", output).exit_code == 2
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_export_does_not_overwrite_the_trace_that_it_reads(invoke):
    invoke("run", "pool_example", "-o", "t.jsonl")
    assert "would overwrite" in invoke("export", "t.jsonl", "-o", "t.jsonl").stderr


def test_the_destination_does_not_follow_the_program_to_another_folder(invoke, script, tmp_path):
    invoke("run", script("import os\nos.mkdir('sub')\nos.chdir('sub')"), "-o", "t.jsonl")
    assert (tmp_path / "t.jsonl").exists()


def test_only_saving_says_that_a_run_may_not_repeat(invoke, script):
    path = script("import asyncio\nasyncio.run(asyncio.to_thread(int))")
    assert invoke("run", path).stderr == ""
    assert "a thread at script.py:2: it may not repeat" in invoke("run", path, "-o", "t").stderr


def test_a_trace_opens_with_its_program_gone(invoke, tmp_path):
    (folder := tmp_path / "gone").mkdir()
    (folder / "a.py").write_text("print('still here')")
    invoke("run", folder / "a.py", "-o", "t.jsonl")
    shutil.rmtree(folder)
    assert "still here" in invoke("table", "t.jsonl").stdout
