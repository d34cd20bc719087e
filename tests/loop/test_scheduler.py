import pytest

from tracer.loop.scheduler import Scheduler


class Call:
    _cancelled = False

    def __init__(self, function, *args):
        self._run = lambda: function(*args)


def tick_by_tick(scheduler):
    while scheduler.tick():
        pass


@pytest.mark.parametrize("drive", [Scheduler.run, tick_by_tick])
def test_the_queues_take_their_turns(drive):
    scheduler, log = Scheduler(), []

    def microtask():
        scheduler.enqueue("next-tick", Call(log.append, "later next-tick"))
        scheduler.enqueue("microtasks", Call(log.append, "later microtask"))

    scheduler.schedule(5, Call(log.append, "timer"))
    scheduler.schedule(5, Call(log.append, "tied timer"))
    scheduler.schedule(0, Call(log.append, "due timer"))
    for queue in ("immediates", "ready", "next-tick"):
        scheduler.enqueue(queue, Call(log.append, queue))
    scheduler.enqueue("microtasks", Call(microtask))
    drive(scheduler)
    assert log == [
        *("next-tick", "later microtask", "later next-tick"),
        *("ready", "due timer", "immediates", "timer", "tied timer"),
    ]
    assert scheduler.now == 5


def test_cancelled_timers_neither_pile_up_nor_move_the_clock():
    scheduler = Scheduler()
    scheduler.schedule(1, Call(int))
    for due in range(10, 20_000):
        scheduler.schedule(due, job := Call(pytest.fail))
        scheduler.cancel(job)
    assert len(scheduler.timers) < 500
    scheduler.run()
    assert scheduler.now == 1
