import asyncio

import httpx
import pytest
from shop.api import app, lifespan


@pytest.fixture
async def client(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    transport = httpx.ASGITransport(app)
    async with lifespan(app), httpx.AsyncClient(transport=transport, base_url="http://shop") as c:
        yield c


async def test_a_refund(client):
    assert (await client.post("/refunds?name=lamp")).is_success


async def test_two_refunds(client):
    await asyncio.gather(client.post("/refunds?name=lamp"), client.post("/refunds?name=lamp"))


@pytest.mark.tracer(explore=True)
async def test_the_last_lamp_is_sold_once(client):
    async def buy(after):
        await asyncio.sleep(after)
        return (await client.post("/orders?name=lamp")).status_code

    assert sorted(await asyncio.gather(buy(0), buy(0.2))) == [200, 409]
