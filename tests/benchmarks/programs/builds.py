"""Build N targets in the order of their dependencies, six at a time. Usage: builds.py [N]"""

import asyncio
import sys

N = 5000
JOBS = 6


async def build(target, inputs, sizes):
    for _ in range(1 + target % 3):
        await asyncio.sleep(0)
    return target, 1 + sum(sizes[each] for each in inputs) % 1000


async def main(n=N):
    needs = {target: {target // 2, target // 3} - {target} for target in range(n)}
    users = {target: [] for target in needs}
    for target, inputs in needs.items():
        for each in inputs:
            users[each].append(target)
    missing = {target: len(inputs) for target, inputs in needs.items()}
    ready, running, sizes = [0], set(), {}
    while ready or running:
        while ready and len(running) < JOBS:
            target = ready.pop()
            running.add(asyncio.create_task(build(target, needs[target], sizes)))
        done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            target, sizes[target] = task.result()
            for user in users[target]:
                missing[user] -= 1
                if not missing[user]:
                    ready.append(user)
    assert len(sizes) == n
    return max(sizes.values())


if __name__ == "__main__":
    print(asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else N)))
