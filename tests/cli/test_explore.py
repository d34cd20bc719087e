import shlex
from pathlib import Path

from tracer import load

RACE = """\
import asyncio, sys
PATIENCE = 1.0
async def main():
    async with asyncio.timeout(PATIENCE):
        await asyncio.sleep(float(sys.argv[1]))
asyncio.run(main())
"""
PRINTING = """\
import asyncio
async def say(after, word):
    print(await asyncio.sleep(after, word))
async def main():
    await asyncio.gather(say(1, "a\\x1b[2J"), say(2, "b"))
asyncio.run(main())
"""


def test_the_printed_command_replays_the_failure(invoke):
    Path("my race.py").write_text(RACE)
    found = invoke("explore", "my race.py", "--patience", "0.5", "-o", "f.jsonl", "--", "0.1")
    command = found.stdout.splitlines()[-1]
    assert found.exit_code == 1
    assert command == "tracer step 'my race.py' --patience=0.5 --schedule t1.L5.100ms-510ms -- 0.1"

    again = invoke("run", "-o", "again.jsonl", *shlex.split(command)[2:])
    assert again.exit_code == 1
    assert load("again.jsonl").findings == load("f.jsonl").findings != []


def test_a_token_that_no_longer_fits_is_wrong_usage(invoke):
    Path("race.py").write_text(RACE)
    result = invoke("table", "race.py", "--schedule", "t1.L5.100ms-510ms", "--", "0.2")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "to sleep 100ms at line 5, but that sleep is 200ms" in result.stderr


def test_with_no_failure_it_shows_what_holds_and_what_varies(invoke):
    result = invoke("explore", "pool_timers", "-o", "f.jsonl")
    steady, varying = result.stdout.split("6 different outputs:\n")
    assert result.exit_code == 0
    assert "results in input order: A,B,C,D\n  peak concurrency: 2" in steady
    assert [line[:24] for line in varying.splitlines()] == ["  1 run  finished order:"] * 6
    assert "was not written" in result.stderr and not Path("f.jsonl").exists()


def test_outputs_that_differ_only_in_order_are_shown_whole_and_as_text(invoke):
    Path("say.py").write_text(PRINTING)
    assert invoke("explore", "say.py").stdout.splitlines()[3:] == [
        "  1 run  a\\x1b[2J",
        "         b",
        "  1 run  b",
        "         a\\x1b[2J",
    ]


def test_an_interrupted_search_says_how_far_it_got(invoke):
    Path("stop.py").write_text(RACE + "raise KeyboardInterrupt\n")
    result = invoke("explore", "stop.py", "--", "0.01")
    assert (result.exit_code, result.stderr) == (130, "tracer: stopped after 0 passing runs\n")


def test_what_bypasses_sys_stdout_stays_out_of_the_verdict(tracer, script):
    result = tracer("explore", script("import os\nos.write(1, b'noise')"))
    assert (result.stdout, result.stderr) == (
        "nothing to vary: no sleep can change the order, and the one run has no finding\n",
        "noise",
    )
