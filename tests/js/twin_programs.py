"""Random programs, each written in Python and in JavaScript, and the means to run both.

`python -m tests.js.twin_programs` asks Node again for the answers that the suite keeps.
"""

import ast
import json
import random
import re
import subprocess
from contextlib import redirect_stdout
from io import StringIO
from itertools import count, product
from pathlib import Path
from textwrap import indent

from tracer import js
from tracer.js.callbacks import call
from tracer.js.for_await import rewrite_loops
from tracer.js.observer import PromiseObserver
from tracer.js.realm import running_on
from tracer.loop.scheduler import Scheduler

HERE = Path(__file__).parent
POOL = Path(js.__file__).parent.parent / "examples" / "pool_example.py"
POOL_TWIN = HERE.parent.parent / "tracer" / "examples" / "javascript" / "pool_example.js"
ANSWERS = HERE / "node_answers.json"
FIXED_SEEDS = {"programs": range(300), "subclasses": range(60), "generators": range(60)}
POOL_SETTINGS = [
    (limit, ticks)
    for limit in range(6)
    for ticks in product(range(11), range(4), range(4), range(4))
]
TIMER_GAP = 40
"""Milliseconds between timers. Should Node's real clock still mix them up, it runs again."""


class Writer:
    """Each method gives a piece of code as `(python, javascript)`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = count(1)
        self.definitions = []
        self.promises = []
        slots = sorted(range(1, 5), key=lambda _: self.random.random())
        self.delays = [TIMER_GAP * slot for slot in slots]

    def below(self, bound):
        # `random()` is the one method whose results Python promises not to change.
        return int(self.random.random() * bound)

    def pick(self, *choices):
        return choices[self.below(len(choices))]

    def program(self):
        """Timers are set only at the top level, and nothing races them."""
        statements = []
        for _ in range(3 + self.below(5)):
            statements.append(self.pick(self.variable, self.statement, self.statement)(3))
        for delay in self.delays[: self.below(4)]:
            statements.append(self.pick(self.timeout, self.timer_promise, self.interval)(delay))
        python, javascript = zip(*self.definitions, *statements, strict=True)
        return "\n".join(python), "\n".join(javascript)

    def variable(self, depth):
        py, js = self.promise(depth)
        self.promises.append(name := f"p{next(self.numbers)}")
        return f"{name} = {py}", f"const {name} = {js};"

    def timeout(self, delay):
        name = self.function(2)
        if self.below(4):
            return f"set_timeout({name}, {delay})", f"setTimeout({name}, {delay});"
        py, js = f"set_timeout({name}, {delay})", f"setTimeout({name}, {delay})"
        return f"clear_timeout({py})", f"clearTimeout({js});"

    def timer_promise(self, delay):
        name, number = self.function(2, "value"), next(self.numbers)
        return (
            f"Promise(lambda done: set_timeout(done, {delay}, {number})).then({name})",
            f"new Promise(done => setTimeout(done, {delay}, {number})).then({name});",
        )

    def interval(self, delay):
        name, timer = self.function(2), f"t{next(self.numbers)}"
        return (
            f"{timer} = set_interval(lambda: (clear_interval({timer}), {name}()), {delay})",
            f"const {timer} = setInterval(() => (clearInterval({timer}), {name}()), {delay});",
        )

    def statement(self, depth, in_async=False):
        kind = self.below(10 if in_async else 7) if depth else 0
        if kind == 0:
            return (f"log({next(self.numbers)})",) * 2
        if kind <= 2:
            py, js = self.pick(
                ("queue_microtask({})", "queueMicrotask({});"),
                ("next_tick({})", "process.nextTick({});"),
                ("set_immediate({})", "setImmediate({});"),
                ("clear_immediate(set_immediate({}))", "clearImmediate(setImmediate({}));"),
            )
            name = self.function(depth - 1)
            return py.format(name), js.format(name)
        if kind <= 6:
            py, js = self.promise(depth)
            return py, f"{js};"
        py, js = self.value(depth - 1)
        number = next(self.numbers)
        py, js = f"log({number}, await Promise.resolve({py}))", f"log({number}, await {js});"
        if kind == 9:
            return (
                f"try:\n    {py}\nexcept Exception as error:\n    log('caught', error)",
                f"try {{ {js} }} catch (error) {{ log('caught', error); }}",
            )
        return py, js

    def function(self, depth, parameter="", in_async=False):
        """Only a function whose promise would hear of it may throw: a handler or an async one."""
        name = f"f{next(self.numbers)}"
        body = [(f"log('{name}', {parameter})",) * 2]
        body += [self.statement(depth, in_async) for _ in range(self.below(2 + 2 * in_async))]
        if (parameter or in_async) and not self.below(5):
            body.append(
                self.pick(
                    (f"raise ValueError('{name}')", f"throw new Error('{name}');"),
                    (f"raise Rejection('{name}')", f"throw '{name}';"),
                )
            )
        else:
            py, js = self.value(depth)
            body.append((f"return {py}", f"return {js};"))
        py, js = ("\n".join(lines) for lines in zip(*body, strict=True))
        py_head, js_head = ("@async_function\nasync ", "async ") if in_async else ("", "")
        self.definitions.append(
            (
                f"{py_head}def {name}({parameter and parameter + '=None'}):\n{indent(py, '    ')}",
                f"{js_head}function {name}({parameter}) {{\n{js}\n}}",
            )
        )
        return name

    def value(self, depth):
        kind = self.below(6)
        if kind == 0:
            return "None", "null"
        if kind == 1 or not depth:
            return (str(next(self.numbers)),) * 2
        if kind == 2:
            py, js = self.executor(depth - 1)
            return f"Thenable({py})", f"({{ then: {js} }})"
        return self.promise(depth - 1)

    def executor(self, depth):
        py, js = self.value(depth)
        py_form, js_form = self.pick(
            ("ok({})", "ok({})"),
            ("(ok({}), no(0))", "(ok({}), no(0))"),
            ("no(7)", "no(7)"),
            ("None", "null"),
            ("set_immediate(ok, {})", "setImmediate(ok, {})"),
            ("next_tick(ok, {})", "process.nextTick(ok, {})"),
            ("(ok({}), fail())", "(ok({}), fail())"),
            ("fail()", "fail()"),
        )
        return f"lambda ok, no: {py_form.format(py)}", f"(ok, no) => {js_form.format(js)}"

    def promise(self, depth):
        kind, number = self.below(12 if depth else 4), next(self.numbers)
        if kind == 0 and self.promises:
            return (self.pick(*self.promises),) * 2
        if kind <= 1:
            return (f"tick({number % 4})",) * 2
        if kind == 2:
            return (f"Promise.{self.pick('resolve', 'resolve', 'reject')}({number})",) * 2
        if kind == 3:
            return tuple(f"Promise.resolve({code})" for code in self.value(depth))
        if kind == 4:
            py, js = self.executor(depth - 1)
            return f"Promise({py})", f"new Promise({js})"
        if kind <= 6:
            return (f"{self.function(depth - 1, in_async=True)}()",) * 2
        if kind == 7:
            name = self.pick("all", "all_settled", "race", "any")
            items = [self.value(depth) for _ in range(self.below(4))]
            py, js = (", ".join(item[side] for item in items) for side in (0, 1))
            return f"Promise.{name}([{py}])", f"Promise.{name.replace('_s', 'S')}([{js}])"
        py, js = self.promise(depth - 1)
        method = self.pick("then", "then", "catch", "finally_")
        handlers = 1 + (method == "then" and not self.below(3))
        names = ", ".join(self.function(depth - 1, "value") for _ in range(handlers))
        return f"{py}.{method}({names})", f"{js}.{method.rstrip('_')}({names})"


class SubclassWriter(Writer):
    """Its programs also use subclasses of `Promise`, which log the calls that they get."""

    CLASSES = (
        """
