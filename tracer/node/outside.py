"""Applies the rule of sealed and live runs to what the agent reports."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable

from tracer.loop.conditions import Conditions
from tracer.loop.seal import LONG_CALL
from tracer.loop.seal.paths import Paths
from tracer.recording.journal import Journal
from tracer.runner.contacts import ContactLog
from tracer.trace.header import Outside

Change = dict[str, bool] | None
"""What a contact has made of the run. None if it was no contact."""


class NodeContacts(ContactLog):
    """The caller sets `place`, `skipped` and `has_drawn` before each report."""

    def __init__(
        self, conditions: Conditions, journal: Journal, announce: Callable[[str], None]
    ) -> None:
        super().__init__(journal, announce)
        self.place, self.skipped, self.has_drawn = ("", 0), 0, False
        self._conditions, self._paths = conditions, Paths(conditions.scratch)
        self._prefixes: list[str] = []

    def here(self, what: str) -> Outside:
        return Outside(*self.place, what)

    def hear(self, use: str, what: str) -> Change:
        """`use` is "contact", "work", or what is done to the file `what`."""
        if use == "work":
            return self._long_call()
        return self._contact(what) if use == "contact" else self._file(use, what)

    def _contact(self, what: str) -> Change:
        conditions = self._conditions
        if not conditions.allows_effects:
            self.effect(what)
        if self.has_drawn and not conditions.keeps_seed:
            self.seed_would_leak(what, self._paths)
        if conditions.clock != "virtual":
            self._go_live(what)
        return {"isLive": conditions.clock != "virtual", "keepsSeed": conditions.keeps_seed}

    def _long_call(self) -> Change:
        """It lets no value out, so the seed may stay, and the next contact is still to be heard."""
        if self._conditions.clock == "virtual":
            return None
        if not self._conditions.allows_effects:
            self.effect(LONG_CALL)
        self._go_live(LONG_CALL)
        return {"isLive": True}

    def _go_live(self, what: str) -> None:
        wait = 0 if self.live else self.skipped
        self.going_live(what, wait)
        time.sleep(wait / 1e9)

    def _file(self, use: str, path: str) -> Change:
        paths = self._paths
        for prefix in self._prefixes:
            if made := re.match(rf"{re.escape(prefix)}/?\w{{6}}", path):  # As `mkdtemp` names one.
                paths.add_scratch(made[0])
        if paths.is_scratch(path) or path.startswith("/dev/"):
            paths.has_opened_input |= path == "/dev/stdin"
        elif use == "scratch":
            self._prefixes.append(path)
        elif use == "write":
            if not self._conditions.allows_effects:
                self.effect(f"a write to {paths.shown(path)}")
            if os.path.lexists(path):
                paths.undo_log.keep(path, appends=False)
            else:
                paths.undo_log.created.append(path)
        elif use != "look":
            return self._contact(f"{use} {paths.shown(path)}")
        elif paths.is_second_look(path, self.skipped):
            return self._contact(f"a second look at {paths.shown(path)}")
        return None
