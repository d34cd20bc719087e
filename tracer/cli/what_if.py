"""The flags that a program's parameters add to a command, which click cannot know of."""

from collections.abc import Iterable, Sequence

import click

from tracer.runner.parameters import KINDS
from tracer.runner.program import MODULE_PREFIX
from tracer.trace.errors import TracerError, closest
from tracer.trace.header import Parameter

SET_ASIDE = __name__
"""The key in `Context.meta` of the fields that a `ProgramCommand` has found for the `Request`."""


class ProgramCommand(click.Command):
    allow_extra_args = True  # To be refused here, with advice.

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Set aside the program's flags and its arguments, and make one word of `-m MODULE`."""
        end = args.index("--") if "--" in args else len(args)
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        own = {flag: not option.is_flag for option in options for flag in option.opts}
        words, kept, sources = args[:end], [], []
        flags: dict[str, str | None] = {}
        while words:
            word = words.pop(0)
            flag, equals, value = word.partition("=")
            if word.startswith("-m"):
                module = word.removeprefix("-m").strip() or (words.pop(0) if words else "")
                sources.append(MODULE_PREFIX + module)
            elif word == "-" or not word.startswith("-"):
                sources.append(word)
            elif flag in own or not flag.startswith("--"):
                if own.get(word) and not words:
                    raise click.BadOptionUsage(word, f"Option {word!r} requires an argument.", ctx)
                kept += [word, words.pop(0)] if own.get(word) else [word]
            elif equals:
                flags[flag] = value
            else:
                has_value = words and words[0] not in (*own, "-m") and not words[0].startswith("--")
                flags[flag] = words.pop(0) if has_value else None
        ctx.meta[SET_ASIDE] = {
            "flags": flags,
            "argv": tuple(args[end + 1 :]),
            "own_flags": {flag: flag in (w.partition("=")[0] for w in kept) for flag in own},
        }
        try:
            extra = super().parse_args(ctx, [*kept, "--", *sources] if sources else kept)
        except click.MissingParameter as error:
            if flags and isinstance(error.param, click.Argument):
                advice = f"Put it before {next(iter(flags))}."
                raise click.MissingParameter(advice, ctx, error.param) from None
            raise
        if extra:
            raise TracerError(f"{extra[0]!r} is unexpected. A program's arguments go after --")
        return []


def read_flag(
    parameters: Sequence[Parameter], flag: str, value: str | None, own_flags: Iterable[str]
) -> tuple[str, str]:
    """The name of the parameter that a flag stands for, and the text of its value."""
    by_flag = {parameter.flag: parameter for parameter in parameters}
    spelled = flag.lower().replace("_", "-")
    is_negated = spelled not in by_flag and value is None
    parameter = by_flag.get(spelled.replace("--no-", "--", 1) if is_negated else spelled)
    if parameter is None:
        known = f"The program's flags are {', '.join(by_flag)}"
        none = f"The program has none: they are {KINDS}. Its own arguments go after --"
        raise TracerError(
            f"there is no flag {flag}{suggestion(spelled, [*by_flag, *own_flags]) or '.'}"
            f" {known if by_flag else none}"
        )
    if value is None and parameter.default not in ("True", "False"):
        raise TracerError(f"{parameter.flag} takes a value, such as {parameter.written_default}")
    return parameter.name, str(not is_negated) if value is None else value


def suggestion(flag: str, known: Iterable[str]) -> str:
    close = closest(flag, known, cutoff=0.75)
    return f". Did you mean {close}?" if close else ""
