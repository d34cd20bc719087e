"""Real second processes, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def server_port():
    command = [sys.executable, Path(__file__).with_name("server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield int(server.stdout.readline())
        server.kill()


@pytest.fixture
def url(server_port, tmp_path):
    """A part of the server that no other test uses."""
    return f"http://127.0.0.1:{server_port}/{tmp_path.name}"


@pytest.fixture
def python():
    """Runs Python to its end, with no proxy in the way."""

    def run(*args, **options):
        environment = {**os.environ, "no_proxy": "*", "NO_PROXY": "*"}
        command = [sys.executable, *map(str, args)]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=60, env=environment, **options
        )
        assert "/tracer/loop/" not in result.stderr
        return result

    return run


@pytest.fixture
def command(python):
    return lambda *args, **options: python("-m", "tracer", *args, **options)
