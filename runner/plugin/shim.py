"""The Python side of a plugin call.

Python reads it from stdin; it evaluates one plugin and is then killed. It guards
nothing: the host checks every frame.
"""

from __future__ import annotations

import _thread
import ast
import builtins
import json
import os
import sys
import types

# Importing typing would add to the start of every call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable, Coroutine
    from concurrent.futures import Future
    from typing import Any

FILE = "plugin.py"
VALUE = "<value>"  # no identifier, so no plugin has a variable of this name
MAIN_FILES = ("plugin.py", "main.py", "__init__.py", "__main__.py")
MAIN_SCRIPTS = ("plugin.py", "main.py", "__main__.py", "__init__.py")
# What a bare plugin lacks of the builtins, beside import.
NOT_BARE = "__loader__ __spec__ breakpoint copyright credits exit help input license open quit"
OUTCOMES = 5  # the pipe for the outcomes of asynchronous host functions

from_host = os.fdopen(3, "rb")
to_host = os.fdopen(4, "wb")
decoder = json.JSONDecoder()
turn = _thread.allocate_lock()  # the plugin's threads share the channel
first_process = os.getpid()
loaded: dict[str, types.ModuleType] = {}  # by the path of the main file
sources: dict[str, str] = {}  # of the plugin, by the name that it has in a traceback
loop: AbstractEventLoop | None = None


class HostError(Exception):
    """A host function has failed."""


def exchange(kind: str, value: object) -> tuple[str, Any]:
    """Send a frame and return the host's next."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    with turn:
        # For half a surrogate pair, Python's escape is also JSON's.
        to_host.write(f"{kind} {text}\n".encode(errors="backslashreplace"))
        to_host.flush()
        line = from_host.readline().decode()
    return parse_frame(line)


def parse_frame(line: str) -> tuple[str, Any]:
    """Return the kind and the value of a frame from the host, without copying it."""
    if not line:
        os._exit(1)
    space = line.index(" ")
    return line[:space], decoder.raw_decode(line, space + 1)[0]


def answer(kind: str, value: object) -> None:
    """End the call. Waiting for the kill keeps exit handlers from running."""
    if os.getpid() != first_process:  # a fork has run to the plugin's end
        os._exit(0)
    exchange(kind, value)


def host_function(name: str) -> Callable[..., Any]:
    """Return what stands for one of the host's functions."""

    def call(*args: object) -> Any:
        kind, value = exchange("call", {"name": name, "args": args})
        if kind == "throw":
            raise HostError(value)
        return value

    call.__name__ = call.__qualname__ = name
    return call


class Outcomes:
    """Hands out the outcomes of asynchronous host functions.

    A thread reads them, so that they can be awaited in any event loop.
    """

    def __init__(self) -> None:
        self.lock = _thread.allocate_lock()
        self.futures: dict[int, Future[tuple[str, Any]]] = {}
        _thread.start_new_thread(self.read, ())

    def meet(self, number: int) -> Future[tuple[str, Any]]:
        """Return the same future to the caller and the reader, whichever comes first."""
        from concurrent.futures import Future

        with self.lock:
            if number in self.futures:
                return self.futures.pop(number)
            future = self.futures[number] = Future()
            future.set_running_or_notify_cancel()  # the host's function cannot be canceled
            return future

    def read(self) -> None:
        """Settle a future for each frame."""
        pipe = os.fdopen(OUTCOMES, "rb")
        while True:
            kind, (number, value) = parse_frame(pipe.readline().decode())
            self.meet(number).set_result((kind, value))


def async_host_function(name: str, outcomes: Outcomes) -> Callable[..., Coroutine[Any, Any, Any]]:
    """Return what stands for an asynchronous function. It begins when it is called."""

    async def finish(future: Future[tuple[str, Any]]) -> Any:
        import asyncio

        kind, value = await asyncio.wrap_future(future)
        if kind == "throw":
            raise HostError(value)
        return value

    def call(*args: object) -> Coroutine[Any, Any, Any]:
        kind, value = exchange("begin", {"name": name, "args": args})
        if kind == "throw":
            raise HostError(value)
        return finish(outcomes.meet(value))

    call.__name__ = call.__qualname__ = finish.__qualname__ = name
    return call


