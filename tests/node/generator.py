"""Writes seeded random JavaScript: programs about order, and programs about state."""

from random import Random

RUNNER = """
process.on("unhandledRejection", (reason) => console.log("unhandled", reason));
process.on("beforeExit", () => programs.length && setImmediate(programs.shift()));
"""


def programs_about_order(seeds):
    """One source that runs a program for each seed, each when the one before has nothing left."""
    bodies = (
        f"() => {{\nconsole.log('seed {seed}');\n{_Order(seed).block(4)}\n}}" for seed in seeds
    )
    return "const programs = [\n" + ",\n".join(bodies) + "];\n" + RUNNER


class _Order:
    """On real Node a timer races with an immediate, so each program uses one of the two."""

    def __init__(self, seed):
        self.random, self.count = Random(seed), 0
        self.later = self.random.choice(["setTimeout", "setImmediate"])

    def label(self):
        self.count += 1
        return self.count

    def log(self, *more):
        return f"console.log({', '.join([str(self.label()), *more])});"

    def block(self, depth, awaits=False):
        size = self.random.randint(1, 3) if depth else 1
        return "\n".join(self.statement(depth, awaits) for _ in range(size))

    def function(self, depth, parameter="v"):
        is_async = self.random.random() < 0.5
        end = self.random.choice(["return", "return", "return", "throw"])
        value = self.value(depth) if end == "return" else self.label()
        body = f"{self.log(parameter or '0')}\n{self.block(depth, is_async)}\n{end} {value};"
        return f"{'async ' * is_async}({parameter}) => {{\n{body}\n}}"

    def value(self, depth):
        return self.promise(depth) if self.random.random() < 0.6 else str(self.label())

    def promise(self, depth):
        n, d = self.label(), max(depth - 1, 0)
        leaves = [
            lambda: f"Promise.resolve({n})",
            lambda: f"Promise.reject({n})",
            lambda: f"new Promise((resolve) => {self.later}(() => resolve({n})))",
            lambda: f"Promise.resolve({{ then(resolve) {{ {self.log()} resolve({n}); }} }})",
        ]
        kind = self.random.choice(["all", "race", "allSettled"])
        inner = [
            lambda: f"(async () => {{\n{self.block(d, True)}\nreturn {self.value(d)};\n}})()",
            lambda: f"(async () => {{\n{self.block(d, True)}\nreturn {self.value(d)};\n}})()",
            lambda: f"{self.promise(d)}.then({self.function(d)})",
            lambda: f"{self.promise(d)}.catch({self.function(d)})",
            lambda: f"{self.promise(d)}.finally({self.function(d, '')})",
            lambda: f"new Promise((resolve) => resolve({self.value(d)}))",
            lambda: f"Promise.{kind}([{self.value(d)}, {self.value(d)}])",
        ]
        return self.random.choice(leaves + inner * bool(depth))()

    def generator(self, depth):
        is_async = self.random.random() < 0.7
        steps = [
            f"{self.block(depth, is_async)}\nyield {self.value(depth)};",
            f"yield* [{self.label()}, {self.value(0)}];",
            f"try {{ yield {self.label()}; }} finally {{ {self.block(0, is_async)} }}",
        ]
        body = "\n".join(self.random.sample(steps, 2))
        return f"({'async ' * is_async}function* () {{\n{body}\n}})()"

    def statement(self, depth, awaits):
        d = max(depth - 1, 0)
        queue = self.random.choice([self.later, "queueMicrotask", "process.nextTick"])
        leave = self.random.choice(["", "", "break;", "continue;"])
        plain = [
            lambda: f"{self.promise(d)};",
            lambda: f"{queue}(() => {{\n{self.block(d)}\n}});",
            lambda: (
                f"for (let i = 0; i < 2; i++) {self.promise(0)}.then(() => {{{self.log('i')}}});"
            ),
        ]
        waits = [
            lambda: f"await ({self.value(d)});",
            lambda: self.log(f"await {self.value(d)}"),
            lambda: f"try {{\n{self.block(d, True)}\n}} catch (error) {{ {self.log('error')} }}",
            lambda: f"try {{\n{self.block(d, True)}\n}} finally {{ {self.block(0, True)} }}",
            lambda: (
                f"for await (const item of {self.generator(d)}) {{\n"
                f"{self.log('item')}\n{self.block(d, True)} {leave}\n}}"
            ),
        ]
        if not depth:
            return self.log("await null") if awaits and self.count % 2 else self.log()
        return self.random.choice([self.log, *plain, *waits * awaits])()


