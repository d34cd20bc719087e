"""Programs on real libraries and servers print what they print under Python."""

from pathlib import Path

import pytest

import tracer

PROGRAMS = sorted(Path(__file__).parents[1].glob("programs/outside/*.py"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_does_what_it_does_under_python(path, python, command, url, request):
    port = request.getfixturevalue("redis_port") if "redis" in path.name else 0
    expected = path.read_text().partition("\n")[0].removeprefix("# prints: ") + "\n"
    assert python(path, f"{url}-python", port).stdout == expected
    for area in ("first", "second")[: 1 + ("orders" in path.name)]:
        traced = command("run", path, "-o", "run.jsonl", "--", f"{url}-{area}", port)
        assert (traced.stdout, traced.returncode) == (expected, 0), traced.stderr
    header = tracer.load("run.jsonl").header
    assert header.live.line > 1
    assert header.unseen is None
