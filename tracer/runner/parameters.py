"""What-if parameters: a program's upper-case, module-level constants with literal values."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tracer.trace.errors import TracerError
from tracer.trace.header import Parameter

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_WANTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    complex: "a number",
    dict: "a Python dict",
}
_NOT_LITERAL = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)


def find_parameters(tree: ast.Module) -> list[Parameter]:
    """Each with its default as its value."""
    defaults = {
        name: ast.unparse(value) for statement in tree.body for name, value in _constants(statement)
    }
    return [Parameter(name, default, default) for name, default in defaults.items()]


def choose(parameters: Sequence[Parameter], params: Mapping[str, object]) -> list[Parameter]:
    """Give parameters new values. A string is read as the command line would read it."""
    chosen = {parameter.name: parameter for parameter in parameters}
    for name, value in params.items():
        old = lookup(parameters, name)
        source = _read(old, value) if isinstance(value, str) else _source(old, value)
        unchanged = source == _source_of_default(old)
        chosen[old.name] = Parameter(old.name, old.default, old.default if unchanged else source)
    return list(chosen.values())


def lookup(parameters: Sequence[Parameter], name: str) -> Parameter:
    """`MAX_TRIES` also answers to `max_tries` and `max-tries`."""
    wanted = name.upper().replace("-", "_")
    matches = [p for p in parameters if p.name == wanted]
    matches += [p for p in parameters if p.name.strip("_") == wanted.strip("_")]
    if not matches:
        known = ", ".join(parameter.flag for parameter in parameters)
        has = f"It has {known}" if known else "It has none: they are its upper-case constants"
        raise TracerError(f"the program has no parameter {name!r}. {has}")
    return matches[0]


def apply(tree: ast.Module, parameters: Sequence[Parameter]) -> None:
    """Put the chosen values in place of the defaults."""
    values = {p.name: p.value for p in parameters if p.value != p.default}

    def affected(statement: ast.stmt) -> bool:
        return any(name in values for name, _ in _constants(statement))

    tree.body = [new for old in tree.body for new in (_unchained(old) if affected(old) else [old])]
    for statement in filter(affected, tree.body):
        replacements = {
            old: _located(ast.parse(values[name], mode="eval").body, old)
            for name, old in _constants(statement)
            if name in values
        }
        _Replace(replacements).visit(statement)


class _Replace(ast.NodeTransformer):
    def __init__(self, replacements: Mapping[Any, ast.AST]) -> None:
        self._replacements = replacements

    def visit(self, node: ast.AST) -> ast.AST:
        return self._replacements.get(node) or self.generic_visit(node)


def _located(new: ast.expr, old: ast.expr) -> ast.expr:
    for part in ast.walk(new):
        ast.copy_location(part, old)
    return new


def _unchained(statement: ast.stmt) -> list[ast.stmt]:
    """`A = B = 1` is two parameters."""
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
        case ast.Name(name), _ if name.isupper():
            with suppress(*_NOT_LITERAL):
                ast.literal_eval(value)
                ast.unparse(value)  # Python refuses to write an enormous integer.
                yield name, value
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            for pair in zip(names, values, strict=True):
                yield from _pairs(*pair)


def _source(parameter: Parameter, value: object) -> str:
    """Sets are sorted, so that the trace does not depend on the hash seed."""
    try:
        if isinstance(value, set) and value:
            source = "{" + ", ".join(sorted(map(repr, value))) + "}"
        else:
            source = ast.unparse(ast.Constant(value))  # type: ignore[arg-type]
        ast.literal_eval(source)
    except _NOT_LITERAL:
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
    except (*_NOT_LITERAL, KeyError):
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
    with suppress(*_NOT_LITERAL):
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
