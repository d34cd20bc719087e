import subprocess

import pytest

import tracer
from tracer.node.rewrite.typescript import erase_types

PROGRAMS = {
    "types": (
        """
        interface Shape { area(): number }
        type Pair<T> = [T, T]
        declare const injected: string;
        function size(text: string): number;
        function size(this: void, text: any, ...rest: number[]): number { return text.length }
        function isText(x: unknown): x is string { return typeof x === "string" }
        const first = async <
          T,
        >(pair: Pair<T>, spare?: T): Promise<
          T
        > => pair[0]!
        let late!: number
        late = <number>(<unknown>3)
        const make = () => <Shape>{ area: () => late }
        const limits = { most: 2 } satisfies Record<string, number> as { most: 2 }
        ;(limits as any).most++
        const map = new Map<string, Array<number>>([["a", [1]]]), sized = size as typeof size
        try { throw 1 } catch (error: unknown) { console.log(isText(error)) }
        first<number>([4, 5]).then((n) => console.log(n, make().area(), limits, map, sized("ab")))
        """,
        "false\n4 3 { most: 3 } Map(1) { 'a' => [ 1 ] } 2\n",
    ),
    "classes": (
        """
        abstract class Base<T> implements Iterable<T> {
          abstract size: number;
          abstract grow(): void;
          [key: string]: unknown;
          declare hidden: string;
          protected static readonly made: number = 0
          optional?: string
          constructor(public readonly name: string, private items: T[] = []) {}
          *[Symbol.iterator](): Iterator<T> { yield* this.items }
        }
        class Bag extends Base<number> {
          size = 1;
          constructor(readonly label: string, plain: number) {
            super("bag", [plain])
            console.log(this.label)
          }
          public override grow(): void { this.size++ }
        }
        const bag = new Bag("b", 7); bag.grow();
        console.log(JSON.stringify(bag), [...bag], "hidden" in bag, "optional" in bag);
        """,
        'b\n{"name":"bag","items":[7],"label":"b","size":2} [ 7 ] false true\n',
    ),
    "enums and namespaces": (
        """
        enum State { Idle, Busy = 4, Done, Both = Busy | 1 << 1,
          "with space", default = State.Idle - 1 }
        const enum Word { Yes = "yes" }
        namespace Tools { export const base = 2; export function twice(n: number) { return base * n } }
        export namespace Only.Types { export type T = 1 }
        namespace Outer.Inner { export class C {} }
        console.log(State.Done, State[4], State.Both, State["with space"], State.default, Word.Yes);
        console.log(Tools.twice(3), Outer.Inner.C.name);
        """,
        "5 Busy 6 7 -1 yes\n6 C\n",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs_and_no_line_moves(name, run):
    source, output = PROGRAMS[name]
    trace = run(source, "program.ts")
    assert (trace.findings, trace.output) == ([], output)
    assert erase_types(source.encode()).count(b"\n") == source.count("\n")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_node_that_runs_typescript_itself_agrees(name, write):
    command = ["node", "--experimental-transform-types", write(PROGRAMS[name][0], "program.ts")]
    done = subprocess.run(command, capture_output=True, text=True)
    if "bad option" in done.stderr:
        pytest.skip("this Node does not run TypeScript")
    assert done.stdout == PROGRAMS[name][1]


@pytest.mark.parametrize("specifier", ["./queue.ts", "./queue.js", "./queue"])
def test_imports_of_types_are_dropped(specifier, write, run):
    write(
        """
        export type Job = () => void;
        interface Options { size: number }
        export class Queue { jobs: Job[] = [] }
        const limit = 2;
        export { Options, limit, type Job as Work };
        export type * from "./absent";
        export default Options;
        """,
        "queue.ts",
    )
    source = f"""
        import type {{ Missing }} from "./absent";
        import {{ Unused }} from "./absent";
        import Options, {{ Queue as Line, Job, type Work,
          limit }} from "{specifier}";
        import * as path from "node:path";
        const job: Job = () => {{}}, options: Options = {{ size: 1 }};
        console.log(new Line(), {{ limit }}, path.sep);
    """
    trace = run(source, "main.ts")
    assert (trace.findings, trace.output) == ([], "Queue { jobs: [] } { limit: 2 } /\n")


def test_commonjs_in_typescript(write, run):
    write("const twice = (n: number) => 2 * n;\nexport = twice;", "twice.cts")
    trace = run('import twice = require("./twice.cjs")\nconsole.log(twice(2))', "main.cts")
    assert (trace.findings, trace.output) == ([], "4\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "let a = 1;\nlet b: = 2;",
            "program.ts:2: SyntaxError: tracer cannot read this as TypeScript",
        ),
        ("\n@sealed class A {}", "program.ts:2: SyntaxError: Node runs no decorators"),
    ],
)
def test_what_cannot_run_is_refused_at_its_line(source, message, tmp_path):
    (tmp_path / "program.ts").write_text(source)
    with pytest.raises(tracer.TracerError) as refused:
        tracer.record(tmp_path / "program.ts")
    assert str(refused.value) == message


