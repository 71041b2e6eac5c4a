"""Runs Python source under the `python` section of a Cordon policy, through RestrictedPython.

This is no security boundary. The code shares its interpreter with its host, nothing here limits
its time or memory, and a module that it may import does all that the module can do.

    python3 cordon_guard.py SCRIPT | -c CODE | - [ARGUMENT...]

    import cordon_guard
    names = cordon_guard.run("total = sum(prices)", names={"prices": [1, 2]}, on_refusal=print)
"""

from __future__ import annotations

import ast
import builtins
import importlib
import operator
import os
import re
import string
import sys
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

# Each is an action, a kind, a name, and the place of the rule.
RULES: tuple[tuple[str, str, str, str], ...] = ()

# They lead to frames and code. Not every version of RestrictedPython knows them all.
_INTERNALS = frozenset({
    "ag_await", "ag_code", "ag_frame", "co_code", "cr_await", "cr_code", "cr_frame", "cr_origin",
    "f_back", "f_builtins", "f_code", "f_generator", "f_globals", "f_locals", "f_trace", "gi_code",
    "gi_frame", "gi_yieldfrom", "tb_frame", "tb_next",
})  # fmt: skip
# Members of common modules that exist to look up attributes or to evaluate text, past any guard.
_BYPASSES = frozenset({"attrgetter", "methodcaller", "Formatter", "ForwardRef", "get_type_hints"})
_NEVER_GRANTED = frozenset({
    "__import__", "breakpoint", "compile", "eval", "exec", "globals", "help", "locals", "vars",
})  # fmt: skip
_NO_RULE = "no rule can allow it"
_ABSENT: Any = object()


class Refusal(NamedTuple):
    """What the code tried, the rule that decided, and how to allow it."""

    kind: str  # "import", "builtin", "attribute" or "syntax".
    name: str
    rule: str  # "file:line" in the policy, or "default".
    fix: str
    line: int = 0  # In the code.

    def __str__(self) -> str:
        what = self.name.rstrip(".") if self.kind == "syntax" else f"{self.kind} {self.name}"
        return f"{what}: refused by {self.rule}; {self.fix}"


class Refused(Exception):
    """Each refusal is also the error that Python raises for a missing thing of its kind."""


class ImportRefused(Refused, ImportError):
    pass


class BuiltinRefused(Refused, NameError):
    pass


class AttributeRefused(Refused, AttributeError):
    pass


class SourceRefused(Refused, SyntaxError):
    pass


class Unavailable(RuntimeError):
    """This interpreter has no RestrictedPython that may be used."""


def load_restricted_python() -> tuple[Any, str]:
    """Returns the package and its version."""
    fix = (
        "install 'RestrictedPython>=8' in a virtual environment, and run that environment's python"
    )
    python = sys.executable or "this Python"  # Empty if it was found by name, with no PATH.
    if sys.implementation.name != "cpython":
        raise Unavailable(f"RestrictedPython needs CPython, and {python} is not")
    try:
        package = importlib.import_module("RestrictedPython")
    except ImportError as error:
        raise Unavailable(f"{python} has no RestrictedPython ({error}); {fix}") from None
    # Only the metadata beside the copy that was imported speaks for it.
    folder = os.path.dirname(package.__path__[0])
    pattern = re.compile(r"restrictedpython-((\d+)[^-]*)(-.*)?\.(dist|egg)-info", re.IGNORECASE)
    found = [(int(m[2]), m[1]) for m in map(pattern.fullmatch, os.listdir(folder)) if m]
    if not found:
        raise Unavailable(f"cannot tell the version of the RestrictedPython in {folder}; {fix}")
    major, version = min(found)
    if major < 8 or re.match(r"8\.0\.?(a|b|rc|dev)", version):
        raise Unavailable(
            f"{folder} has RestrictedPython {version}, and code can escape from versions before "
            f"8.0 (CVE-2025-22153); {fix}"
        )
    return package, version


def _find(action: str, kind: str, name: str) -> str | None:
    """The place of a rule for the name. A module's rule covers its submodules."""
    place = _PLACES.get((action, kind, name))
    if place is None and kind == "import" and "." in name:
        return _find(action, kind, name.rpartition(".")[0])
    return place


