import io

import pytest

from tracer import TracerError, record
from tracer.cli.request import Request
from tracer.cli.rerun import keeping_input, rerun


def test_a_rerun_is_the_run_that_its_parameters_alone_give():
    again = rerun(Request(flags={"--ticks": "1,1"}), "pool_example", {"LIMIT": "1"})
    direct = record("pool_example", {"limit": 1})
    assert (again.header, again.events) == (direct.header, direct.events)


def test_it_has_no_input_and_cannot_write_to_the_screen(script, capfd):
    path = script("""
        import os, sys
        os.write(1, b"raw"), os.write(2, b"raw")
        password = "stays as it is"
        print(repr(sys.stdin.read()), sys.argv[1:], password)
    """)
    assert rerun(Request(argv=("x",)), str(path), {}).output == "'' ['x'] stays as it is\n"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("N = 1", "--n takes a whole number"),
        ("N = ''\nimport os\nos.kill(os.getpid(), 9)", "status -9"),
    ],
)
def test_what_goes_wrong_is_our_own_error(script, source, message):
    with pytest.raises(TracerError, match=message):
        rerun(Request(), str(script(source)), {"N": "banana"})


def test_it_is_given_what_was_typed_at_the_first_run(script, monkeypatch):
    path = script("N = 1\nprint(input('first? ') * N, input('last? '))")
    monkeypatch.setattr("sys.stdin", io.StringIO("Ada\nL\n"))
    with keeping_input() as typed:
        assert record(path).output == "first? last? Ada L\n"
    assert rerun(Request(), str(path), {"N": "2"}, typed).output == "first? last? AdaAda L\n"
