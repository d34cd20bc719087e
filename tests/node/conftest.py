import shutil
import subprocess
import textwrap

import pytest

import tracer


@pytest.fixture(autouse=True)
def needs_node():
    if not shutil.which("node"):
        pytest.skip("there is no node on the PATH")


@pytest.fixture
def write(tmp_path):
    def write(source, name="program.js"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def run(write):
    """Records a source, and checks that the steps fit together."""

    def run(source, name="program.js", params=None, **options):
        trace = tracer.record(write(source, name), params, **options)
        assert len(trace.index.spots) == len(trace)
        return trace

    return run


@pytest.fixture
def plain_node():
    def plain_node(path, *options):
        done = subprocess.run(["node", *options, path], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return plain_node


@pytest.fixture
def as_on_node(write, run, plain_node):
    """Records a source, and checks that it prints what plain Node prints."""

    def as_on_node(source, name="program.js"):
        trace = run(source, name)
        assert (trace.findings, trace.output) == ([], plain_node(write(source, name)))
        assert trace.output
        return trace

    return as_on_node