_PLACES = {(action, kind, name): place for action, kind, name, place in reversed(RULES)}


def _decide(kind: str, name: str, *, is_open: bool = False) -> Refusal | None:
    """A deny beats an allow. With neither, the name is refused unless it `is_open`."""
    if place := _find("deny", kind, name):
        return Refusal(kind, name, place, f"to allow it, remove {place}")
    if kind == "builtin" and name in _NEVER_GRANTED:
        return Refusal(kind, name, "default", f"{_NO_RULE}: it would undo the others")
    if is_open or _find("allow", kind, name):
        return None
    return Refusal(kind, name, "default", f"to allow it, add to python {{ }}: allow {kind} {name}")


def _decide_attribute(name: str, *, of_module: bool = False) -> Refusal | None:
    withheld = (name.startswith("_") and name != "_") or name in _INTERNALS
    return _decide("attribute", name, is_open=not (withheld or (of_module and name in _BYPASSES)))


def _leads_to_grant(package: str) -> bool:
    return any(
        kind == "import" and name.startswith(package + ".") and not _decide(kind, name)
        for _, kind, name, _ in RULES
    )


def _transformer(base: Any, refusals: list[Refusal]) -> Any:
    """RestrictedPython's subset, with the policy deciding on attributes."""

    class Transformer(base):  # type: ignore[misc]
        def refuse(self, node: ast.AST, refusal: Refusal) -> None:
            refusals.append(refusal._replace(line=getattr(node, "lineno", 0)))
            super().error(node, str(refusal))

        def error(self, node: ast.AST, info: str) -> None:
            if not isinstance(node, ast.Attribute):
                fix = f"{_NO_RULE}: it is outside RestrictedPython's subset"
                self.refuse(node, Refusal("syntax", info, "default", fix))
            elif refusal := _decide_attribute(node.attr):
                self.refuse(node, refusal)

        def check_name(self, node: ast.AST, name: str, allow_magic_methods: bool = False) -> None:
            # A special method. No guard has such a name, so none can be shadowed by it.
            if (
                allow_magic_methods
                and getattr(node, "col_offset", 0) > 0
                and re.fullmatch(r"__\w+__", name)
                and name not in ("__builtins__", "__metaclass__")
            ):
                is_open = name[2:-2] in ("init", "contains", "eq", "ne", "lt", "le", "gt", "ge")
                if refusal := _decide("attribute", name, is_open=is_open):
                    self.refuse(node, refusal)
            else:
                super().check_name(node, name, allow_magic_methods)

        def visit_arguments(self, node: ast.arguments) -> Any:
            for argument in node.posonlyargs:  # Before 8.3, one of these could shadow a guard.
                self.check_name(argument, argument.arg)
            return super().visit_arguments(node)

        def visit_Name(self, node: ast.Name) -> Any:
            # `print` is a builtin like the others, and writes to standard output.
            if isinstance(node.ctx, ast.Load) and node.id in ("print", "printed", "__name__"):
                return node
            return super().visit_Name(node)

        def visit_AugAssign(self, node: ast.AugAssign) -> Any:
            return self.node_contents_visit(node)  # The write guard checks the read as well.

    return Transformer


