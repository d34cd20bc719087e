"""Finds the password in `curl -u user:password`. To other commands, `-u` means other things."""

import re
from collections.abc import Iterator

from tracer.trace.masking.shapes import GENERATED, Span

_COMMAND = (  # Up to its end, in a shell's words or as a list, on one line or on several.
    r"""\bcurl(?:\.exe)?\\?['"\s]"""
    r"""(?:[\\,]\r?\n|\n(?= *f?['"])|(?! \| |&&).){,4000}"""
)
_OPTION = r"-[fiksvLS]*[uU]|--(?:proxy-)?user"
_LOGIN = (  # Quotes may be around all of it, or open late. `date -u +%H:%M` is no login.
    rf"""(?<=['"\s])(?:{_OPTION}(?![\w-]))(?:\\?['"],\s*f?|[ =]*)(?P<quote>\\?['"])?"""
    r"""(?P<user>(?!\+)[^\s:'"]*):(?(quote)|(?P<late>['"](?![\s+,)]))?)"""
    r"""(?P<password>(?(quote)(?:(?!(?P=quote)).)*|(?(late)(?:(?!(?P=late)).)*"""
    r"""|(?:[^\s'"\\]|\\[^\snrt'"])*)))"""
)
# Nothing, a mark, or a blank to be filled in.
_BLANK = r"$|\[masked|\$?\{.*\}|\$?\{\w+\[$|\$\(|\$[A-Z_]+$|%s$|%\(|<[\w -]+>$|\*+$"


def logins_in(text: str) -> Iterator[Span]:
    for command in re.finditer(_COMMAND, text) if "curl" in text else ():
        for login in re.compile(_LOGIN).finditer(text, *command.span()):
            yield from _secrets(login)


def is_curl(item: str) -> bool:
    return item.removesuffix(".exe").rpartition("/")[2] == "curl"


def login_after(option: str, item: str) -> list[Span]:
    """The secrets in an item of curl's list of arguments."""
    login = re.fullmatch(_OPTION, option) and re.match("(?P<user>[^:]*):(?P<password>.*)", item)
    return [*_secrets(login)] if login else []


def _secrets(login: re.Match[str]) -> Iterator[Span]:
    if GENERATED.search(login["user"]):  # Some services take a key in the place of the user.
        yield login.span("user")
    if not re.match(_BLANK, login["password"]):
        yield login.span("password")
