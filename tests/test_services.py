"""Follows docs/services.md, and finds the three faults of the shop."""

import re
import shutil
import signal
import socket
import subprocess
import sys

import httpx
import pytest

import tracer
from tests.test_docs import BLOCK, ROOT, fits, run

BLOCKS = [block[2:] for block in BLOCK.findall((ROOT / "docs/services.md").read_text("utf-8"))]


def shown(language, holding):
    [body] = [body for kind, body in BLOCKS if kind == language and holding in body]
    return body


@pytest.fixture
def shop(tmp_path):
    return shutil.copytree(ROOT / "tests/programs/shop", tmp_path / "shop")


def follow(block, shop):
    command, _, expected = block.removeprefix("$ ").partition("\n")
    printed = run(command, shop)
    assert fits(expected, printed), printed
    return printed


def test_the_flag_finds_the_exhausted_pool(shop):
    follow(shown("console", "two_refunds"), shop)


def test_a_search_finds_the_lost_update(shop):
    assert shown("python", "last_lamp") in (shop / "tests/test_shop.py").read_text()
    [step] = re.findall("(?m)^tracer step .*", follow(shown("console", "last_lamp"), shop))
    table = run(f"{step.replace('step', 'table', 1)} --watch item.stock --format csv", shop)
    assert len(re.findall(r"POST /orders #\d.*sets item.stock to 0", table)) == 2


def test_the_running_server_shows_the_queue_that_a_thread_uses(shop):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    start, ask = shown("sh", "uvicorn").replace("8000", port).splitlines()
    command = [sys.executable, "-m", *start.split()]
    with subprocess.Popen(command, cwd=shop, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Uvicorn running" in line for line in server.stderr)
            httpx.post(ask.split("'")[1], trust_env=False, timeout=30).raise_for_status()
            server.send_signal(signal.SIGINT)
            printed = server.communicate(timeout=60)[1]
        finally:
            server.kill()
    assert (shown("text", "wrong-loop") in printed, server.returncode) == (True, 1)
    assert "POST /newsletter #1" in tracer.load(shop / "server.trace.jsonl").task_names.values()
