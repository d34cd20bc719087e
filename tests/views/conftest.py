import json
import os
import shutil
import subprocess
from itertools import count

import pytest

from tracer.views.html import html_page

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)


class Browser:
    """One tab of a headless Chromium, driven by the DevTools protocol over a pipe."""

    def __init__(self, process, folder):
        self._process, self._folder, self._numbers = process, folder, count(1)
        self._session, self.events = {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        message = {"id": next(self._numbers), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        return self._until(lambda answer: answer.get("id") == message["id"])["result"]

    def _until(self, is_wanted):
        while True:
            data = b"".join(
                iter(lambda: self._process.stdout.read(1) or pytest.fail("gone"), b"\0")
            )
            self.events.append(message := json.loads(data))
            if is_wanted(message):
                return message

    def open(self, table, fragment="", width=1200, scheme="light"):
        """Open a table's page, or HTML that is given as bytes."""
        path = self._folder / f"{next(self._numbers)}.html"
        path.write_bytes(table if isinstance(table, bytes) else html_page(table))
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[feature])
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri() + fragment)
        if not self.heard("Page.loadEventFired"):
            self._until(lambda message: message.get("method") == "Page.loadEventFired")

    def heard(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def value(self, expression):
        result = self.send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in result
        return result["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def click(self, selector):
        self.value(f"document.querySelector({selector!r}).click()")

    def press(self, key):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screen(self):
        return self.texts("#guide p, .current, #state, #tasks, #queues, #output")

    def position(self):
        return int(self.texts("tr.current td")[0])

    def settle(self):
        """Wait until the page has been drawn, and has reacted to that."""
        frame = "await new Promise(requestAnimationFrame)"
        self.value(f"(async () => {{ for (let n = 0; n < 4; n++) {frame} }})()")

    def shows(self, selector):
        """Whether the middle of an element is on the screen, with nothing over it."""
        return self.value(f"""(() => {{
            const wanted = document.querySelector({selector!r});
            const {{ x, y, width, height }} = wanted.getBoundingClientRect();
            return wanted.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }})()""")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not on the path")
    folder = tmp_path_factory.mktemp("browser")
    flags = "--headless --disable-gpu --disable-background-networking --disable-sync"
    flags += " --no-sandbox" * (os.geteuid() == 0)  # As root, Chromium does not start with one.
    flags += " --disable-component-update --no-first-run --remote-debugging-pipe"
    shell = f'exec "$0" {flags} --user-data-dir="$1" 3<&0 4>&1 >/dev/null 2>&1'
    command = ["sh", "-c", shell, CHROMIUM, folder / "profile"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Browser(process, folder)
        process.terminate()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert not chromium.heard("Runtime.exceptionThrown", "Log.entryAdded")
    assert len(chromium.heard("Network.requestWillBeSent")) == 1, "only the page itself"
