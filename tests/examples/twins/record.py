"""Runs each JavaScript twin on Node's real clock, and keeps its output in `node_outputs.json`."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[2] / "tracer" / "examples" / "javascript"
SECONDS_BEFORE_GIVING_UP = 20
RUNS = [
    ("pool_example", {}),
    ("pool_example", {"limit": 0}),
    ("pool_example", {"limit": 3, "ticks": [4, 0, 7, 1, 1, 3]}),
    ("pool_timers", {}),
    ("pool_timers", {"limit": 4, "delays": [900, 300, 1200, 600]}),
    ("pool_errors", {}),
    ("pool_errors", {"on_error": "stop"}),
    ("pool_errors", {"on_error": "collect"}),
    ("pool_errors", {"limit": 3, "fail": "c"}),
    ("task_queue", {}),
    ("task_queue", {"fail": 3}),
    ("task_queue", {"concurrency": 3, "tasks": 4}),
    ("naive_queue", {}),
    ("microtask_queue", {}),
    ("yielding_queue", {}),
    ("deferred_queue", {}),
    ("deferred_queue", {"fail": 2}),
    ("event_loop_puzzle", {}),
]


def run(example, params):
    source = (EXAMPLES / f"{example}.js").read_text()
    for name, value in params.items():
        source = re.sub(rf"(?<=const {name.upper()} = ).*", f"{json.dumps(value)};", source)
    command = ["node", "--unhandled-rejections=warn", "--eval", source]
    try:
        ended = subprocess.run(
            command, capture_output=True, check=True, timeout=SECONDS_BEFORE_GIVING_UP
        )
    except subprocess.TimeoutExpired as hang:
        output, ends = hang.stdout, False
    else:
        output, ends = ended.stdout, True
    lines = output.decode().splitlines()
    return {"example": example, "params": params, "ends": ends, "output": lines}


if __name__ == "__main__":
    with ThreadPoolExecutor(len(RUNS)) as pool:
        outputs = list(pool.map(run, *zip(*RUNS, strict=True)))
    (HERE / "node_outputs.json").write_text(json.dumps(outputs, indent=1) + "\n")
