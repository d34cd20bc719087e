"""The JavaScript twins of the examples print under tracer what they print on Node."""

from pathlib import Path

import pytest

import tracer

TWINS = Path(__file__).parent.parent / "examples" / "twins"


@pytest.mark.parametrize("name", ["pool_example", "pool_errors"])
def test_a_pool_prints_what_it_does_on_node(name, plain_node):
    trace = tracer.record(TWINS / f"{name}.js")
    assert (trace.findings, trace.output) == ([], plain_node(TWINS / f"{name}.js"))