MISREAD = {
    "a tag with types": (
        """
        const sql = <T,>(parts: any, ...values: unknown[]) => parts.join("?") as T, db = { sql };
        type Row = { id: number }
        console.log(sql<Row>`a`, await db.sql<Array<() => Row>>`b${1}`, sql<{
          id: 1
        }>`<i>`, "f<T>`", 1 < 2 == 3 >`2`);
        """,
        "a b? <i> f<T>` true\n",
    ),
    "imported types": (
        """
        let rows: import("a").Table<string>[] = [];
        type Key = keyof import("a").Row;
        const load = <T,>(): T => 1 as T;
        console.log(rows, load<typeof import("a")>(), (await import("node:path")).sep);
        """,
        "[] 1 /\n",
    ),
    "members with no semicolons": (
        """
        interface Call {
          <A>(a: A): void
          /** Two. */
          <A, B>(a: A, b: B): void
          in: string
        }
        class Gate {
          out: number = 1
          in: number = 2
        }
        console.log(new Gate())
        """,
        "Gate { out: 1, in: 2 }\n",
    ),
    "merged declarations": (
        """
        export function twice(n: number) { return 2 * n }
        export namespace twice { export const of2 = twice(2) }
        class Box {}
        namespace Box { export const empty = new Box() }
        export enum Side { Left }
        export enum Side { Right = 1 }
        export namespace Side { export namespace All { export const size = 2 } }
        interface Only {}
        namespace Only { export const one = 1 }
        console.log(twice.of2, Box.empty, Side[0], Side.Right, Side.All.size, Only.one);
        """,
        "4 Box {} Left 1 2 1\n",
    ),
    "a namespace's variable": (
        """
        namespace Tally { export let n = 0; export const add = () => ++n } // note
        Tally.add(); Tally.n += 10;
        console.log(Tally.add(), Tally.n);
        """,
        "12 12\n",
    ),
}


@pytest.mark.parametrize("name", MISREAD)
def test_less_common_typescript_runs(name, run):
    source, output = MISREAD[name]
    trace = run(source, "program.ts")
    assert (trace.findings, trace.output) == ([], output)


@pytest.mark.parametrize("suffix", ["mjs", "mts"])
def test_an_export_can_have_attributes(suffix, write, run):
    write("[1]", "data.json")
    write('export { default as data } from "./data.json" with { type: "json" }\n1', f"a.{suffix}")
    assert run(f'import {{ data }} from "./a.{suffix}"; console.log(data)').output == "[ 1 ]\n"


def test_a_type_that_the_grammar_cannot_read_costs_no_flags(run):
    source = "class Box<in out T> {}\nconst SIZE = 1;\nconsole.log(SIZE);"
    assert run(source, "program.ts", {"size": 2}).output == "2\n"


def test_a_syntax_error_is_judged_by_the_kind_of_module(run):
    with pytest.raises(tracer.TracerError, match=r":2: .*'a' has already been declared"):
        run("function a() {}\nvar a;\nconsole.log(await 1);", "program.ts")


def test_a_type_that_is_reexported_as_a_value_gets_a_hint(write, run):
    write("export interface Shape {}\nexport const sides = 3;", "shape.ts")
    (finding,) = run('export { Shape } from "./shape";', "index.ts").findings
    assert "`export type`" in str(finding)
