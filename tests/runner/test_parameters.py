import ast
import textwrap
from pathlib import Path

import pytest

from tracer import TracerError
from tracer.runner.parameters import find_parameters

SOURCE = """
    COUNT = 2
    RATE: float = 0.5
    NAME, LOUD = "a", False
    TICKS = (10, 1)
    WORDS = ["x"]
    LOW = HIGH = -1
    TABLE = {"a": 1}
    MAYBE = None
    MAX_TRIES = 3
    DERIVED = COUNT * 2
    lower = 1
"""


def test_constants_with_literal_values_are_the_parameters(record):
    flags = [parameter.flag for parameter in record(SOURCE).header.parameters]
    assert " ".join(flags) == (
        "--count --rate --name --loud --ticks --words --low --high --table --maybe --max-tries"
    )


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("count", "5", {"COUNT": 5, "DERIVED": 10}),
        ("COUNT", 5, {"COUNT": 5}),
        ("rate", "2", {"RATE": 2.0}),
        ("name", "12", {"NAME": "12", "LOUD": False}),
        ("loud", "yes", {"LOUD": True}),
        ("ticks", "6, 1,2", {"TICKS": (6, 1, 2)}),
        ("ticks", "6", {"TICKS": (6,)}),
        ("ticks", "", {"TICKS": ()}),
        ("words", "1,b", {"WORDS": ["1", "b"]}),
        ("low", "-5", {"LOW": -5, "HIGH": -1}),
        ("table", "{'b': [2]}", {"TABLE": {"b": [2]}}),
        ("maybe", "3", {"MAYBE": 3}),
        ("maybe", "soon", {"MAYBE": "soon"}),
        ("max-tries", "1", {"MAX_TRIES": 1}),
    ],
)
def test_the_defaults_type_says_how_a_value_is_read(record, name, given, expected):
    variables = record(SOURCE, {name: given}).state_at(-1).variables
    assert repr({key: variables[key] for key in expected}) == repr(expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"count": "banana"}, "--count takes a whole number, such as 2, not 'banana'"),
        ({"ticks": "1,x"}, "--ticks takes .* such as 10,1, not '1,x'"),
        ({"ticks": "(1, 'x')"}, "--ticks takes"),
        ({"loud": "perhaps"}, "--loud takes true or false"),
        ({"count": object()}, "--count takes a literal value"),
        ({"derived": 1}, "no parameter 'derived'. It has --count, --rate"),
    ],
)
def test_a_wrong_value_or_name_is_explained(record, params, message):
    with pytest.raises(TracerError, match=message):
        record(SOURCE, params)


def test_arguments_are_words(record):
    source = "import sys\nprint(sys.argv[1:])"
    assert record(source, argv=[Path("in.txt"), 3]).output == "['in.txt', '3']\n"
    with pytest.raises(TracerError, match=r"argv takes a list of words, such as \['-n', '3'\]"):
        record(source, argv="-n 3")


def flags_of(source):
    found = find_parameters(ast.parse(textwrap.dedent(source)))
    return " ".join(f"{parameter.flag}={parameter.default}" for parameter in found)


POOL = "def pool(tasks, limit, *, retry=False): pass\n"
BOX = """
class Box:
    def __init__(self, size): self.fill(n=7)
    def fill(self, n): pass
    def put(self, item): pass
    @staticmethod
    def of(kind): pass
    @classmethod
    def read(cls, path): pass
"""


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (POOL + "pool(tasks, 2)", "--limit=2"),
        (POOL + "pool(retry=True, limit=-1, tasks=['a'])", "--retry=True --limit=-1 --tasks=['a']"),
        (POOL + "pool(tasks, 2); pool(tasks, 3)", ""),
        (POOL + "pool(tasks, 2); pool(tasks, n - 1)", "--limit=2"),
        (POOL + "pool(*given, 2)", ""),
        (POOL + "LIMIT = 5\npool(tasks, 2)", "--limit=5"),
        (POOL + "def other(pool): pool(tasks, 2)", ""),
        (POOL + "def other(pool): pass\npool(tasks, 2)", "--limit=2"),
        (POOL + "[pool(tasks, 2) for pool in pools]", ""),
        (POOL + "from library import pool\npool(tasks, 2)", ""),
        (POOL + "library.pool(tasks, 2); print(2); sleep(delay=2)", ""),
        (POOL + "def f(limit): pass\nf(1); pool(tasks, 2)", "--f-limit=1 --pool-limit=2"),
        ("def main():\n async def job(delay): pass\n job(0.5)", "--delay=0.5"),
        (BOX + "box = Box(3); box.put('x')", "--n=7 --size=3 --item='x'"),
        (BOX + "Box.of(1); Box.read('p'); Box(size).put(2)", "--n=7 --kind=1 --path='p' --item=2"),
        (BOX + "queue = Queue(); queue.put(1)", "--n=7"),
        (BOX + "class Crate(Box): pass\nCrate(4)", "--n=7 --size=4"),
        ("class Job:\n a: ClassVar[int]\n b: int\n c: int\nJob(1, c=2)", "--b=1 --c=2"),
        ("class Job(Imported):\n b: int\n c: int\nJob(1, c=2)", "--c=2"),
        ("class Job(Job): pass\nJob(1)", ""),
    ],
)
def test_a_literal_at_exactly_one_call_is_a_parameter(source, flags):
    assert flags_of(source) == flags


def test_a_literal_argument_is_replaced_at_its_call_only(record, plain_output):
    source = """
        RATE = 2
        def count(depth, label):
            return [label] * depth + (count(depth - 1, label) if depth else [])
        print(count(2, label="x"), RATE, 2)
    """
    edited = source.replace('count(2, label="x")', 'count(3, label="y")')
    assert record(source, {"depth": "3", "LABEL": "y"}).output == plain_output(edited)


def test_a_secret_argument_is_masked(record, tmp_path):
    record("def log_in(password): pass\nlog_in('s3cr3t-4711')").save(tmp_path / "t.jsonl")
    assert "s3cr3t" not in (tmp_path / "t.jsonl").read_text()
