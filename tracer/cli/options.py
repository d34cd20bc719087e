"""The options that commands share."""

from collections.abc import Callable
from dataclasses import fields
from datetime import datetime
from functools import wraps
from typing import Any

import click

from tracer.cli.request import Request
from tracer.cli.second_start import take_over, unseeded
from tracer.cli.what_if import SET_ASIDE, ProgramCommand
from tracer.loop.conditions import CLOCK_MODES, Conditions
from tracer.recording.limits import Limits
from tracer.trace.errors import TracerError
from tracer.trace.file_limits import FileLimits

_LIMITS = {
    "steps": "Stop a run after so many steps.",
    "items": "Items in a value, past which it is cut.",
    "text": "Characters in a string, past which it is cut.",
    "depth": "Nesting of tuples, past which they are cut.",
    "tasks": "Unfinished asyncio tasks at one time.",
    "output": "Bytes that the program may print.",
    "source": "Bytes in a source file.",
    "last": "The latest steps that a long recording keeps.",
}
_FILE_LIMITS = {
    "size": "Bytes in a saved trace, after decompression.",
    "line": "Bytes in one line of a saved trace.",
    "steps": "Steps in a saved trace.",
}
_SCOPE = {
    "--include": "Trace this installed package or module too. May be repeated.",
    "--exclude": "Run this package or module of yours untraced. May be repeated.",
}
_WHAT_IF = (
    "A program is a script, an example, a console script, or -m MODULE."
    " Each upper-case constant of the program is a flag: LIMIT = 2 gives --limit 1."
    " So is a literal argument to one of its functions, as in pool(tasks, 2)."
    " Words after -- become the program's sys.argv."
)

Callback = Callable[..., None]


def program_command(
    *examples: str, opens_traces: bool = False, replays: bool = True
) -> Callable[[Callback], click.Command]:
    """Make a command that runs a program. Its function gets a `Request` before its own options."""

    def decorate(function: Callback) -> click.Command:
        @wraps(function)
        def callback(**options: Any) -> None:
            function(_request(click.get_current_context(), options), **options)

        epilog = "\n  ".join([f"{_WHAT_IF}\n\n\b\nExamples:", *examples])
        command = click.command(cls=ProgramCommand, epilog=epilog)(callback)
        command.params += _shared_options(opens_traces=opens_traces, replays=replays)
        return command

    return decorate


def row_options(function: Callback) -> Callback:
    """Add the options that choose a table's rows and columns."""
    from tracer.table import DETAILS

    detail = click.option(
        "--detail",
        type=click.Choice(DETAILS),
        default="story",
        show_default=True,
        help="How much one row holds. plumbing is the story with what libraries do left in.",
    )
    watch = click.option(
        "--watch", metavar="NAME", multiple=True, help="A variable to show. May be repeated."
    )
    return detail(watch(function))


def limit_flag(name: str) -> str:
    """The flag that sets a field of `Limits`."""
    return "--last" if name == "last" else f"--max-{name}"


def _shared_options(*, opens_traces: bool, replays: bool) -> list[click.Parameter]:
    setting = "Set a parameter, also one named like an option here. May be repeated."
    options: list[click.Parameter] = [
        click.Option(["--set", "settings"], metavar="NAME=VALUE", multiple=True, help=setting)
    ]
    for flag, meaning in _SCOPE.items():
        options.append(click.Option([flag], metavar="PACKAGE", multiple=True, help=meaning))
    clock = "auto: virtual until the first contact with the outside, then real."
    epoch = "The date at the start: 2030-01-31T09:00, or seconds since 1970.  [default: now]"
    seed = "For random, also after a contact with the outside.  [default: 0 until then]"
    options += [
        click.Option(
            ["--clock"],
            type=click.Choice(CLOCK_MODES),
            default="auto",
            show_default=True,
            help=clock,
        ),
        click.Option(["--epoch"], type=_date, metavar="DATE", help=epoch),
        click.Option(["--seed"], type=int, metavar="N", help=seed),
    ]
    if replays:
        replay = "Replay the timing that `tracer explore` found."
        options.append(click.Option(["--schedule"], metavar="TOKEN", help=replay))
    for field in fields(Limits):
        names = [limit_flag(field.name), f"max_{field.name}"]
        options.append(_limit(names, field.default, _LIMITS[field.name]))
    for name, meaning in _FILE_LIMITS.items() if opens_traces else ():
        options.append(_limit([f"--max-trace-{name}"], getattr(FileLimits(), name), meaning))
    return options


def _limit(names: list[str], default: object, meaning: str) -> click.Option:
    described = f"{meaning}  [default: {default:,}]" if default else meaning
    return click.Option(names, type=_count, default=default, metavar="N", help=described)


def _count(value: object) -> int:
    """Read a positive whole number, which may have separators: `5,000,000`."""
    digits = str(value).replace(",", "").replace("_", "")
    if not (digits.isdecimal() and len(digits) < 19 and int(digits) > 0):
        raise click.BadParameter(f"{value!r} is not a whole number above 0.")
    return int(digits)


def _date(value: str) -> float:
    try:
        is_number = value.replace(".", "", 1).isdecimal()
        epoch = float(value) if is_number else datetime.fromisoformat(value).timestamp()
        return Conditions(epoch=epoch).epoch or 0
    except (ValueError, OverflowError):
        wanted = "a date from 1970 to 2254, such as 2030-01-31T09:00, or seconds since 1970"
        raise click.BadParameter(f"{value!r} is not {wanted}.") from None


def _conditions(options: dict[str, Any]) -> Conditions:
    clock, epoch, seed = (options.pop(name) for name in ("clock", "epoch", "seed"))
    conditions = Conditions(clock=clock, epoch=epoch, seed=seed or 0, keeps_seed=seed is not None)
    if take_over() or (clock == "real" and seed is None):
        conditions = unseeded(conditions)
    return conditions.holding_date()


def _request(context: click.Context, options: dict[str, Any]) -> Request:
    """Build the request from the shared options, which are removed from `options`."""
    settings = {}
    for setting in options.pop("settings"):
        name, equals, value = setting.partition("=")
        if not (name and equals):
            raise TracerError(f"--set takes NAME=VALUE, such as LIMIT=1, not {setting!r}")
        settings[name] = value
    file_limits = {name: options.pop(f"max_trace_{name}", None) for name in _FILE_LIMITS}
    conditions = _conditions(options)
    is_final = conditions.keeps_seed or conditions.seed is None
    return Request(
        settings=settings,
        include=options.pop("include"),
        exclude=options.pop("exclude"),
        conditions=conditions,
        may_start_again=bool(context.obj and context.obj["owns_process"]) and not is_final,
        schedule=options.pop("schedule", None),
        limits=Limits(**{name: options.pop(f"max_{name}") for name in _LIMITS}),
        file_limits=FileLimits(**{name: n for name, n in file_limits.items() if n}),
        **context.meta[SET_ASIDE],
    )