class Plain(Promise): pass
class Loud(Promise):
    def __init__(self, executor):
        log('new')
        super().__init__(lambda ok, no: js_call(executor, lambda v=None: (log('ok'), ok(v)), no))
    def then(self, ok=None, no=None):
        log('then')
        return super().then(ok, no)
class Once(Loud):
    species = Promise""",
        """
class Plain extends Promise {}
class Loud extends Promise {
  constructor(executor) { log('new'); super((ok, no) => executor(v => (log('ok'), ok(v)), no)); }
  then(ok, no) { log('then'); return super.then(ok, no); }
}
class Once extends Loud { static get [Symbol.species]() { return Promise; } }""",
    )

    def __init__(self, seed):
        super().__init__(seed)
        self.definitions.append(self.CLASSES)

    def promise(self, depth):
        name = self.pick("Promise", "Plain", "Loud", "Once")
        return tuple(re.sub(r"^(new )?Promise", rf"\1{name}", c) for c in super().promise(depth))


class GeneratorWriter(Writer):
    """Its programs also have async generators, which they loop over or drive by hand."""

    def __init__(self, seed):
        super().__init__(seed)
        self.shared = []

    def variable(self, depth):
        name, generator = f"s{next(self.numbers)}", self.generator(depth - 1, decorated=True)
        self.shared.append(name)
        return f"{name} = {generator}()", f"const {name} = {generator}();"

    def promise(self, depth):
        if self.shared and not self.below(3):
            name, method = self.pick(*self.shared), self.pick("next", "next", "return_", "throw")
            py, js = self.value(depth and depth - 1) if method == "return_" else ("5", "5")
            return f"{name}.{method}({py})", f"{name}.{method.rstrip('_')}({js})"
        if depth and self.below(2):
            return (f"{self.function(depth - 1, in_async=True)}()",) * 2
        return super().promise(depth)

    def statement(self, depth, in_async=False):
        if in_async and depth and self.below(2):
            return self.loop(depth, ("pass", ""))
        return super().statement(depth, in_async)

    def loop(self, depth, inner):
        is_shared = self.shared and not self.below(3)
        items = self.pick(*self.shared) if is_shared else f"{self.generator(depth - 1)}()"
        ends = [("pass", ""), ("break", "break;"), ("return", "return;"), ("fail()", "fail();")]
        body = [("log('item', item)",) * 2, inner, self.statement(depth - 1, True)]
        py, js = map("\n".join, zip(*body, self.pick(ends[0], *ends), strict=True))
        return (
            f"async for item in {items}:\n{indent(py, '    ')}",
            f"for await (const item of {items}) {{\n{js}\n}}",
        )

    def generator(self, depth, decorated=False):
        name = f"g{next(self.numbers)}"
        body = [(f"log('{name}')",) * 2, self.yielding(depth)]
        body += [self.step(depth) for _ in range(self.below(3))]
        py, js = map("\n".join, zip(*body, strict=True))
        decorator = "@async_function\n" if decorated or self.below(2) else ""
        self.definitions.append(
            (
                f"{decorator}async def {name}():\n{indent(py, '    ')}",
                f"async function* {name}() {{\n{js}\n}}",
            )
        )
        return name

    def yielding(self, depth):
        py, js = self.value(depth)
        py, js = f"log('sent', (yield {py}))", f"log('sent', yield {js});"
        if (kind := self.below(3)) == 0:
            return py, js
        if kind == 1:
            return (
                f"try:\n    {py}\nexcept Exception as error:\n    log('caught', error)",
                f"try {{ {js} }} catch (error) {{ log('caught', error); }}",
            )
        last_py, last_js = self.step(depth and depth - 1, in_finally=True)
        return (
            f"try:\n    {py}\nfinally:\n    log('finally')\n{indent(last_py, '    ')}",
            f"try {{ {js} }} finally {{ log('finally'); {last_js} }}",
        )

    def step(self, depth, in_finally=False):
        kind = self.below(6)
        if kind == 0:
            return "fail()", "fail();"
        if kind == 1 and depth and not in_finally:
            return self.loop(depth, ("yield item", "yield item;"))
        if kind <= 3:
            return self.yielding(depth)
        return f"await tick({kind - 4})", f"await tick({kind - 4});"


WRITERS = {"programs": Writer, "subclasses": SubclassWriter, "generators": GeneratorWriter}


class Thenable:
    def __init__(self, then):
        self.then = then


def fail():
    raise ValueError("failed")


def show(value):
    if isinstance(value, js.Rejection):
        return show(value.reason)
    if isinstance(value, js.AggregateError):
        return f"Aggregate{show(value.errors)}"
    if isinstance(value, Exception):
        return f"Error:{value}"
    if isinstance(value, dict):
        return show(list(value.values()))
    if isinstance(value, list):
        return f"[{','.join(map(show, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "-" if value is None else str(value)


def run_python(source):
    """The program's log as one line, with each unhandled rejection where it was judged."""
    lines = []

    def log(*values):
        lines.append(":".join(map(show, values)))

    class Watch(PromiseObserver):
        def unhandled(self, promise):
            log("unhandled", promise.result)

    names = {name: getattr(js, name) for name in js.__all__}
    rewrite_loops(tree := ast.parse(source))
    code = compile(ast.fix_missing_locations(tree), "<twin>", "exec")
    with running_on(Scheduler(), Watch()) as realm:
        exec(code, {**names, "log": log, "fail": fail, "Thenable": Thenable, "js_call": call})
        realm.run()
        return " ".join(lines)


