"""Remakes stepper.svg from a real run: python docs/stepper_screenshot.py"""

import asyncio
import re
from pathlib import Path

import tracer
from tracer.tui.app import Stepper

FONTS = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"


async def screenshot(app: Stepper) -> str:
    async with app.run_test(size=(128, 38)) as pilot:
        await pilot.press(*["right"] * 11)
        await pilot.pause()
        return app.export_screenshot()


svg = asyncio.run(screenshot(Stepper(tracer.record("pool_example"))))
# Use the reader's own fonts, so that showing the picture fetches nothing.
svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL).replace("Fira Code, monospace", FONTS)
svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)  # Or some viewers drop indents.
Path(__file__).with_name("stepper.svg").write_text(svg, encoding="utf-8")
