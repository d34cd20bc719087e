"""What-if parameters: a program's upper-case constants, and the literal arguments of its calls."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from tracer.runner.literal_arguments import NOT_LITERAL, is_literal, literal_arguments
from tracer.runner.program import Program
from tracer.trace.errors import TracerError
from tracer.trace.header import Parameter

KINDS = "upper-case constants, and literal arguments to its own functions"

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_WANTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    complex: "a number",
    dict: "a Python dict",
}


@lru_cache(maxsize=8)  # A command asks for its flags, and then each of its runs asks again.
def of_program(program: Program) -> list[Parameter]:
    return find_parameters(program.parse())


def find_parameters(tree: ast.Module) -> list[Parameter]:
    """A file's parameters, each set to its default. A constant wins over an argument."""
    defaults = {
        name: ast.unparse(value) for statement in tree.body for name, value in _constants(statement)
    }
    parameters = [Parameter(name, default, default) for name, default in defaults.items()]
    flags = {parameter.flag for parameter in parameters}
    for name, value in literal_arguments(tree).items():
        argument = Parameter(name, ast.unparse(value), ast.unparse(value), value.lineno)
        if argument.flag not in flags:
            flags.add(argument.flag)
            parameters.append(argument)
    return parameters


def choose(parameters: Sequence[Parameter], params: Mapping[str, object]) -> list[Parameter]:
    """Give parameters new values. A string is read as the command line would read it."""
    chosen = {parameter.name: parameter for parameter in parameters}
    for name, value in params.items():
        old = lookup(parameters, name)
        source = _read(old, value) if isinstance(value, str) else _source(old, value)
        unchanged = source == _source_of_default(old)
        chosen[old.name] = replace(old, value=old.default if unchanged else source)
    return list(chosen.values())


def lookup(parameters: Sequence[Parameter], name: str) -> Parameter:
    """The parameter of a name. `MAX_TRIES`, `max_tries` and `max-tries` are the same name."""
    wanted = name.upper().replace("-", "_")
    matches = [p for p in parameters if p.name.upper() == wanted]
    matches += [p for p in parameters if p.name.upper().strip("_") == wanted.strip("_")]
    if not matches:
        known = ", ".join(parameter.flag for parameter in parameters)
        has = f"It has {known}" if known else f"It has none: they are {KINDS}"
        raise TracerError(f"the program has no parameter {name!r}. {has}")
    return matches[0]


def apply(tree: ast.Module, parameters: Sequence[Parameter]) -> None:
    """Put the chosen values in place of the defaults."""
    values = {p.name: p.value for p in parameters if p.is_changed and not p.line}
    if arguments := {p.name: p.value for p in parameters if p.is_changed and p.line}:
        _replace(tree, literal_arguments(tree).items(), arguments)

    def affected(statement: ast.stmt) -> bool:
        return any(name in values for name, _ in _constants(statement))

    tree.body = [new for old in tree.body for new in (_unchained(old) if affected(old) else [old])]
    for statement in filter(affected, tree.body):
        _replace(statement, _constants(statement), values)


def _replace(
    tree: ast.AST, literals: Iterable[tuple[str, ast.expr]], values: Mapping[str, str]
) -> None:
    new: dict[object, ast.expr] = {
        old: _located(ast.parse(values[name], mode="eval").body, old)
        for name, old in literals
        if name in values
    }
    for node in ast.walk(tree):
        for field, child in ast.iter_fields(node):
            if isinstance(child, list):
                child[:] = [new.get(item, item) for item in child]
            elif child in new:
                setattr(node, field, new[child])


def _located(new: ast.expr, old: ast.expr) -> ast.expr:
    for part in ast.walk(new):
        ast.copy_location(part, old)
    return new


def _unchained(statement: ast.stmt) -> list[ast.stmt]:
    """Split `A = B = 1` into two statements, so that each name can get its own value."""
    if not isinstance(statement, ast.Assign):
        return [statement]
    value = statement.value
    return [
        ast.copy_location(ast.Assign([target], value), statement) for target in statement.targets
    ]


def _constants(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    match statement:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _pairs(target, value)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield from _pairs(target, value)


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match target, value:
        case ast.Name(name), _ if name.isupper() and is_literal(value):
            yield name, value
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            for pair in zip(names, values, strict=True):
                yield from _pairs(*pair)


def _source(parameter: Parameter, value: object) -> str:
    """A value as Python source. A set is sorted, so that the hash seed does not show."""
    try:
        if isinstance(value, set) and value:
            source = "{" + ", ".join(sorted(map(repr, value))) + "}"
        else:
            source = ast.unparse(ast.Constant(value))  # type: ignore[arg-type]
        ast.literal_eval(source)
    except NOT_LITERAL:
        raise TracerError(
            f"{parameter.flag} takes a literal value, which this {type(value).__name__} is not"
        ) from None
    return source


@lru_cache(maxsize=64)  # A search chooses the same values for each of its runs.
def _source_of_default(parameter: Parameter) -> str:
    return _source(parameter, ast.literal_eval(parameter.default))


@lru_cache(maxsize=64)
def _read(parameter: Parameter, text: str) -> str:
    """The source of the value that a flag's text stands for."""
    default = ast.literal_eval(parameter.default)
    try:
        value = _like(default, text)
    except (*NOT_LITERAL, KeyError):
        wanted = _WANTED.get(type(default), "values with commas between them")
        raise TracerError(
            f"{parameter.flag} takes {wanted}, such as {parameter.written_default}, not {text!r}"
        ) from None
    return _source(parameter, value)


def _like(default: Any, text: str) -> object:
    """Read `text` as a value of the default's type."""
    match default:
        case bool():
            return _BOOLEANS[text.strip().lower()]
        case int() | float() | complex() | str():
            return type(default)(text)
        case bytes():
            return text.encode()
        case dict():
            return dict(ast.literal_eval(text.strip()))
        case tuple() | list() | set():
            return type(default)(_items(list(default), text.strip()))
    with suppress(*NOT_LITERAL):
        return ast.literal_eval(text)
    return text


def _items(defaults: list[object], text: str) -> list[object]:
    types = {type(item) for item in defaults}
    if text.startswith(("(", "[", "{")):
        items = list(ast.literal_eval(text))
    else:
        words = [word.strip() for word in text.removesuffix(",").split(",")] if text else []
        items = [_like(defaults[0] if len(types) == 1 else None, word) for word in words]
    numbers = {int, float}
    if types and types <= numbers and not all(type(item) in numbers for item in items):
        raise ValueError(text)
    return items
