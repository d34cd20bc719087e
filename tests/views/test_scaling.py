"""Going back in a large container is dear, so a view reads a trace from its start to its end."""

import io

import pytest

from tracer.table import Table
from tracer.trace import index
from tracer.views.html import html_page
from tracer.views.perfetto import perfetto_json
from tracer.views.table import write_table

VIEWS = {
    "csv": lambda table: write_table(table, "csv", io.StringIO()),
    "html": html_page,
    "perfetto": lambda table: list(perfetto_json(table)),
}


@pytest.mark.parametrize("view", VIEWS)
def test_each_change_is_replayed_only_a_few_times(record, monkeypatch, view):
    trace = record("""
        import asyncio
        log = []
        locks = {"only": asyncio.Lock()}
        async def job():
            for n in range(10):
                async with locks["only"]:
                    await asyncio.sleep(0)
                    log.append(n)
        async def main():
            await asyncio.gather(*(job() for _ in range(50)))
        asyncio.run(main())
    """)
    table, applied, apply = Table(trace), [], index.apply_change
    monkeypatch.setattr(index, "apply_change", lambda *args: applied.append(apply(*args)))
    VIEWS[view](table)
    assert 0 < len(applied) <= 3 * sum(map(len, trace.index.changes.values()))
