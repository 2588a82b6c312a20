"""An app's entry point: `module.name`, `module:name`, `module:factory()`, or the usual names."""

import ast
import functools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from troupe_python.apps.source import Source, format_of_function
from troupe_python.entry_point import EntryPoint, find_module
from troupe_python.search_path import installed_names
from troupe_python.signatures import wrong_format
from troupe_runtime.archive import describe_top_level, wrapping_folder
from troupe_runtime.protocol import LoadError, LoadRequest

FUNCTION_FORMATS = ("lambda", "flask-request")
FRAMEWORK_DECORATOR = re.compile(r"functions_framework\.(aio\.)?(http|cloud_event|typed)\b")
APP_MODULES = ("main", "app", "application", "server", "api", "index", "app.main", "src.main")
APP_NAMES = ("app", "application", "api", "main", "create_app()", "make_app()")
# Each format's usual modules and names, likeliest first. `*` is any package, as Django makes one.
USUAL = {
    "": ((*APP_MODULES, "wsgi", "asgi", "*.wsgi", "*.asgi", "*.main", "*.app"), APP_NAMES),
    "wsgi": (("wsgi", *APP_MODULES, "*.wsgi", "*.main", "*.app"), APP_NAMES),
    "asgi": (("asgi", *APP_MODULES, "*.asgi", "*.main", "*.app"), APP_NAMES),
    "flask-request": (("main",), ("main",)),
    "lambda": (
        ("lambda_function", "handler", "main", "app", "index", "app.main", "src.main"),
        ("lambda_handler", "handler", "main"),
    ),
}


class AppEntryPoint(NamedTuple):
    module: str
    expression: str  # A name, which may have dots, or a call of one with literal arguments.

    @property
    def name(self) -> str:
        return self.expression.partition("(")[0]

    @property
    def is_factory(self) -> bool:
        return "(" in self.expression

    def import_folder(self, code: Path) -> Path:
        if find_module(code, self.module):
            return code
        inner = wrapping_folder(code)
        return inner if inner and find_module(inner, self.module) else code

    def factory_arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """Raises SyntaxError or ValueError unless they are literals."""
        call = ast.parse(self.expression, mode="eval").body
        if not isinstance(call, ast.Call):
            raise ValueError("not a call")
        options = {str(one.arg): ast.literal_eval(one.value) for one in call.keywords}
        return [ast.literal_eval(one) for one in call.args], options

    def look_up(self, module: ModuleType) -> object:
        try:
            return functools.reduce(getattr, self.name.split("."), module)
        except AttributeError:
            return None


def parse(text: str, code: Path, handler: str) -> AppEntryPoint | None:
    """What `text` leaves out is looked for under the usual names. `code` may be a single file."""
    head, bracket, arguments = text.partition("(")
    module, separator, name = head.partition(":") if ":" in head else head.rpartition(".")
    module = module.removesuffix(".py").replace("/", ".")
    if not code.is_dir():
        module = ""
    elif name and not separator and not bracket:
        # A lone word is a name in a usual module, as in Fission's form, or else a module.
        return _search(code, handler, "", name) or _search(code, handler, name, "")
    if name and (module or not code.is_dir()):
        return AppEntryPoint(module, name + bracket + arguments)
    return _search(code, handler, module, name + bracket + arguments)


def choose(request: LoadRequest) -> AppEntryPoint:
    code, text = Path(request.path), request.entry_point
    if request.handler == "flask-request":
        text = text or os.environ.get("FUNCTION_TARGET", "")
    entry = parse(text, code, request.handler)
    if entry is None:
        raise explain(request, "it names nothing" if text else "none of the usual names is defined")
    if entry.is_factory:
        try:
            entry.factory_arguments()
        except (SyntaxError, ValueError):
            raise explain(request, "a factory's arguments must be literals") from None
    return entry


def explain(request: LoadRequest, problem: str, file: str = "") -> LoadError:
    code, text = Path(request.path), request.entry_point
    quoted = f"entry point '{text}'" if text else "no entry point is set"
    if code.is_dir():
        advice = f"{describe_top_level(code)}. Write MODULE:NAME, without .py"
    else:
        advice = "For a single file, write the name that it defines"

    if usual := _search(code, request.handler, "", ""):
        advice += f", such as '{':'.join(filter(None, usual))}'"
    elif other := other_format(request, FUNCTION_FORMATS):
        advice = wrong_format(other[0].name, other[1])
    elif app := _search(code, "", "", ""):
        advice = f"'{app.name}' is a WSGI or ASGI app: leave --handler out"
    shown_as = "" if code.is_dir() else request.file_name
    return LoadError(file or shown_as or request.path, f"{quoted}: {problem}. {advice}")


