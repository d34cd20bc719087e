"""`%%tracer` in a real kernel."""

import html
import re
import sys
import textwrap
import threading
from dataclasses import dataclass, field

import pytest
from jupyter_client.manager import KernelManager


@dataclass
class Result:
    printed: str = ""
    shown: list = field(default_factory=list)
    value: str | None = None
    error: dict | None = None

    def take(self, message):
        content = message["content"]
        match message["msg_type"]:
            case "stream":
                self.printed += content["text"]
            case "display_data":
                self.shown.append(content["data"])
            case "execute_result":
                self.shown.append(content["data"])
                self.value = content["data"]["text/plain"]
            case "error":
                self.error = content

    @property
    def table(self):
        return " ".join(self.shown[0]["text/plain"].split())


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    manager = KernelManager(connection_file=str(folder / "kernel.json"))
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        manager.start_kernel(cwd=str(folder))
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def run(kernel):
    def run(source, may_fail=False):
        result = Result()
        source = textwrap.dedent(source).lstrip("\n")
        kernel[1].execute_interactive(
            source, timeout=60, output_hook=result.take, stop_on_error=False
        )
        assert may_fail or not result.error, "\n".join(result.error["traceback"])
        return result

    run("%reset -f\n%reload_ext tracer\nimport asyncio, time")
    return run


def test_a_cell_awaits_in_virtual_time_with_the_notebook_s_variables(run):
    run("delays, done = {'a': 3000, 'b': 1000}, []")
    result = run("""
        %%tracer trace
        async def job(name):
            await asyncio.sleep(delays[name])
            done.append(name)
        await asyncio.gather(*map(job, delays))
        total: int = len(done)
        print(done)
        total * 10
    """)
    assert (result.printed, result.value) == ("['b', 'a']\n", "20")
    assert "adds 'b' to done" in result.table
    assert run("total, done, trace.state_at(-1).clock // 1").value == "(2, ['b', 'a'], 3000.0)"
    assert run("trace.findings, trace.header.caveats").value == "([], [])"
    assert run("[name for name in globals() if 'cell' in name or 'value' in name]").value == "[]"
    # The kernel's own loop and clock are back.
    after = run("start = time.time()\nawait asyncio.sleep(0.01)\n0.009 < time.time() - start < 60")
    assert after.value == "True"


def test_the_walkthrough_is_a_sandboxed_page_without_secrets(run):
    run("api_key = 'hunter2-' + 'hunter2'")
    frame = run("%%tracer\nsize = len(api_key)\nprint('</iframe>\"')").shown[0]["text/html"]
    page = re.fullmatch(
        r'<iframe [^<>]*sandbox="allow-scripts"[^<>]*srcdoc="([^"<]*)"></iframe>', frame
    )
    assert "len(api_key)" in html.unescape(page[1])
    assert "hunter2-hunter2" not in frame


def test_a_trace_displays_itself(run):
    (shown,) = run("import tracer\ntracer.record('pool_example')").shown
    assert "claims task 0" in shown["text/html"]
    assert "claims task 0" in shown["text/plain"]


@pytest.mark.parametrize("magic", ["", "%%tracer\n"], ids=["plain", "traced"])
def test_definitions_of_earlier_cells_are_traced_and_left_as_they_were(run, magic):
    definitions = """
        import functools
        def logged(function):
            @functools.wraps(function)
            async def wrapper(*args):
                return await function(*args)
            return wrapper
        class Account:
            def __init__(self):
                self.balance = 100
            @logged
            async def withdraw(self, amount):
                seen = self.balance
                await asyncio.sleep(1)
                self.balance = seen - amount
        def unrelated():
            return "not shown"
        accounts = [Account()]
    """
    run(magic + textwrap.dedent(definitions))
    run("code = Account.withdraw.__wrapped__.__code__")
    run("%%tracer trace\nawait asyncio.gather(*(accounts[0].withdraw(n) for n in (10, 20)))")
    assert run("[value for _, value in trace.history('seen')]").value == "[100, 100]"
    assert run("'unrelated' in trace.header.sources[0].text").value == "False"
    assert run("Account.withdraw.__wrapped__.__code__ is code").value == "True"
    run("import marshal; marshal.dumps(code)")  # It refuses instrumented code.


def test_a_hang_ends_with_its_finding_at_the_cell_s_line(run):
    result = run("""
        %%tracer
        lock = asyncio.Lock()
        async with lock:
            await lock.acquire()
    """)
    assert re.search(r"In \[\d+\]:4: deadlock", result.table)
    assert run("await asyncio.sleep(0, 'alive')").value == "'alive'"


def test_interrupting_the_kernel_shows_the_run_so_far(run, kernel):
    interrupt = threading.Timer(1, kernel[0].interrupt_kernel)
    interrupt.start()
    result = run("%%tracer --clock real\nprint('begun')\nawait asyncio.sleep(50)", may_fail=True)
    interrupt.join()
    assert (result.printed, result.error["ename"]) == ("begun\n", "KeyboardInterrupt")
    assert "sleeps 50s" in result.table


def test_an_exception_is_shown_and_then_raised(run):
    result = run("%%tracer\nbefore = 1\nawait asyncio.sleep(1)\n{}['key']", may_fail=True)
    assert (result.error["ename"], run("before").value) == ("KeyError", "1")
    assert "raises KeyError('key')" in result.table
    assert "runners.py" not in "".join(result.error["traceback"])


@pytest.mark.parametrize(
    "cell",
    [
        "from __future__ import annotations\nfrom math import *\nawait asyncio.sleep(0, floor(e))",
        "await asyncio.sleep(0)\nclass A:\n    n: int\nlen(A.__annotations__) + 1",
        "[last := n async for n in (await asyncio.sleep(0, k) for k in range(3))]\nlast",
        "first = random.random()\nrandom.seed(1)\n%pwd\n1 + (first == random.random())",
    ],
)
def test_a_cell_gives_what_it_gives_without_the_magic(run, cell):
    run("import random; random.seed(1)")
    traced = run(f"%%tracer\n{cell}").value
    run("%reset -f\nimport asyncio, random; random.seed(1)")
    assert traced == run(cell).value == "2"


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%tracer --watch nope\nx = 1", "there is no variable 'nope'"),
        ("%%tracer --detail all\nx = 1", "invalid choice"),
        ("%%tracer a.b\nx = 1", "cannot name a variable"),
        ("%%tracer\nx = 1\nreturn", "'return' outside function"),
    ],
)
def test_bad_input_is_named(run, cell, message):
    result = run(cell, may_fail=True)
    told = result.printed + "".join(result.error["traceback"] if result.error else "")
    assert message in told
    assert "tracer/notebook" not in told
