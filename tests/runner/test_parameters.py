from pathlib import Path

import pytest

from tracer import TracerError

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