PRELUDE = """
class Account {
  #secret = 0;
  history = [];
  constructor(balance) { this.balance = balance; }
  pay(amount) { this.balance -= amount; this.#secret++; this.history.push(amount); }
}
const untraced = new Function("list", "object", "list.push(7); object.seen = list.length");
"""
_CHANGES = """
{n} = {e};
{n} += {e};
{n}++;
{n} ||= {e};
[{n}, {list}[0]] = [{e}, {n}];
({{ a: {n} = 5, b: {object}.b }} = {{ b: {e} }});
{list}.push({e}, {e});
{list}.pop();
{list}.shift();
{list}.unshift({e});
{list}.splice({k} - 2, {k}, {e});
{list}.sort();
{list}.reverse();
{list}.fill({e}, 1, 3);
{list}[{k}] = {e};
{list}[{list}.length] = await {e};
{list}.length = {k};
delete {list}[{k}];
Array.prototype.push.apply({list}, [{e}]);
{list} = {list}.map((item) => {n}++);
{list} = [...{list}.slice(0, 3), {e}];
{object}.a = {e};
{object}["k" + {k}] ??= {e};
{object}[{k}] = {list};
({object}.inner ??= []).push({e});
delete {object}.a;
Object.assign({object}, {{ c: {e} }});
Reflect.set({object}, "d", {e});
untraced({list}, {object});
{object} = {{ ...{object}, e: {e} }};
{map}.set({k}, {e});
{map}.set("list", {list});
{map}.delete({k});
{map}.clear();
{set}.add({k});
{set}.delete({k});
{account}.pay({k});
{account}.balance = {e};
await null;
""".strip().splitlines()
_FIRST_VALUES = {
    "n": "1",
    "list": "[1, 2, 3]",
    "object": "{ a: 1 }",
    "map": "new Map([[1, 2]])",
    "set": "new Set([1])",
    "account": "new Account(9)",
}


def programs_about_state(seeds):
    """Each `debugger` statement is followed by an array of the variables that are in scope."""
    bodies = (f"async () => {{\n{_State(seed).program()}\n}}" for seed in seeds)
    return PRELUDE + "const programs = [\n" + ",\n".join(bodies) + "];\n" + RUNNER


class _State:
    def __init__(self, seed):
        self.random = Random(seed)

    def program(self):
        declarations = [f"let {kind} = {value};" for kind, value in _FIRST_VALUES.items()]
        return "\n".join([*declarations, self.block({kind: kind for kind in _FIRST_VALUES}, 3)])

    def block(self, names, depth):
        """`names` maps each variable in scope to its kind."""
        lines = [self.statement(names, depth) for _ in range(self.random.randint(2, 5))]
        return "\n".join([*lines, f"debugger; [{', '.join(names)}];"])

    def statement(self, names, depth):
        random = self.random
        if not depth or random.random() < 0.6:
            chosen = {kind: name for name, kind in random.sample(sorted(names.items()), len(names))}
            value = random.choice([chosen["n"], "4", "'text'", "null", "undefined", "true", "0.5"])
            return random.choice(_CHANGES).format(e=value, k=random.randint(0, 4), **chosen)
        kind = random.choice(list(_FIRST_VALUES))
        name, first = kind + random.choice(["", "2"]), _FIRST_VALUES[kind]
        body = self.block({**names, name: kind, "i": "counter"}, depth - 1)
        return random.choice(
            [
                f"{{\nlet {name} = {first}, i = 0;\n{body}\n}}",
                f"for (let i = 0; i < 2; i++) {{\nlet {name} = {first};\n{body}\n}}",
                f"for (let [i, {name}] of [[0, {first}], [1, {first}]]) {{\n{body}\n}}",
                f"for (let i = 0; i < 2; i++) {{\nlet {name} = {first};\n"
                f"(async () => {{\nawait null;\n{body}\n}})();\n}}",
                f"await (async function (i, {{ {name} = {first} }}) {{\n{body}\n}})(3, {{}});",
                f"try {{ throw [2, {first}]; }} catch ([i, {name}]) {{\n{body}\n}}",
                f"switch (1) {{ case 1: let {name} = {first}, i = 1;\n{body}\n}}",
            ]
        )
