"""Folds the sleeps of a task that shares nothing into one timer.

Where such a task's earlier sleeps end among the other timers makes no difference to anything, and
would multiply the orders.
"""

from __future__ import annotations

import sys
from itertools import accumulate
from typing import TypeAlias

from tracer.exploration.timer_log import Timer, TimerLog, Wait

Chains: TypeAlias = dict[int, tuple[Wait, ...]]
"""All the sleeps of each independent task. They are the same in every run."""


def chains_of(log: TimerLog) -> Chains:
    sleeps: dict[int, list[Wait]] = {task: [] for task in log.independent}
    for sleep in log.waits:
        sleeps.get(sleep.id.task, []).append(sleep)
    return {task: tuple(chain) for task, chain in sleeps.items() if len(chain) > 1}


def folded(log: TimerLog, chains: Chains) -> TimerLog:
    """Give the log with one timer for each chain, less the moments that only a chain had."""
    if not chains:
        return log
    timers: list[Timer] = []
    numbers: dict[int, int] = {}
    merged: dict[int, int] = {}
    for number, timer in enumerate(log.timers):
        wait = timer.waits[0].id if timer.waits else None
        if not wait or not (chain := chains.get(wait.task)):
            numbers[number] = len(timers)
            timers.append(Timer(timer.start, timer.least, timer.waits, timer.last))
            continue
        if wait.task not in merged:
            merged[wait.task] = len(timers)
            timers.append(Timer(0, timer.least + sum(s.written for s in chain[1:]), chain))
        timers[merged[wait.task]].last = timer.last
        if wait == chain[-1].id:
            numbers[number] = merged[wait.task]
    batches = [tuple(sorted(numbers[n] for n in batch if n in numbers)) for batch in log.moments]
    latest = list(accumulate(int(bool(batch)) for batch in batches))
    for timer in timers:
        timer.start = latest[timer.start]
        timer.last = timer.last if timer.last == sys.maxsize else latest[timer.last]
    return TimerLog(log.waits, timers, [(), *filter(None, batches)], caveat=log.caveat)
