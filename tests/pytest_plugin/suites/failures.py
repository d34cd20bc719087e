"""Tests that fail on any loop, in pytest-asyncio's auto mode."""

import asyncio
import itertools
import random

import pytest

random.seed(1)
stock, tickets = {"pens": 1}, itertools.count()


def log(word):
    with open("log", "a") as file:
        print(word, file=file)


@pytest.fixture(scope="module", autouse=True)
def wide():
    log("up")
    yield
    log("down")


@pytest.fixture
async def broken():
    port = 0
    raise OSError(f"no port {port}")


@pytest.fixture
async def breaking():
    yield
    raise OSError("cannot close")


async def buy():
    left = stock["pens"]
    await asyncio.sleep(0.01)
    if left > 0:
        stock["pens"] -= 1


async def test_oversold():
    print("printed once")
    await asyncio.gather(buy(), buy())
    assert stock["pens"] == 0


async def test_sees_one_run_of_the_last():
    log("passed")
    assert stock["pens"] == -1


async def test_random():
    drawn = random.randrange(10**9)
    assert drawn < 0


async def test_only_once():
    ticket = next(tickets)
    assert ticket > 0


async def test_set_up(broken):
    pass


async def test_teardown(breaking):
    pass


async def test_subtests(subtests):
    for number in range(3):
        with subtests.test(number=number):
            assert number != 1