class Guard:
    """Compiles code, and makes the globals that it must be run with."""

    def __init__(self, on_refusal: Callable[[Refusal], object] | None = None) -> None:
        """`on_refusal` hears of each refusal, also of those that the code catches."""
        self._package, self.version = load_restricted_python()
        self._on_refusal = on_refusal
        self._own_classes: weakref.WeakSet[type] = weakref.WeakSet()
        self._aliases: dict[types.ModuleType, str] = {}  # As `os.path` for `posixpath`.
        self._writer = self._make_writer()
        self._builtins = self._make_builtins()

    def compile(self, source: str | bytes, filename: str = "<string>") -> types.CodeType:
        refusals: list[Refusal] = []
        policy = _transformer(self._package.RestrictingNodeTransformer, refusals)
        tree = ast.parse(source, filename)
        result = self._package.compile_restricted_exec(tree, filename, policy=policy)
        if not result.errors:
            code: types.CodeType = result.code
            return code
        refusals = sorted(dict.fromkeys(refusals), key=lambda refusal: refusal.line)
        for refusal in refusals:
            if self._on_refusal:
                self._on_refusal(refusal)
        raise SourceRefused("\n  ".join(f"{filename}:{each.line}: {each}" for each in refusals))

    def globals(self, names: Mapping[str, object] | None = None) -> dict[str, Any]:
        return {"__name__": "__main__", **(names or {}), "__builtins__": self._builtins}

    def _refuse(self, refusal: Refusal) -> NoReturn:
        frame: types.FrameType | None = sys._getframe()
        while frame and frame.f_builtins is not self._builtins:
            frame = frame.f_back
        if self._on_refusal:
            self._on_refusal(refusal._replace(line=frame.f_lineno if frame else 0))
        errors = {"import": ImportRefused, "builtin": BuiltinRefused, "attribute": AttributeRefused}
        raise errors[refusal.kind](str(refusal))

    def _check(self, refusal: Refusal | None) -> None:
        if refusal:
            self._refuse(refusal)

    def _make_builtins(self) -> dict[str, Any]:
        guard = self

        class Builtins(dict[str, Any]):
            def __missing__(self, name: str) -> NoReturn:
                if hasattr(builtins, name):
                    guard._check(_decide("builtin", name))
                raise KeyError(name)

        guarded = {
            "getattr": self._getattr,
            "hasattr": lambda target, name: self._getattr(target, name, guard) is not guard,
            "setattr": lambda target, name, value: setattr(self._writer(target), name, value),
            "delattr": lambda target, name: delattr(self._writer(target), name),
        }
        granted = Builtins()
        for name, value in vars(builtins).items():
            is_exception = isinstance(value, type) and issubclass(value, BaseException)
            is_open = is_exception or name in ("Ellipsis", "NotImplemented")
            if not _decide("builtin", name, is_open=is_open):
                granted[name] = guarded.get(name, value)
        granted.update(
            __build_class__=self._build_class,
            __import__=self._import,
            __metaclass__=type,
            _apply_=lambda function, /, *args, **kwargs: function(*args, **kwargs),
            _getattr_=self._getattr,
            _getitem_=operator.getitem,
            _getiter_=iter,
            _iter_unpack_sequence_=self._package.Guards.guarded_iter_unpack_sequence,
            _unpack_sequence_=self._package.Guards.guarded_unpack_sequence,
            _write_=self._writer,
        )
        return granted

    def _build_class(self, *args: Any, **kwargs: Any) -> Any:
        made = builtins.__build_class__(*args, **kwargs)
        self._own_classes.add(made)
        return made

    def _import(
        self, name: str, _globals: Any, _locals: Any, members: Sequence[str] | None, level: int
    ) -> Any:
        if members is not None and not members:
            # No statement asks so. C code does, on its caller's behalf, as datetime.strptime
            # for _strptime, and then takes the module from sys.modules.
            importlib.import_module(name)
            return None
        if level > 0:
            self._refuse(Refusal("import", "." * level + name, "default", _NO_RULE))
        if members is None or not _leads_to_grant(name):
            self._check(_decide("import", name))
        else:
            for member in members:
                if _decide("import", name):
                    self._check(_decide("import", f"{name}.{member}"))
        for part in name.split(".")[1:]:
            self._check(_decide_attribute(part))
        module = importlib.import_module(name)
        self._admit(module, name)
        if members is None:
            return sys.modules[name.partition(".")[0]]
        return types.SimpleNamespace(**{each: self._member(module, name, each) for each in members})

    def _member(self, module: types.ModuleType, name: str, member: str) -> Any:
        if not hasattr(module, member):
            self._check(_decide("import", f"{name}.{member}"))
            try:
                importlib.import_module(f"{name}.{member}")
            except ModuleNotFoundError as error:
                if error.name != f"{name}.{member}":
                    raise
                raise ImportError(f"cannot import name {member!r} from {name!r}") from None
        return self._getattr(module, member)

    def _admit(self, module: types.ModuleType, reached_as: str) -> None:
        """Lets the code hold a module, such as `os` when it asks for `random._os`."""
        own_name = getattr(module, "__name__", reached_as)
        name = reached_as if sys.modules.get(reached_as) is module else own_name
        if name != own_name and _find("deny", "import", own_name):
            self._check(_decide("import", own_name))
        if not _leads_to_grant(name):
            self._check(_decide("import", name))
        if name != own_name:
            self._aliases[module] = name

    def _getattr(self, target: Any, name: str, default: Any = _ABSENT) -> Any:
        if type(name) is not str:  # A subclass could answer the checks as it liked.
            raise TypeError("attribute name must be a string")
        try:
            if isinstance(target, types.ModuleType):
                value = self._module_attribute(target, name)
            else:
                self._check(_decide_attribute(name))
                value = getattr(target, name)
                if isinstance(value, types.ModuleType):
                    self._admit(value, self._aliases.get(value, ""))
        except AttributeError:
            if default is _ABSENT:
                raise
            return default
        return self._guard_format(value) if name in ("format", "format_map") else value

    def _module_attribute(self, module: types.ModuleType, name: str) -> Any:
        # However the code came by the module, it can use only one that it may import.
        module_name = self._aliases.get(module, module.__name__)
        path = f"{module_name}.{name}"
        if _decide("import", path) and not _leads_to_grant(path):
            self._check(_decide("import", module_name))
        self._check(_decide_attribute(name, of_module=True))
        if _find("deny", "import", path):  # `deny import os.system` names no module.
            self._check(_decide("import", path))
        value = getattr(module, name)
        if module is builtins:
            self._check(None if name in self._builtins else _decide("builtin", name))
            return self._builtins[name]
        if isinstance(value, types.ModuleType):
            self._admit(value, path)
        elif callable(value):
            self._check_denied_at_home(value)
            if name not in getattr(module, "__all__", ()):
                self._check_borrowed(value, module)
        return value

    def _check_denied_at_home(self, value: Any) -> None:
        """`deny import math.sqrt` holds for statistics.sqrt too."""
        home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
        if isinstance(home, str) and isinstance(name, str):
            for path in f"{home}.{name}", f"{home.lstrip('_')}.{name}":
                if _find("deny", "import", path):
                    self._check(_decide("import", path))

    def _check_borrowed(self, value: Any, module: types.ModuleType) -> None:
        """What a module imported for its own use, as json.tool does Path, is not its to give."""
        home = getattr(value, "__module__", None)
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        if isinstance(home, str) and not is_error:
            home = home.lstrip("_")  # Where the part that is written in C lives.
            if home.partition(".")[0] != module.__name__.lstrip("_").partition(".")[0]:
                self._check(_decide("import", home))

    def _guard_format(self, method: Any) -> Any:
        """str.format reads the attributes that its text names, so it has to ask us."""
        is_bound = isinstance(method, types.BuiltinMethodType) and isinstance(method.__self__, str)
        if not is_bound and method is not str.format and method is not str.format_map:
            return method
        guard = self

        class Formatter(string.Formatter):
            numbered = 0
            is_manual = False

            def parse(self, text: str) -> Any:
                # The base class would not count a field such as {.real}.
                for literal, field, spec, conversion in super().parse(text):
                    if field is not None and field[:1] in ("", ".", "["):
                        field = f"{self.numbered}{field}"
                        self.numbered += 1
                    elif field and re.match(r"\d+($|[.[])", field):
                        self.is_manual = True
                    if self.numbered and self.is_manual:
                        raise ValueError("cannot mix automatic and manual field numbering")
                    yield literal, field, spec, conversion

            def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
                first, rest = sys.modules["_string"].formatter_field_name_split(field_name)
                value = self.get_value(first, args, kwargs)
                for is_attribute, key in rest:
                    value = guard._getattr(value, key) if is_attribute else value[key]
                return value, first

        def call(*args: Any, **kwargs: Any) -> str:
            text, *values = (method.__self__, *args) if is_bound else args
            if method.__name__ == "format":
                return Formatter().vformat(text, values, kwargs)
            return Formatter().vformat(text, (), *values)

        return call

    def _check_write(self, target: Any, name: str) -> None:
        if type(name) is not str:
            raise TypeError("attribute name must be a string")
        self._check(_decide_attribute(name))
        if isinstance(target, types.FunctionType):
            is_shared = target.__globals__.get("__builtins__") is not self._builtins
        elif isinstance(target, type):
            is_shared = target not in self._own_classes
        else:
            is_shared = isinstance(target, types.ModuleType)
        if is_shared:
            fix = f"{_NO_RULE}: modules, and their classes and functions, cannot be changed"
            self._refuse(Refusal("attribute", name, "default", fix))

    def _make_writer(self) -> Callable[[Any], Any]:
        guard = self

        class Writer:
            """Stands in for the target of an assignment or of `del`."""

            def __init__(self, target: Any) -> None:
                object.__setattr__(self, "target", target)

            def __getattribute__(self, name: str) -> Any:
                guard._check_write(target_of(self), name)
                return guard._getattr(target_of(self), name)

            def __setattr__(self, name: str, value: Any) -> None:
                guard._check_write(target_of(self), name)
                setattr(target_of(self), name, value)

            def __delattr__(self, name: str) -> None:
                guard._check_write(target_of(self), name)
                delattr(target_of(self), name)

            def __getitem__(self, key: Any) -> Any:
                return target_of(self)[key]

            def __setitem__(self, key: Any, value: Any) -> None:
                target_of(self)[key] = value

            def __delitem__(self, key: Any) -> None:
                del target_of(self)[key]

        def target_of(writer: Writer) -> Any:
            return object.__getattribute__(writer, "target")

        return Writer


