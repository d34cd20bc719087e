"""The exported page: a walkthrough beside the whole table, in one file that needs no network.

Python works out every row, and the page's script only shows them. All that comes from the program
travels as JSON and is set as text, and the page's policy lets no other script run or anything load.
"""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

import msgspec

from tracer.table import Table
from tracer.trace.display import safe
from tracer.views.html.page_data import page_data

_SCRIPTS = ("run", "table", "panes", "lanes", "predict", "search", "main")
"""The parts of the page's one script, in order. They share a scope."""


def html_page(table: Table) -> bytes:
    page, style = _read("page.html"), _read("page.css")
    script = "\n".join(['"use strict";', *(_read(f"{name}.js") for name in _SCRIPTS)])
    filled = Template(page).substitute(
        title=escape(safe(table.trace.header.program)),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        data=msgspec.json.encode(page_data(table)).decode().replace("<", "\\u003c"),
    )
    return filled.encode()


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
