import asyncio
from contextlib import asynccontextmanager
from uuid import uuid4

from fastapi import FastAPI, HTTPException
from sqlalchemy import insert

from shop import db


@asynccontextmanager
async def lifespan(app):
    engine, app.state.sessions = await db.connect()
    app.state.outbox = asyncio.Queue()
    mailer = asyncio.create_task(send_mail(app.state.outbox))
    yield
    mailer.cancel()
    await engine.dispose()


app = FastAPI(lifespan=lifespan)


@app.middleware("http")
async def tag(request, call_next):
    response = await call_next(request)
    response.headers["x-request-id"] = uuid4().hex
    return response


@app.post("/orders")
async def order(name: str):
    async with app.state.sessions.begin() as session:
        item = await session.get(db.Item, name)
        if item.stock < 1:
            raise HTTPException(409, "sold out")
        await call_bank()
        item.stock -= 1
    return {"left": item.stock}


@app.post("/refunds")
async def refund(name: str):
    async with app.state.sessions.begin() as session:
        item = await session.get(db.Item, name)
        await call_bank()
        await audit(f"refund of {name}")
        item.stock = db.Item.stock + 1


@app.post("/newsletter")
def subscribe(address: str):
    app.state.outbox.put_nowait(address)


async def audit(text):
    async with app.state.sessions.begin() as session:
        await session.execute(insert(db.Entry).values(text=text))


async def call_bank():
    await asyncio.sleep(0.02)


async def send_mail(outbox):
    while True:
        print("welcome,", await outbox.get())
