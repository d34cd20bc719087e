"""Seeded values repeat, and never reach the outside unless the user asks for that."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tracer.cli.request import Request
from tracer.cli.rerun import rerun
from tracer.loop.conditions import Conditions

STORE = """
db = sqlite3.connect("keys.db")
db.execute("create table if not exists keys(key)")
db.execute("insert into keys values(?)", [{}]); db.commit(); db.close()
"""


def keys():
    with closing(sqlite3.connect("keys.db")) as db:
        return [key for (key,) in db.execute("select key from keys")]


@pytest.mark.parametrize(
    ("before", "key", "starts_again"),
    [
        ("", "random.random()", False),
        ("own = random.Random()", "own.random()", False),
        ("random.seed(1); random.random(); random.seed()", "random.random()", False),
        ("import rich.style", "random.random()", False),
        ("key = str(uuid.uuid1()) + os.path.basename(tempfile.mktemp())", "key", False),
        ("key = random.random()", "key", True),
        ("key = random.Random().random()", "key", True),
        ("key = random.random(); random.seed(1)", "key", True),
    ],
)
def test_two_runs_store_different_keys(script, command, before, key, starts_again):
    path = script(f"import os, random, sqlite3, tempfile, uuid\n{before}{STORE.format(key)}")
    for _ in range(2):
        result = command("run", path)
        assert (result.returncode, "starts again" in result.stderr) == (0, starts_again)
    assert len(keys()) == len(set(keys())) == 2


def test_a_seed_that_was_asked_for_is_kept(script, command, record):
    source = "import random, sqlite3\nkey = random.random()" + STORE.format("key")
    command("run", script(source), "--seed", "7")
    record(source, seed=7)
    record(source, seed=None)
    first, second, unseeded = keys()
    assert first == second != unseeded


SECOND_START = (
    """\
import os, random, sqlite3, sys
print("hello", input())
os.mkdir("made"); open("made/once", "x").close()
key = random.random()
print("key", key)
rest = sys.stdin.read()
"""
    + STORE.format("key")
    + "print(rest)"
)


@pytest.mark.parametrize("is_piped", [True, False])
def test_a_second_start_has_the_same_input_and_repeats_no_output(script, command, is_piped):
    Path("input").write_text("ann\nbob")
    with open("input") as file:
        given = {"input": file.read()} if is_piped else {"stdin": file}
        result = command("run", script(SECOND_START), **given)
    hello, _, real, rest = result.stdout.splitlines()
    assert (hello, real, rest) == ("hello ann", f"key {keys()[0]}", "bob")
    assert os.listdir("made") == ["once"]


def test_input_that_cannot_be_given_again_is_not_lost_in_silence(script, command):
    path = script("import random, sqlite3\nopen(0).read(); random.random()" + STORE.format(1))
    result = command("run", path, input="data")
    assert (result.returncode, os.path.exists("keys.db")) == (2, False)
    assert "--clock real" in result.stderr


def test_the_steppers_what_if_starts_again_too(script):
    path = script("import random, sqlite3\nkey = random.random()" + STORE.format("key"))
    for _ in range(2):
        assert rerun(Request(conditions=Conditions(keeps_seed=False)), str(path), {}).header.live
    assert len(set(keys())) == 2


def test_a_sealed_run_repeats_byte_for_byte(script, command):
    path = script("""
        import asyncio, logging, random, sys, time
        logging.basicConfig(filename="run.log", filemode="w", format="%(asctime)s %(message)s")
        async def main():
            for name in open("names").read().split() + sys.stdin.read().split():
                await asyncio.sleep(3600 * random.random())
                logging.warning(name)
                with open("result", "a") as file: print(name, time.time(), file=file)
        asyncio.run(main())
    """)
    Path("names").write_text("ann bob")

    def outcome():
        result = command("run", path, "-o", "trace", "--epoch", "2030-01-31T09:00", input="cy")
        assert result.stderr == ""
        files = [Path(name).read_bytes() for name in ("trace", "run.log", "result")]
        os.remove("result")
        return files

    assert outcome() == (second := outcome())
    assert second[1].startswith(b"2030-01-31 09:")


def test_a_diff_holds_the_date_and_the_seed(script, command):
    path = script("import random, time\nN = 1\nprint(time.time(), random.random())")
    assert "Output is the same" in command("diff", path, "--n", "2").stdout


@pytest.mark.parametrize(
    "write",
    [
        "open('tally', 'a').write('+')",
        "p.write_text(p.read_text() + '+')",
        "with open('tally', 'r+') as f: f.read(); f.write('+')",
        "text = p.read_text(); os.write(os.open('tally', os.O_WRONLY), f'{text}+'.encode())",
        "open('tally', 'a').write('+'); p.write_text(p.read_text())",
    ],
)
def test_a_second_start_makes_no_write_twice(script, command, write):
    Path("tally").write_text("old")
    head = "import os, pathlib, random, sqlite3\np = pathlib.Path('tally')"
    result = command("run", script(f"{head}\n{write}\nrandom.random(){STORE.format(1)}"))
    assert ("starts again" in result.stderr, Path("tally").read_text()) == (True, "old+")


def test_a_second_start_keeps_what_another_writer_has_appended(script, command):
    Path("log").write_text("old ")
    source = """\
import io, random, sqlite3
with open("log", "a") as file: file.write("mine ")
with io.FileIO("log", "a") as unseen: unseen.write(b"theirs ")
random.random()"""
    command("run", script(source + STORE.format(1)))
    assert Path("log").read_text().count("theirs") == 2
