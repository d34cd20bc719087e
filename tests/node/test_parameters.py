import pytest

import tracer
from tracer.runner.program import find_program
from tracer.sessions import parameters_of


def flags(path):
    return {each.flag: each.written_default for each in parameters_of(find_program(path))}


def test_constants_and_arguments_that_get_one_literal(write):
    write("export class Queue { constructor(private maxSize: number) {} }", "queue.ts")
    path = write(
        """
        import { Queue } from "./queue.js";
        export const DELAYS = [10, -1.5] as const, NAME: string = 'a', COMPUTED = 1 + 1, lower = 1;
        function pool(tasks, limit, { retries }) {}
        const sleep = (ms) => ms, fetchAll = (limit) => limit;
        class Cache { get(key) {} resize(size = 1) {} }
        pool(DELAYS, 2, { retries: 3, onError() {} }); fetchAll(5); sleep(1); sleep(2);
        const cache = new Cache(); cache.resize(7); new Queue(4); other.get("x"); Math.abs(1);
        """,
        "main.ts",
    )
    assert flags(path) == {
        "--delays": "10,-1.5",
        "--name": "a",
        "--pool-limit": "2",
        "--retries": "3",
        "--fetch-all-limit": "5",
        "--size": "7",
        "--max-size": "4",
    }


def test_a_value_is_put_in_and_no_line_moves(run):
    source = """
        const OPTIONS = {
          on: true,
        }, TEXT = "a";
        const twice = (n) => 2 * n;
        console.log(OPTIONS, TEXT, twice(1));
        null.x;
    """
    trace = run(source, params={"options": {"on": None}, "text": 'é"\n', "n": "21"})
    assert trace.output == '{ on: null } é"\n 42\n'
    assert trace.findings[0].line == 6


def test_a_value_that_javascript_lacks_is_refused(run):
    with pytest.raises(tracer.TracerError, match="--items takes a JSON value"):
        run("const ITEMS = [1];", params={"items": {b"a"}})
