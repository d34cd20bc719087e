"""Shows a trace in a notebook, as the exported page inside a frame."""

import io
from collections.abc import Sequence
from html import escape

from tracer.table import Detail, Table
from tracer.trace.masking import masked
from tracer.trace.model import Trace
from tracer.views.html import html_page
from tracer.views.table import write_table

_MOST_ROWS = 10_000
"""A notebook's file keeps its outputs, and the page takes some hundred bytes a row."""
_MOST_TEXT_ROWS = 200
_TEXT_WIDTH = 100


def mime_bundle(
    trace: Trace, detail: Detail = "story", watch: Sequence[str] = ()
) -> dict[str, str]:
    """Render a trace as HTML, and as text for a terminal. Secrets are masked in both."""
    table = Table(masked(trace), detail, watch)
    if not 0 < len(table) <= _MOST_ROWS:
        advice = " is too long to show here. Save it, and open it with `tracer step`."
        return {"text/plain": repr(trace) + advice * bool(table)}
    text = io.StringIO()
    if len(table) <= _MOST_TEXT_ROWS:
        write_table(table, "text", text, width=_TEXT_WIDTH, color=False)
    # The frame keeps the page's styles and keys from the notebook, and the sandbox its script.
    frame = (
        '<iframe title="A dry run" sandbox="allow-scripts" style="width:100%;height:680px;border:0"'
        f' srcdoc="{escape(html_page(table).decode())}"></iframe>'
    )
    return {"text/html": frame, "text/plain": text.getvalue() or repr(trace)}
