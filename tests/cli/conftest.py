import os
import resource
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tracer.cli import cli

MOST_MEMORY = 3 << 30
MOST_SECONDS = 60


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def invoke():
    """Runs a command in this process, which is quicker."""
    return lambda *args: CliRunner().invoke(cli, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def start():
    """Starts the real command under a cap on time and memory, and kills it after the test."""
    started = []

    def start(*args, env=None, limits=None, **streams):
        def cap():
            caps = {resource.RLIMIT_AS: MOST_MEMORY, resource.RLIMIT_CPU: MOST_SECONDS}
            for kind, most in (caps | (limits or {})).items():
                resource.setrlimit(kind, (most, most))

        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, "-m", "tracer", *args]
        environment = {**os.environ, **(env or {})}
        started.append(
            subprocess.Popen(
                command, env=environment, preexec_fn=cap, encoding="utf-8", **pipes | streams
            )
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def tracer(start):
    """Runs the real command to its end. Whatever happens, no frame of tracer's own may show."""

    def run(*args, input="", **options):
        process = start(*args, **options)
        out, err = process.communicate(input, timeout=MOST_SECONDS)
        assert "/tracer/" not in err
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    return run
