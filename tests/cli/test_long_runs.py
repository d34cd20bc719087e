"""A server is recorded for as long as it runs, saved on demand, and stopped without a finding."""

import signal
import socket
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress

import pytest

import tracer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these send POSIX signals")

SERVER = """
    import asyncio
    served = 0

    async def handle(reader, writer):
        global served
        if await reader.readline() == b"hang\\n":
            await asyncio.Event().wait()
        served += 1
        writer.write(b"ok")
        writer.close()

    async def main():
        server = await asyncio.start_server(handle, "127.0.0.1", 0)
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()

    asyncio.run(main())
"""
UVICORN = """
    import socket, uvicorn

    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"ok"})

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error")).run([listener])
"""


@contextmanager
def serving(folder, source, *options):
    (folder / "server.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "-m", "tracer", "run", "server.py", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        try:
            yield process, ("127.0.0.1", int(process.stdout.readline()))
        finally:
            process.kill()


def ask(address):
    with socket.create_connection(address, timeout=30) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert client.recv(100)


@pytest.mark.parametrize("source", [SERVER, UVICORN], ids=["asyncio", "uvicorn"])
def test_ctrl_c_on_a_healthy_server_is_no_finding(tmp_path, source):
    with serving(tmp_path, source) as (process, address):
        ask(address)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("", 130)


def test_ctrl_c_names_a_request_that_hangs(tmp_path):
    with (
        serving(tmp_path, SERVER) as (process, address),
        socket.create_connection(address, timeout=2.5) as client,
    ):
        client.sendall(b"hang\n")
        with pytest.raises(TimeoutError):
            client.recv(100)
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):  # From 3.12, a server waits for its connections.
            process.wait(timeout=1)
        process.send_signal(signal.SIGINT)
        assert "waits at server.py:8 for an event" in process.communicate(timeout=30)[1]


def test_sigusr1_saves_the_latest_steps_and_the_server_goes_on(tmp_path):
    with serving(tmp_path, SERVER, "-o", "live.trace.jsonl") as (process, address):
        for expected in (1, 2):
            ask(address)
            process.send_signal(signal.SIGUSR1)
            assert process.stderr.readline().startswith("tracer: saved")
            trace = tracer.load(tmp_path / "live.trace.jsonl")
            assert trace.state_at(-1).variables["served"] == expected
        process.send_signal(signal.SIGTERM)
        process.wait(timeout=30)
    assert tracer.load(tmp_path / "live.trace.jsonl").findings == []
