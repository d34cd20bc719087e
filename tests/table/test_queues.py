import random

from tracer.table.queues import queues_of

PROGRAM = """
import asyncio, random
async def main():
    loop, handles = asyncio.get_running_loop(), []
    for _ in range(400):
        handles.append(loop.call_later(random.randrange(1, 40), int))
        handles.append(loop.call_soon(int))
        random.choice(handles).cancel()
        await asyncio.sleep(random.choice([0, 0, 1]))
asyncio.run(main())
"""


def test_each_queue_holds_what_the_state_says_in_any_order_of_visits(record):
    trace = record(PROGRAM)
    queues = queues_of(trace.index)
    for step in random.Random(0).sample(range(len(trace)), 200):
        held = {name: [*map(trace.index.job, q.first(step, 999))] for name, q in queues.items()}
        assert {name: jobs for name, jobs in held.items() if jobs} == trace.state_at(step).queues
