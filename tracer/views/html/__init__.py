"""One page that needs no network: a walkthrough above the full table.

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
from tracer.views.html.walkthrough import walkthrough


def html_page(table: Table) -> bytes:
    page, style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    filled = Template(page).substitute(
        title=escape(safe(table.trace.header.program)),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        data=msgspec.json.encode(walkthrough(table)).decode().replace("<", "\\u003c"),
    )
    return filled.encode()


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
