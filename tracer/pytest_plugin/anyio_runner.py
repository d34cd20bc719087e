"""Lets a test that anyio runs be stopped without ending anyio's own task.

anyio runs every test and fixture in one task, whose fixtures may hold cancel scopes open. If that
task ended, those could not be torn down, and no later test could run on its loop.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps

import pytest

from tracer.loop.asyncio_internals import running_loop
from tracer.loop.observer import Halt
from tracer.pytest_plugin.attempt import Attempt, Stopped
from tracer.pytest_plugin.options import function_attribute, is_async_function


@contextmanager
def stoppable_test(attempt: Attempt) -> Iterator[None]:
    owner, name = function_attribute(attempt.test.item)
    function = getattr(owner, name)

    @wraps(function)
    async def test(*args: object, **options: object) -> object:
        __tracebackhide__ = True
        task = attempt.borrowed_task = asyncio.current_task() if running_loop() else None
        if attempt.session and not attempt.stopped_in:
            attempt.session.name_current_task(function.__name__)
        try:
            return await function(*args, **options)
        except (asyncio.CancelledError, Halt) as error:
            if not (task and (attempt.stopped_in or isinstance(error, Halt))):
                raise
            task.uncancel()
            raise Stopped("the run was stopped", pytrace=False) from None
        finally:
            attempt.borrowed_task = None

    with pytest.MonkeyPatch.context() as patch:
        if is_async_function(function):
            patch.setattr(owner, name, test)
        yield