def names_an_app(request: LoadRequest, fission_file: Path | None) -> bool:
    """`fission_file` is the module that the entry point names in Fission's form, if it exists."""
    code, text = Path(request.path), request.entry_point
    fission = EntryPoint(text)
    if fission_file and ":" not in text and "(" not in text:
        source = Source(fission_file, fission.import_folder(code) if code.is_dir() else code)
        if source.may_define(fission.function):
            return source.is_app(fission.function)

    # Fission's form would fail. It explains the failure better if the code is a plain function.
    entry = parse(text, code, "")
    found = entry and source_of(entry, code)
    if not entry or not found or (text and not found.may_define(entry.name.partition(".")[0])):
        return False
    return entry.is_factory or found.is_app(entry.name) or not found.has_function(entry.name)


def other_format(
    request: LoadRequest, formats: Collection[str]
) -> tuple[AppEntryPoint, str] | None:
    """A function under the usual names of a format that needs its flag."""
    code = Path(request.path)
    for handler in (one for one in FUNCTION_FORMATS if one in formats):
        entry = _search(code, handler, "", "")
        source = entry and source_of(entry, code)
        if entry and source and entry.name in _functions_for(handler, source, or_only=False):
            return entry, handler
    return None


def source_of(entry: AppEntryPoint, code: Path) -> Source | None:
    if not code.is_dir():
        return Source(code, code)
    root = entry.import_folder(code)
    file = find_module(root, entry.module)
    return Source(file, root) if file else None


def _search(code: Path, handler: str, module: str, expression: str) -> AppEntryPoint | None:
    """The first usual name that is defined, but before it any that is sure to be an app."""
    modules, expressions = USUAL[handler]
    first = None
    for one in [module] if module or not code.is_dir() else _expand(modules, code):
        source = source_of(AppEntryPoint(one, ""), code)
        if source is None:
            continue
        if not source.is_valid:  # Its import says what is wrong.
            return first or AppEntryPoint(one, expression or expressions[0])
        for candidate in [expression] if expression else _candidates(handler, source):
            entry = AppEntryPoint(one, candidate)
            if not source.defines(entry.name):
                continue
            if handler in FUNCTION_FORMATS or source.is_app(entry.name, called=entry.is_factory):
                return entry
            if handler or entry.is_factory or not source.has_function(entry.name):
                first = first or entry
    return first


def _candidates(handler: str, source: Source) -> list[str]:
    usual = list(USUAL[handler][1])
    if handler not in FUNCTION_FORMATS:
        return usual
    fitting = _functions_for(handler, source, or_only=True)
    return [*usual, *fitting] if len(fitting) == 1 else usual


def _functions_for(handler: str, source: Source, *, or_only: bool) -> list[str]:
    functions = source.functions()
    marked = [
        function
        for function in functions
        if any(FRAMEWORK_DECORATOR.match(ast.unparse(one)) for one in function.decorator_list)
    ]
    if not marked or handler != "flask-request":
        marked = [function for function in functions if format_of_function(function) == handler]
    return [function.name for function in marked or (functions if or_only else [])]


def _expand(modules: tuple[str, ...], code: Path) -> Iterator[str]:
    """The modules that exist. A zip's only folder may be a package, or merely wrap the project."""
    inner = wrapping_folder(code)
    wrapper = inner if inner and not (inner / "__init__.py").is_file() else None
    for root in filter(None, [code, inner]):
        for module in modules:
            if not module.startswith("*."):
                if find_module(root, module):
                    yield module
                continue
            for package in _own_packages_with(root, f"{module[2:]}.py"):
                if package != wrapper:
                    yield package.name + module[1:]


def _own_packages_with(root: Path, file_name: str) -> Iterator[Path]:
    for folder in (root, root / "src"):
        packages = [file.parent for file in sorted(folder.glob(f"*/{file_name}"))]
        installed = installed_names(str(folder)) if packages else set()
        yield from (
            one for one in packages if one.name.isidentifier() and one.name not in installed
        )