def run_node(sources):
    done = subprocess.run(
        ["node", HERE / "run_twins.js"],
        input=json.dumps(sources),
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def pool_in_python():
    """The pool example's output for each of the settings."""
    body = re.sub(r"(?m)^(LIMIT|TICKS) = .*", "", POOL.read_text())
    code = compile(body, POOL, "exec")
    for limit, ticks in POOL_SETTINGS:
        with running_on(Scheduler(), PromiseObserver()) as realm:
            with redirect_stdout(StringIO()) as output:
                exec(code, {"LIMIT": limit, "TICKS": ticks})
                realm.run()
            yield abridge(output.getvalue())


def pool_in_node():
    body = re.sub(r"const (LIMIT|TICKS) = .*", "", POOL_TWIN.read_text())
    heads = (f"const LIMIT = {limit}, TICKS = {list(ticks)};" for limit, ticks in POOL_SETTINGS)
    return list(map(abridge, run_node([head + body for head in heads])))


def abridge(output):
    """`ABCDbcda2` for the pool's three lines."""
    return re.sub(r"results in input order:|finished order:|peak concurrency:|[,\s]", "", output)


if __name__ == "__main__":
    answers = {
        "node": subprocess.check_output(["node", "--version"], text=True).strip(),
        **{
            kind: run_node([writer(seed).program()[1] for seed in FIXED_SEEDS[kind]])
            for kind, writer in WRITERS.items()
        },
        "pool": " ".join(pool_in_node()),
    }
    ANSWERS.write_text(json.dumps(answers, indent=0) + "\n")
