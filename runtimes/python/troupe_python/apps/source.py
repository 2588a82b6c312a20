"""Reads what a module defines from its source, without running it."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from troupe_python.entry_point import find_module, module_file
from troupe_python.signatures import APP_FORMATS, format_of_parameters

# What frameworks make their apps with.
APP_MAKERS = {
    *("Flask", "Bottle", "get_wsgi_application", "make_wsgi_app"),
    *("FastAPI", "Starlette", "Quart", "Litestar", "get_asgi_application", "ProtocolTypeRouter"),
}
SERVERS = ("uvicorn.run", "waitress.serve", "bottle.run", "run_simple")
MAX_DEPTH = 8  # Names may refer to each other in a circle.

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Source:
    def __init__(self, file: Path, root: Path) -> None:
        self.file = file
        self._root = root
        self.is_valid = True
        try:
            with warnings.catch_warnings(action="ignore"):
                self._body = ast.parse(file.read_bytes()).body
        except (OSError, SyntaxError, ValueError, RecursionError):  # The import reports it.
            self._body, self.is_valid = [], False

    def defines(self, name: str) -> bool:
        return any(_bindings(self._body, name))

    def may_define(self, name: str) -> bool:
        """Also counts the ways that bind a name only when the code runs."""
        if not self.is_valid or any(map(self.defines, [name, "*", "__getattr__"])):
            return True
        return any(
            (isinstance(node, ast.Global) and name in node.names)
            or (isinstance(node, ast.Name) and node.id in ("globals", "exec"))
            for statement in self._body
            for node in ast.walk(statement)
        )

    def has_function(self, name: str) -> bool:
        return any(function.name == name for function in self.functions())

    def functions(self) -> list[Function]:
        """The public ones."""
        found = [node for node in self._body if isinstance(node, Function)]
        return [function for function in found if not function.name.startswith("_")]

    def is_app(self, name: str, *, called: bool = False, depth: int = 0) -> bool:
        """Whether `name`, or what it returns if `called`, is sure to be a WSGI or ASGI app."""
        return depth < MAX_DEPTH and any(
            self._binds_app(node, name, called, depth + 1) for node in _bindings(self._body, name)
        )

    def line_that_serves(self, app: str) -> int | None:
        """The line at which the import would start a server, and so never end."""
        for node in self._body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                callee = ast.unparse(node.value.func)
                if callee in (f"{app}.run", *SERVERS) or callee.endswith(".serve_forever"):
                    return node.lineno
        return None

    def _binds_app(self, node: ast.stmt, name: str, called: bool, depth: int) -> bool:
        match node:
            case ast.FunctionDef() if called:
                return self._returns_app(node, depth)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return not node.decorator_list and format_of_function(node) in APP_FORMATS
            case ast.Assign(value=value) | ast.AnnAssign(value=value) if not called:
                return self._makes_app(value, depth)
            case ast.ImportFrom():
                original = next(one.name for one in node.names if (one.asname or one.name) == name)
                source = self._imported(node)
                return source is not None and source.is_app(original, called=called, depth=depth)
        return False

    def _makes_app(self, value: ast.expr | None, depth: int) -> bool:
        match value:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in APP_MAKERS:
                return True
            case ast.Call(func=ast.Name(id=name)):
                return self.is_app(name, called=True, depth=depth)
            case ast.Name(id=name):
                return self.is_app(name, depth=depth)
        return False

    def _returns_app(self, factory: ast.FunctionDef, depth: int) -> bool:
        match factory.body[-1]:
            case ast.Return(value=ast.Name(id=name)):
                bindings = _bindings(factory.body, name)
                return any(self._binds_app(node, name, False, depth) for node in bindings)
            case ast.Return(value=value):
                return self._makes_app(value, depth)
        return False

    def _imported(self, node: ast.ImportFrom) -> "Source | None":
        if not node.level:
            file = find_module(self._root, node.module or "")
        elif node.level <= len(self.file.parents):
            file = module_file(self.file.parents[node.level - 1], node.module or "")
        else:
            file = None
        return Source(file, self._root) if file else None


def format_of_function(function: Function) -> str | None:
    parameters = [*function.args.posonlyargs, *function.args.args]
    required = parameters[: len(parameters) - len(function.args.defaults)]
    return format_of_parameters([parameter.arg for parameter in required])


def _bindings(body: list[ast.stmt], name: str) -> Iterator[ast.stmt]:
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names = [node.name]
            case ast.Assign():
                parts = [part for target in node.targets for part in ast.walk(target)]
                names = [
                    part.id
                    for part in parts
                    if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
                ]
            case ast.AnnAssign(target=ast.Name(id=target)):
                names = [target]
            case ast.ImportFrom():
                names = [one.asname or one.name for one in node.names]
            case ast.If(test=test) if "__main__" in ast.unparse(test):
                names = []
                yield from _bindings(node.orelse, name)
            case _:
                names = []
                inner = [one for one in ast.iter_child_nodes(node) if isinstance(one, ast.stmt)]
                yield from _bindings(inner, name)
        if name in names:
            yield node