def evaluate(source: str, file: str, scope: dict[str, Any]) -> object:
    """Run source, and return its last statement's value if that is an expression."""
    sources[file] = source
    tree = ast.parse(source, file)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(VALUE, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    scope[VALUE] = None
    # With a top-level await, this only makes a coroutine of the code.
    settle(eval(compile(tree, file, "exec", flags, dont_inherit=True), scope))
    return settle(scope[VALUE])


def settle(value: Any) -> object:
    """Await value for as long as it can be awaited."""
    global loop
    if not is_awaitable(value):
        return value

    async def wait(value: Any) -> object:
        while is_awaitable(value):
            value = await value
        return value

    import asyncio  # slow, and few plugins need it

    # One loop serves a module's top level and then its function.
    if loop is None:
        loop = asyncio.new_event_loop()
    # asyncio.run would go on to wait for the tasks that the plugin has left.
    runs_in = value.get_loop() if isinstance(value, asyncio.Future) else loop
    return runs_in.run_until_complete(wait(value))


def is_awaitable(value: object) -> bool:
    """Report whether await takes value."""
    return hasattr(type(value), "__await__")


def add_import_folder(folder: str) -> None:
    """Let import find what is in a folder, and in a virtual environment within it."""
    import site

    if folder in sys.path:
        return
    before = list(sys.path)
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    for name in (".venv", "venv"):
        packages = os.path.join(folder, name, "lib", version, "site-packages")
        if os.path.isdir(packages):
            site.addsitedir(packages)
    # The plugin's own packages come before the system's.
    sys.path[:] = [folder, *sys.path[len(before) :], *before]
    # The modules of a package import each other by its name.
    if os.path.isfile(os.path.join(folder, "__init__.py")):
        sys.path.append(os.path.dirname(folder))


def find_main_file(path: str, candidates: tuple[str, ...]) -> str:
    """Return the file that path names, or the folder's main file, and prepare its imports."""
    file = os.path.abspath(path)
    if os.path.isdir(file):
        found = [name for name in candidates if os.path.isfile(os.path.join(file, name))]
        if not found:
            raise ImportError(f"{path} has no main file: call it one of {', '.join(candidates)}")
        file = os.path.join(file, found[0])
    add_import_folder(os.getcwd())
    add_import_folder(os.path.dirname(file))
    return file


def read_source(file: str) -> str:
    """Return a file's text, in the encoding that it declares."""
    from importlib.util import decode_source

    with open(file, "rb") as content:
        return decode_source(content.read())


def enclosing_package(file: str, names: dict[str, Any]) -> str:
    """Load the package that a file's relative imports need, and return its name, or else ""."""
    folder, base = os.path.split(file)
    if base == "__init__.py":
        folder = os.path.dirname(folder)
    init = os.path.join(folder, "__init__.py")
    if folder == "/" or not os.path.isfile(init):
        return ""
    return load(init, names).__name__ if base == "__init__.py" or has_relative_import(file) else ""


def has_relative_import(file: str) -> bool:
    """Report whether a line of a file begins one."""
    words = (line.split() for line in read_source(file).splitlines())
    return any(len(line) > 1 and line[0] == "from" and line[1].startswith(".") for line in words)


def module_name(file: str, package: str) -> str:
    """Return the name that import would give a file, if that is free."""
    folder, base = os.path.split(file)
    stem = os.path.basename(folder) if base == "__init__.py" else os.path.splitext(base)[0]
    name = stem.replace(".", "_")
    if package:
        return f"{package}.{name}"
    return f"plugin_{name}" if name in sys.modules else name


def new_module(file: str, name: str) -> types.ModuleType:
    """Return an empty module for a file."""
    from importlib.util import module_from_spec, spec_from_loader

    spec = spec_from_loader(name, None, origin=file)
    assert spec is not None
    spec.has_location = True
    # Relative imports need a package, so a file that is in none stands for its folder.
    if "." not in name or os.path.basename(file) == "__init__.py":
        spec.submodule_search_locations = [os.path.dirname(file)]
    module = sys.modules[name] = module_from_spec(spec)
    return module


def load(file: str, names: dict[str, Any]) -> types.ModuleType:
    """Return the module of a file, with names added. It runs only once."""
    if file not in loaded:
        package = enclosing_package(file, names)
        name = module_name(file, package)
        if not (package and name in sys.modules):
            module = loaded[file] = new_module(file, name)
            vars(module).update(names)  # first, so that the file's own definitions win
            evaluate(read_source(file), file, vars(module))
            return module
        loaded[file] = sys.modules[name]  # its package has imported it
    vars(loaded[file]).update(names)
    return loaded[file]


def package_of_script(file: str, names: dict[str, Any]) -> str:
    """Return where the relative imports of a file start that runs as __main__."""
    package = enclosing_package(file, names)
    if os.path.basename(file) == "__init__.py":
        return new_module(file, module_name(file, package)).__name__
    return package


def preload(name: str) -> None:
    """Import a module, or load a path that starts with "/" or "."."""
    if name.startswith(("/", ".")):
        load(find_main_file(name, MAIN_FILES), {"HostError": HostError})
    else:
        add_import_folder(os.getcwd())
        __import__(name)


def call_export(module: types.ModuleType, start: dict[str, Any], given: dict[str, Any]) -> object:
    """Call the function that the start frame names. Those that the plugin was given do not count."""
    name = start["function"]
    function = getattr(module, name, None)
    if callable(function) and function is not given.get(name):
        return settle(function(start["context"]))
    names = [
        key
        for key, value in vars(module).items()
        if isinstance(value, types.FunctionType) and key not in given and not key.startswith("_")
    ]
    others = f"; it has {', '.join(names[:20])}" if names else ""
    raise TypeError(f"the plugin exports no function named {json.dumps(name)}{others}")


def bare_builtins() -> dict[str, Any]:
    """Return the builtins without import and files. This is no guard: a plugin can reach them again."""

    def refuse(name: str, *_: object, **__: object) -> None:
        raise ImportError(f"a bare plugin cannot import {name}")

    left_out = NOT_BARE.split()
    kept = {name: value for name, value in vars(builtins).items() if name not in left_out}
    return {**kept, "__import__": refuse}


def host_names(start: dict[str, Any]) -> dict[str, Any]:
    """Return the globals that stand for the host's functions."""
    names = {name: host_function(name) for name in start["functions"]}
    if "async_functions" in start:
        outcomes = Outcomes()
        names.update({name: async_host_function(name, outcomes) for name in start["async_functions"]})
    return names


def run(start: dict[str, Any], file: str) -> object:
    """Return the plugin's value."""
    given = {"HostError": HostError, **host_names(start)}
    if "path" in start:
        # The plugin's other files see them too, but no builtin is replaced.
        for name, value in given.items():
            vars(builtins).setdefault(name, value)
        if "function" in start:
            return call_export(load(file, given), start, given)

    # pickle and dataclasses look for a class's module by name.
    name = "plugin" if "function" in start else "__main__"
    module = sys.modules[name] = types.ModuleType(name)
    scope = vars(module)
    source = start["source"]
    if "path" in start:
        scope.update(__file__=file, __package__=package_of_script(file, given))
        source = read_source(file)
    scope.update(given)
    if "function" not in start:
        scope.update(start["context"])
    if "bare" in start:
        scope["__builtins__"] = bare_builtins()
    value = evaluate(source, file, scope)
    return call_export(module, start, given) if "function" in start else value


def describe(error: BaseException, file: str, prefix: str) -> dict[str, object]:
    """Return the error frame for an exception. Its line is one of file."""
    import linecache
    import traceback

    for name, source in sources.items():
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    report = traceback.TracebackException.from_exception(error)
    own = (*sources, os.path.dirname(file) + "/") if os.path.isabs(file) else tuple(sources)
    while report.stack and not report.stack[0].filename.startswith(own):
        del report.stack[0]
    lines = [frame.lineno for frame in report.stack if frame.filename == file]
    message, line = str(error), lines[-1] if lines else 0
    if isinstance(error, SyntaxError) and error.filename == file:
        message, line = error.msg, error.lineno
    return {
        "type": type(error).__name__,
        "message": prefix + message,
        "line": line or 0,
        "stack": "".join(report.format()).rstrip(),
    }


def main() -> None:
    """Serve one call."""
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)  # the time limit does that job
    words = sys.argv[1:]
    sys.argv[:] = [FILE]
    if "warm" in words:
        evaluate("import asyncio, traceback; await asyncio.sleep(0)", FILE, {})
    sys.modules["__main__"] = types.ModuleType("__main__")
    file, prefix = FILE, ""
    try:
        for word in words:
            kind, _, name = word.partition("=")
            if kind == "preload":
                prefix = f"preload {name}: "
                preload(name)
        prefix = ""
        _, start = exchange("ready", {})
        if "path" in start:
            file = find_main_file(start["path"], MAIN_FILES if "function" in start else MAIN_SCRIPTS)
        answer("result", run(start, file))
    except SystemExit:
        raise
    except BaseException as error:
        answer("error", describe(error, file, prefix))


main()
