import json
import re
import shutil
import subprocess
from itertools import count

import pytest

import tracer
from tracer.table import Table
from tracer.views.html import html_page

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
HOSTILE = """</script><script>x()</script><img src=x><!--$data"""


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
        path = self._folder / f"{next(self._numbers)}.html"
        path.write_bytes(html_page(table))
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
        result = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result
        return result["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def click(self, selector):
        self.value(f"document.querySelector({selector!r}).click()")

    def press(self, key):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)

    def screen(self):
        return self.texts("#guide p, .current, #state, #tasks, #output")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("Chromium is not on the path")
    folder = tmp_path_factory.mktemp("browser")
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking"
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


@pytest.fixture(scope="module")
def pool():
    return Table(tracer.record("pool_example"))


def test_the_keys_walk_every_row_and_going_back_restores_it(browser, pool):
    browser.open(pool)
    lines, seen = pool.trace.header.sources[0].text.splitlines(), []
    for row in pool:
        assert browser.texts("#who, #what") == [row.who, row.what]
        assert browser.texts("#source .current") == lines[row.line - 1 : row.line]
        assert browser.texts("#output") == [pool.trace.state_at(row.last).output]
        seen.append(browser.screen())
        browser.press("ArrowRight")
    state = dict(zip(browser.texts("#state dt"), browser.texts("#state dd"), strict=True))
    assert (state["peak"], state["finished"]) == ("2", "[b, c, d, a]")
    for screen in reversed(seen):
        assert browser.screen() == screen
        browser.press("ArrowLeft")


def test_buttons_rows_and_the_address_lead_to_a_row(browser, pool):
    def position():
        return int(browser.texts("tr.current td")[0])

    browser.open(pool, "#5")
    assert (position(), len(browser.texts("tbody tr"))) == (5, len(pool))
    for selector, expected in [("#next", 6), ("tbody tr:nth-child(9)", 9), ("#back", 8)]:
        browser.click(selector)
        assert position() == expected
    for key, expected in [("End", len(pool)), ("Home", 1)]:
        browser.press(key)
        assert position() == expected


def test_light_and_dark_and_a_phone(browser, pool):
    def brightness():
        color = browser.value("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", color)[0])

    browser.open(pool, width=360, scheme="dark")
    assert browser.value("document.documentElement.scrollWidth") == 360
    assert brightness() < 50
    browser.click("#theme")
    assert brightness() > 200


def test_the_programs_text_stays_text(browser, tmp_path):
    path = tmp_path / "<img src=x>.py"
    path.write_text(f"TEXT = {HOSTILE!r}\nx = 0\nx = TEXT\nprint(x)\nraise ValueError(x)")
    browser.open(Table(tracer.record(path)))
    browser.click("#findings button")
    assert browser.value("[document.scripts.length, document.images.length]") == [2, 0]
    assert browser.value("document.title") == "<img src=x>.py: a dry run"
    for selector in ("#source", "#state", "#output", "#findings", "#parameters", "tbody"):
        assert HOSTILE in browser.texts(selector)[0]


def test_a_long_table_is_listed_in_parts(browser, record):
    table = Table(record("for n in range(1200):\n    print(n)"), "line")
    browser.open(table)
    browser.press("End")
    assert browser.texts("tr.current td")[0] == str(len(table))
    assert len(browser.texts("tbody tr")) == len(table) % 1000
    assert browser.texts("#output")[0].endswith("1198\n1199\n")


def test_the_page_grows_no_faster_than_the_run():
    def size(tasks):
        trace = tracer.record("pool_example", {"limit": tasks, "ticks": (1,) * tasks})
        return len(html_page(Table(trace, "tick")))

    small, medium, large = size(20), size(100), size(300)
    assert (large - medium) / 200 < 1.3 * (medium - small) / 80
