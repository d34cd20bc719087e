"""Rewrites expressions: calls, stores into objects, and reads of what others may have changed."""

import ast
import builtins
from collections.abc import Iterable
from typing import TypeAlias

from tracer.recording.heap import trust
from tracer.recording.heap.operations import MUTATORS
from tracer.recording.heap.sites import CallSite, FunctionSite
from tracer.recording.rewrite import code
from tracer.recording.rewrite.code import HEAP, Builder, at, attribute, hook, load, pick
from tracer.recording.rewrite.scopes import Def, Eager, Names, parameters, targets
from tracer.trace.events import Line
from tracer.trace.header import BLOCK, MODULE, Function

Comprehension: TypeAlias = Eager | ast.GeneratorExp

_ACTIVE = (
    *(ast.Call, ast.Await, ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_FRAGMENTS = ("Starred", "FormattedValue", "Interpolation")
"""Nodes that may stand only in their own place."""
_NEVER_CONTAINERS = (ast.Constant, ast.JoinedStr, ast.Compare, ast.UnaryOp)


class Expressions(ast.NodeTransformer):
    """The user's calls stay in the user's frames, and no variable is added to those frames."""

    def __init__(self, tree: ast.Module, file: int) -> None:
        self.file = file
        self.build = Builder()
        self.names = Names(tree)
        self.scope = self.names.scopes[tree]
        self.module = FunctionSite(Function(MODULE, file, 1))
        self.reaches_behind = False
        """Whether the statement at hand uses `globals()` or a `__dict__`."""

    def line(
        self, name: str, node: ast.stmt | ast.expr | ast.excepthandler | ast.pattern
    ) -> ast.expr:
        return at(node, hook(name, self.build.constant(Line(self.file, node.lineno))))

    def place(self, name: str) -> ast.expr | None:
        """Tells a hook which variable a name is; None if it is not one that we record."""
        match self.scope.home(name):
            case "local":
                return ast.Constant(self.scope.slots.index(name))
            case "cell":
                return code.closure([name])
            case "global":
                return self.build.constant(self.module)
        return None

    def bind(self, name: str, value: ast.expr) -> ast.expr:
        """Records the variable's new value, and has that value."""
        kind, place = "local" if self.scope.home(name) == "local" else "shared", self.place(name)
        return hook(kind, place, ast.Constant(name), value) if place else value

    def visit(self, node: ast.AST) -> ast.AST:
        if not self._is_plain_read(node):
            return super().visit(node)  # type: ignore[no-any-return]
        assert isinstance(node, ast.expr)
        if ast.Name not in (parts := set(map(type, ast.walk(node)))):
            return node
        heap, quiet = ast.Constant(HEAP), node
        if ast.Subscript in parts:
            filled = self._watched(node, touch=False)
            quiet = ast.IfExp(attribute(heap, "has_defaults"), filled, node)
        return at(node, ast.IfExp(attribute(heap, "alert"), self._watched(node), quiet))

    def expression(self, node: ast.expr) -> ast.expr:
        rewritten = self.visit(node)
        assert isinstance(rewritten, ast.expr)
        return rewritten

    def _is_plain_read(self, node: ast.AST) -> bool:
        """An expression that only reads, so that it can be written out twice: fast, and watched."""
        return (
            isinstance(node, ast.expr)
            and type(node).__name__ not in _FRAGMENTS
            and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            and not any(map(_is_active, ast.walk(node)))
        )

    def _watched(self, node: ast.expr, *, touch: bool = True) -> ast.expr:
        twin = type(node).__new__(type(node))
        vars(twin).update(vars(node))  # `copy.copy` takes ten times as long.
        for name, child in ast.iter_fields(node):
            if isinstance(child, ast.expr):
                setattr(twin, name, self._watched(child, touch=touch))
            elif isinstance(child, list):
                parts = [
                    self._watched(c, touch=touch) if isinstance(c, ast.expr) else c for c in child
                ]
                setattr(twin, name, parts)
        if isinstance(twin, ast.Subscript):
            twin.value = hook("reading", twin.value)
        is_reference = isinstance(twin, ast.Name | ast.Attribute | ast.Subscript)
        return at(node, hook("touch", twin)) if touch and is_reference else twin

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = hook("reading" if isinstance(node.ctx, ast.Load) else "items", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = hook("attributes", node.value)
        elif _is_dict_of(node):
            node.value = hook("expose", node.value)
            self.reaches_behind = True
        elif _is_mutator(node):
            node.value = hook("share", node.value)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self.expression(node.value)
        return at(node, self.bind(node.target.id, node))

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.defaults(node.args)
        outer, self.scope = self.scope, self.names.scopes[node]
        body = self._in_block(self.expression(node.body), node.body, parameters(node))
        node.body = at(node.body, pick(1, self.line("callback", node), body))
        inner, self.scope = self.scope, outer
        return at(node, hook("closure", node)) if inner.free else node

    def visit_ListComp(self, node: Comprehension) -> ast.expr:
        """Each test of an item, and each element made, runs in a block with the variables."""
        read = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}
        field = "value" if isinstance(node, ast.DictComp) else "elt"
        element = getattr(node, field)
        is_told_by_test = node.generators[-1].ifs and not any(map(_is_active, ast.walk(element)))
        self.generic_visit(node)
        names: list[str] = []
        for loop in node.generators:
            names = [*dict.fromkeys([*names, *filter(read.__contains__, targets(loop.target))])]
            loop.ifs = [self._in_block(test, test, names) for test in loop.ifs]
        if not is_told_by_test:
            setattr(node, field, self._in_block(getattr(node, field), element, names))
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def _in_block(self, body: ast.expr, original: ast.expr, names: list[str]) -> ast.expr:
        """The block ends when its hook's result is dropped, which an exception does too."""
        if not names:
            return body
        site = FunctionSite(Function(BLOCK, self.file, original.lineno, (*names,)))
        begin = hook("block", self.build.constant(site), *map(load, names))
        return at(original, pick(1, begin, body))

    def defaults(self, args: ast.arguments) -> None:
        args.defaults = [self.expression(value) for value in args.defaults]
        args.kw_defaults = [value and self.expression(value) for value in args.kw_defaults]

    def visit_Yield(self, node: ast.Yield | ast.YieldFrom) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(self.scope.node, Def):
            return node
        node.value = hook("yielding", node.value or ast.Constant(None))
        return at(node, hook("resumed", node))

    visit_YieldFrom = visit_Yield

    def visit_Await(self, node: ast.Await) -> ast.expr:
        if not isinstance(node.value, ast.Call):
            node.value = self.expression(node.value)
            return node
        site = self._call(node.value)
        return self._settled(node, site)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node.func:
            case ast.Attribute(ast.Name(name), "resize"):
                # numpy counts the references to an array, and a bound method would be one more.
                self._arguments(node, None)
                shared = ast.Compare(hook("share", load(name)), [ast.Is()], [load(name)])
                return at(node, ast.IfExp(shared, node, ast.Constant(None)))
        return self._settled(node, self._call(node))

    def _settled(self, node: ast.expr, site: ast.expr | None) -> ast.expr:
        if site is None:
            return node
        check = ast.BoolOp(ast.And(), [attribute(site, "open"), hook("returned", site)])
        return at(node, pick(0, node, check))

    def _call(self, node: ast.Call) -> ast.expr | None:
        """Rewrite a call in place, and give its site if the callee has to be looked at."""
        match node:
            case ast.Call(ast.Name("vars"), [obj]) if "vars" not in self.names.binders:
                node.args = [hook("expose", self.expression(obj))]
                self.reaches_behind = True
                return None
            case ast.Call(ast.Name("globals" | "exec")):
                self.reaches_behind = True
        site = None if self._is_known(node) else self.build.constant(CallSite(_arity(node)))
        if site:
            _point_at_method(node)
            if isinstance(node.func, ast.Attribute) and not _is_dict_of(node.func):
                node.func.value = self.expression(node.func.value)
            else:
                node.func = self.expression(node.func)
            node.func = hook("callee", site, node.func)
        self._arguments(node, site)
        return site

    def _arguments(self, node: ast.Call, site: ast.expr | None) -> None:
        for argument in (*node.args, *node.keywords):
            if isinstance(argument, ast.keyword | ast.Starred):
                argument.value = self._argument(argument.value, site)
        node.args = [
            a if isinstance(a, ast.Starred) else self._argument(a, site) for a in node.args
        ]

    def _argument(self, node: ast.expr, site: ast.expr | None) -> ast.expr:
        if site is None or isinstance(node, _NEVER_CONTAINERS):
            return self.expression(node)
        if self._is_plain_read(node):
            lent = hook("lend", site, self._watched(node))
            return at(node, ast.IfExp(attribute(site, "open"), lent, self.expression(node)))
        return at(node, hook("lend", site, self.expression(node)))

    def _is_known(self, call: ast.Call) -> bool:
        """Whether the source alone shows that the callee needs no looking at."""
        binders = self.names.binders
        match call.func:
            case ast.Name("super") | ast.Attribute(ast.Constant(code.HOOKS)):
                return True
            case _ if "*" in binders:
                return False
            case ast.Name(name) if name not in binders:
                return hasattr(builtins, name) and trust.only_reads("builtins", name)
            case ast.Name(name):
                return all(isinstance(b, Def) and not b.decorator_list for b in binders[name])
            case ast.Attribute(ast.Name(module), name) if module in binders:
                return _are_imports(binders[module]) and trust.only_reads(module, name)
        return False


def _arity(call: ast.Call) -> int | None:
    is_open = call.keywords or any(isinstance(arg, ast.Starred) for arg in call.args)
    return None if is_open else len(call.args)


def _are_imports(binders: Iterable[ast.AST]) -> bool:
    return all(isinstance(binder, ast.alias) and not binder.asname for binder in binders)


def _is_active(node: ast.AST) -> bool:
    return isinstance(node, _ACTIVE) or _is_dict_of(node) or _is_mutator(node)


def _is_mutator(node: ast.AST) -> bool:
    """Such as `results.append`, which may be kept and called out of our sight."""
    return isinstance(node, ast.Attribute) and node.attr in MUTATORS


def _is_dict_of(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "__dict__"


def _point_at_method(call: ast.Call) -> None:
    """Python puts a method call on the line of the method's name, but only while it sees one."""
    method = call.func
    if isinstance(method, ast.Attribute) and (method.end_lineno or 0) > method.lineno:
        call.lineno = method.end_lineno or call.lineno
        call.col_offset = max((method.end_col_offset or 0) - len(method.attr), 0)
