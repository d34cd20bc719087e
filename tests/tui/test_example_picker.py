import asyncio

import pytest

from tracer.tui.example_picker import ExamplePicker


@pytest.mark.parametrize(("keys", "chosen"), [(["j", "enter"], "second"), (["q"], None)])
def test_choosing_an_example(keys, chosen):
    app = ExamplePicker([("first", "One [thing]."), ("second", "Another.")])

    async def choose():
        async with app.run_test() as pilot:
            await pilot.press(*keys)

    asyncio.run(choose())
    assert app.return_value == chosen
