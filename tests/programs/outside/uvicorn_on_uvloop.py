# prints: hello
import asyncio
import socket

import httpx
import uvicorn
from starlette.responses import PlainTextResponse

listener = socket.create_server(("127.0.0.1", 0))


async def ask():
    async with httpx.AsyncClient() as client:
        print((await client.get("http://{}:{}/".format(*listener.getsockname()))).text)
    server.should_exit = True


async def app(scope, receive, send):
    if scope["type"] == "http":
        await PlainTextResponse("hello")(scope, receive, send)
        return
    await receive()
    asker = asyncio.create_task(ask())
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await asker
    await send({"type": "lifespan.shutdown.complete"})


server = uvicorn.Server(uvicorn.Config(app, loop="uvloop", log_level="error"))
server.run([listener])