def run(
    source: str | bytes,
    filename: str = "<string>",
    names: Mapping[str, object] | None = None,
    on_refusal: Callable[[Refusal], object] | None = None,
) -> dict[str, Any]:
    """Runs `source` with `names` among its globals, and returns the globals that it leaves."""
    guard = Guard(on_refusal)
    scope = guard.globals(names)
    exec(guard.compile(source, filename), scope)  # noqa: S102
    return scope


def _print_error(error: BaseException) -> None:
    """As the interpreter would, without the guard's own frames."""
    import traceback

    shown: Any = traceback.TracebackException.from_exception(error)
    own_file = _print_error.__code__.co_filename
    link = shown
    while link:
        link.stack[:] = [frame for frame in link.stack if frame.filename != own_file]
        link = link.__cause__ or link.__context__
    if isinstance(error, SyntaxError) and error.__traceback__:
        shown.stack[:] = [frame for frame in shown.stack if frame.filename != ast.__file__]
    sys.stdout.flush()
    sys.stderr.writelines(shown.format())


def main(arguments: list[str], channel: int | None = None) -> int:
    """The command line. `cordon run` listens on `channel`, for messages of NUL-separated fields."""

    def send(*fields: object) -> None:
        if channel is not None:
            texts = (str(field)[:1000].replace("\0", "\\0") for field in fields)
            os.write(channel, "\0".join(texts).encode(errors="backslashreplace"))

    if not arguments or arguments == ["-c"]:
        print("usage: cordon_guard.py SCRIPT | -c CODE | - [ARGUMENT...]", file=sys.stderr)
        return 2
    if channel is not None:
        os.set_inheritable(channel, False)
    try:
        guard = Guard(lambda refusal: send("refusal", *refusal))
    except Unavailable as error:
        send("unavailable", error)
        if channel is None:
            print(error, file=sys.stderr)
        return 125
    send("ready", guard.version, sys.version.split()[0])

    sys.argv = arguments
    source: str | bytes
    if arguments[0] == "-c":
        filename, source = "<string>", arguments.pop(1)
    elif arguments[0] == "-":
        filename, source = "<stdin>", sys.stdin.buffer.read()
    else:
        filename = arguments[0]
        try:
            with open(filename, "rb") as script:
                source = script.read()
        except OSError as error:
            print(f"cannot read {filename!r}: {error.strerror}", file=sys.stderr)
            return 2
    try:
        exec(guard.compile(source, filename), guard.globals())  # noqa: S102
    except Exception as error:  # noqa: BLE001
        _print_error(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
