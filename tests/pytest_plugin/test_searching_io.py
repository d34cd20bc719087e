"""The marker's search of threads and mocks, on a FastAPI-style app with a lost update."""

APP = """
    import asyncio, contextlib, httpx, pytest
    from unittest.mock import AsyncMock
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.responses import Response
    from starlette.routing import Route

    async def two_requests(save, guard=contextlib.nullcontext()):
        db = {"n": 0}
        async def add(request):
            async with guard:
                n = db["n"]
                await save()
                db["n"] = n + 1
            return Response()
        app = httpx.ASGITransport(Starlette(routes=[Route("/", add)]))
        async with httpx.AsyncClient(transport=app, base_url="http://app") as client:
            async def request(after):
                await asyncio.sleep(after)
                await client.get("/")
            await asyncio.gather(request(0), request(0.1))
        assert db["n"] == 2

    def in_thread():
        return run_in_threadpool(int)
"""


def test_lost_updates_are_found_and_their_locked_twins_pass(pytester, suite):
    pytester.makepyfile(
        APP
        + """
    @pytest.mark.tracer(explore=True, runs=100)
    async def test_thread():
        await two_requests(in_thread)

    @pytest.mark.tracer(explore=True, runs=6, slack=2)
    async def test_thread_locked():
        await two_requests(in_thread, asyncio.Lock())

    @pytest.mark.tracer(explore=True, runs=100, io=["save"])
    async def test_mock():
        await two_requests(AsyncMock())

    @pytest.mark.tracer(explore=True, runs=20, io=[AsyncMock])
    async def test_mock_locked():
        await two_requests(AsyncMock(), asyncio.Lock())

    @pytest.mark.tracer(schedule="t2.L13.@save-110ms")
    async def test_replay():
        await two_requests(AsyncMock())

    @pytest.mark.tracer(explore=True)
    async def test_unnamed():
        await two_requests(AsyncMock())
    """
    )
    result = suite("-rf")
    result.assert_outcomes(passed=3, failed=3)
    result.stdout.fnmatch_lines(
        [
            "*gets a reply*late",
            "Its token replayed the failure in * more runs.",
            "*waits 0.11s for save()",
            "*::test_unnamed",
            "Not varied: the mocks awaited at *.py:13, *io=[[]'AsyncMock'[]]*",
            *(f"FAILED *::test_{name} - assert 1 == 2" for name in ("thread", "mock", "replay")),
        ]
    )
