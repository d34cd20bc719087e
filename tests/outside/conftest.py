"""Real second processes, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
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


@pytest.fixture(scope="session")
def redis_port(tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not on the path")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    folder = tmp_path_factory.mktemp("redis")
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        while server.poll() is None:
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.02)
        yield port
        server.kill()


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
