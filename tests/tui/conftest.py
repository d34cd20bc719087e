import asyncio

import pytest
from textual.events import Key

import tracer
from tracer.tui.app import Stepper


class User:
    """Presses real keys and reads the real screen."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def cursor(self):
        return self.app.screen_stack[0].cursor

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()

    async def burst(self, *keys):
        """Keys that arrive together, with no time to draw between them."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))
        await self.pilot.pause()
        await self.pilot.pause()

    async def type(self, opener, text):
        await self.press(opener)
        await self.press(*text, "enter")

    async def until(self, text):
        async with asyncio.timeout(30):
            while text not in self.screen():
                await self.pilot.pause(0.01)

    def screen(self):
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips) + "\n"

    def pane(self, id):
        pane = self.app.screen.get_widget_by_id(id)
        return "\n".join(strip.text for strip in pane.render_lines(pane.outer_size.region))

    def marked(self, id):
        """A pane's line with the cursor's mark, with single spaces."""
        (line,) = (line for line in self.pane(id).split("\n") if line.startswith("▶"))
        return " ".join(line[1:].rstrip("▐ ").split())


@pytest.fixture
def use():
    """`use(trace)(scenario)` opens the stepper and awaits `scenario(user)`: a decorator."""

    def opening(trace, *args, size=(120, 40), **options):
        async def run(scenario):
            app = Stepper(trace, *args, **options)
            async with app.run_test(size=size) as pilot:
                await pilot.pause()
                await scenario(User(app, pilot))

        return lambda scenario: asyncio.run(run(scenario))

    return opening


@pytest.fixture(scope="session")
def pool():
    return tracer.record("pool_example")
