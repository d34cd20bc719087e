"""Real servers, on loopback, name their tasks after the requests that they serve."""

import pytest

FASTAPI = """
import asyncio, fastapi, httpx, socket, uvicorn
app = fastapi.FastAPI()
@app.post("/orders")
async def order():
    await asyncio.sleep(0)
@app.get("/health")
async def health(): pass
"""
MIDDLEWARE = """
@app.middleware("http")
async def passing(request, call_next):
    return await call_next(request)
"""
ASK = """
async def ask(port):
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        await client.post("/orders?key=1")
        await client.get("/health"); await client.post("/orders")
"""
UVICORN = """
async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    serving = asyncio.create_task(server.serve([listener]))
    await ask(listener.getsockname()[1])
    server.should_exit = True
    await serving
asyncio.run(main())
"""
AIOHTTP = """
import asyncio, httpx
from aiohttp import web
async def handle(request):
    return web.Response()
async def main():
    app = web.Application()
    app.router.add_route("*", "/{any}", handle)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    await ask(runner.addresses[0][1])
    await runner.cleanup()
asyncio.run(main())
"""
IN_PROCESS = """
async def own(client):
    await client.post("/orders")
async def main():
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://shop")
    named = asyncio.create_task(client.post("/orders"), name="first")
    await asyncio.gather(named, client.post("/orders"), own(client), client.post("/orders"))
asyncio.run(main())
"""
REQUESTS = ["POST /orders #1", "GET /health #1", "POST /orders #2"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (FASTAPI + ASK + UVICORN, REQUESTS),
        (
            FASTAPI + MIDDLEWARE + ASK + UVICORN,
            [name + part for name in REQUESTS for part in ("", ".1")],
        ),
        (ASK + AIOHTTP, REQUESTS),
    ],
    ids=["uvicorn", "middleware", "aiohttp"],
)
def test_a_servers_tasks(record, source, expected):
    trace = record(source)
    assert trace.findings == []
    assert [name for name in trace.task_names.values() if "/" in name] == expected


def test_a_client_in_the_same_process_and_the_users_own_names(record):
    names = [*record(FASTAPI + IN_PROCESS).task_names.values()]
    assert names == ["script", "main", "first", "POST /orders #1", "own", "POST /orders #2"]
