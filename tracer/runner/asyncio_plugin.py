"""Puts the program on our loop, and records asyncio from the moment that it is imported."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from tracer.findings.collection import Collection
from tracer.findings.never_awaited import Unawaited
from tracer.loop.install import sealed
from tracer.loop.patches.patching import Patch, Patches
from tracer.runner.contacts import Contacts

if TYPE_CHECKING:
    from tracer.runner.session import Session


@contextmanager
def asyncio_loop(session: Session) -> Iterator[None]:
    """The part of a session that runs and records asyncio."""
    collection = session.collection
    patches = Patches("asyncio", partial(_attach, session, collection))
    contacts = Contacts(session)
    session.jobs.hear(reached_outside=contacts.reached)
    with (
        Unawaited(session, collection).watching(),
        sealed(session.scheduler, session.conditions, contacts),
    ):
        patches.hold()
        try:
            yield
        finally:
            patches.release()
            if session.tasks:
                session.tasks.settle_names()
            collection.hand_in()


def _attach(session: Session, collection: Collection) -> Iterator[Patch]:
    from tracer.runner.asyncio_hooks import attach

    return attach(session, collection)
