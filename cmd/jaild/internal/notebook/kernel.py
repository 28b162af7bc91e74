"""Runs a notebook's Python cells. It needs only the standard library. frames.go has the protocol."""

from __future__ import annotations

import ast
import binascii
import builtins
import contextlib
import importlib.machinery
import io
import json
import linecache
import os
import re
import signal
import sys
import threading
import traceback
import types
import warnings
from collections.abc import Coroutine, Iterator, Sequence
from typing import Any

OWN_FILE = sys._getframe().f_code.co_filename
MARKER = b"\xff" + os.environ.pop("JAIL_KERNEL_MARKER").encode()
FRAME_TEXT = 4000
MAX_TEXT = 1 << 20
CO_COROUTINE = 0x80
REPR_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}

# A cell may close or redirect the standard streams, so the kernel has copies of its own.
requests = os.fdopen(os.dup(0), "rb")
stdout_fd, stderr_fd = os.dup(1), os.dup(2)
sending = threading.RLock()
main = types.ModuleType("__main__")
interruptible = False
event_loop: Any = None
# Collecting a stream that a cell has put around a standard one would close that too.
kept_streams: set[object] = set()


def send(message: dict[str, Any], fd: int = stdout_fd) -> None:
    text = json.dumps(message, allow_nan=False).encode()
    with sending:
        for start in range(0, len(text), FRAME_TEXT):
            end = start + FRAME_TEXT
            position = (start == 0) + 2 * (end >= len(text))
            os.write(fd, b"%b%d%b\n" % (MARKER, position, text[start:end]))


def shortened(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    return f"{text[: MAX_TEXT // 2]}\n[{len(text) - MAX_TEXT} characters omitted]\n{text[-MAX_TEXT // 2 :]}"


def is_instance(value: object, module: str, name: str) -> bool:
    """Checks for a library's class without importing the library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def representations(value: Any) -> Iterator[tuple[str, Any]]:
    picture = io.BytesIO()
    if is_instance(value, "matplotlib.figure", "Figure"):
        try:
            value.savefig(picture, format="png", bbox_inches="tight")
        finally:
            if "matplotlib.pyplot" in sys.modules:
                sys.modules["matplotlib.pyplot"].close(value)
        yield "image/png", picture.getvalue()
        return
    if is_instance(value, "PIL.Image", "Image"):
        has_png_mode = value.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
        (value if has_png_mode else value.convert("RGB")).save(picture, format="png")
        yield "image/png", picture.getvalue()
        return
    # Asking the type leaves out classes, and objects that claim to have every attribute.
    for mime, method in [*REPR_METHODS.items(), ("", "_repr_mimebundle_")]:
        if hasattr(type(value), method):
            try:
                data = getattr(value, method)()
                data = data[0] if isinstance(data, tuple) else data  # the rest is metadata
                yield from [(mime, data)] if mime else (data or {}).items()
            except NotImplementedError:
                pass
            except Exception as error:
                print(f"{method} failed: {error!r}", file=sys.stderr)


def send_result(value: object, is_main: bool) -> None:
    bundle: dict[str, Any] = {"text/plain": shortened(repr(value))}
    for mime, data in representations(value):
        if isinstance(data, bytes):
            bundle[mime] = binascii.b2a_base64(data, newline=False).decode()
        elif data is not None:
            with contextlib.suppress(TypeError, ValueError):  # JSON cannot hold it
                json.dumps(data, allow_nan=False)
                bundle[mime] = data
    send({"kind": "result", "data": bundle, "is_main": is_main})


def display(*values: object) -> None:
    """Adds values to the cell's results."""
    for value in values:
        send_result(value, is_main=False)


def show_figures(*_args: object, **_options: object) -> None:
    """Adds matplotlib's open figures to the cell's results, and closes them."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot:
        figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
        pyplot.close("all")
        display(*figures)


def show_picture(picture: object, *_args: object, **_options: object) -> None:
    """Adds the picture to the cell's results."""
    display(picture)


class LibraryPatcher:
    """An import hook for libraries that expect a window, a terminal or a main file."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in ("matplotlib.pyplot", "PIL.Image", "pandas", "multiprocessing"):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None:
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_patch(module: Any) -> None:
            load(module)
            if module.__name__ == "PIL.Image":
                module.Image.show = show_picture
            elif module.__name__ == "matplotlib.pyplot":
                module.show = show_figures
                module.Figure.show = show_picture
            elif module.__name__ == "pandas":
                module.set_option("display.max_columns", 20)
                module.set_option("display.width", 200)
            elif module.__name__ == "multiprocessing":
                # Only a fork has the cells' functions. set_start_method would leave a cell no choice.
                module.context._default_context._default_context = module.get_context("fork")

        loader.exec_module = load_and_patch
        return spec


def parse(source: str, name: str) -> ast.Module:
    """Also accepts what people write by Jupyter's habit: an indented cell, !command, %pip and %matplotlib."""
    source = source.removeprefix("\ufeff")
    lines = io.StringIO(source, newline=None).readlines()
    margin = re.search(r"^([ \t]*)[^#\s]", source, re.MULTILINE)
    if margin and margin[1]:
        lines = [line[len(margin[1]) :] if line.startswith(margin[1]) else line for line in lines]
    linecache.cache[name] = (len(source), None, [line.rstrip("\n") + "\n" for line in lines], name)
    while True:
        try:
            return ast.parse("".join(lines), name)
        except SyntaxError as error:
            row = (error.lineno or 0) - 1
            magic = 0 <= row < len(lines) and re.match(r"(\s*)(!|%(?=pip |matplotlib\b))(.*)", lines[row])
            if not magic:
                raise
        indent, sign, command = magic.groups()
        following = row + 1
        while command.endswith("\\") and following < len(lines):
            command = command[:-1] + lines[following].rstrip("\n")
            lines[following] = "\n"
            following += 1
        if sign == "%":
            command = f"{sys.executable} -m {command}" if command.startswith("pip") else ":"
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        lines[row] = f"{indent}_exit_code = __import__('subprocess').call({[shell, '-c', command]!r})\n"


def wait_for(coroutine: Coroutine[Any, Any, object]) -> object:
    """Runs a cell that awaits. Its tasks go on whenever a later cell awaits."""
    import asyncio  # only here, since it doubles the time to start

    interrupted = False

    async def outcome() -> tuple[object, BaseException | None]:
        try:
            return await coroutine, None
        except BaseException as error:
            return None, error

    def cancel(_signal: int, _frame: object) -> None:
        nonlocal interrupted
        if asyncio.current_task(event_loop):
            raise KeyboardInterrupt
        # Raising within the loop's own code could leave that unusable.
        event_loop.call_soon_threadsafe(lambda: task.cancel())  # the task may be yet to be made
        interrupted = True

    global event_loop
    if event_loop is None or event_loop.is_closed():
        event_loop = asyncio.new_event_loop()
    asyncio.set_event_loop(event_loop)
    signal.signal(signal.SIGINT, cancel)
    task = event_loop.create_task(outcome())
    try:
        value, error = event_loop.run_until_complete(task)
    except asyncio.CancelledError:  # it had not begun
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        task.cancel()  # another task may have ended the loop
    if interrupted and isinstance(error, asyncio.CancelledError):
        error = KeyboardInterrupt().with_traceback(error.__traceback__)
    if error is not None:
        raise error
    return value


def evaluate(tree: ast.Module | ast.Expression, name: str) -> object:
    mode = "exec" if isinstance(tree, ast.Module) else "eval"
    code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    value = eval(code, main.__dict__)
    return wait_for(value) if code.co_flags & CO_COROUTINE else value


def ends_in_semicolon(statement: ast.stmt, name: str) -> bool:
    line = linecache.getline(name, statement.end_lineno or 0).encode()
    return line[statement.end_col_offset :].lstrip().startswith(b";")


def run(source: str, name: str) -> None:
    tree = parse(source, name)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or ends_in_semicolon(last, name):
        evaluate(tree, name)
        return
    tree.body.pop()
    evaluate(tree, name)
    value = evaluate(ast.Expression(last.value), name)
    if value is not None and os.getpid() == kernel_pid:
        builtins.__dict__["_"] = value
        send_result(value, is_main=True)


def hide_own_frames(report: traceback.TracebackException | None) -> None:
    if report is not None:
        report.stack[:] = [frame for frame in report.stack if frame.filename != OWN_FILE]
        for other in (report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())):
            hide_own_frames(other)


def send_error(error: BaseException) -> None:
    value = trace = "the exception cannot be printed"
    with contextlib.suppress(Exception):
        report = traceback.TracebackException.from_exception(error)
        hide_own_frames(report)
        trace = "".join(report.format())
        value = str(error)
    name = type(error).__name__
    send({"kind": "error", "name": name, "value": shortened(value), "trace": shortened(trace)})


def on_interrupt(_signal: int, _frame: object) -> None:
    if interruptible:
        raise KeyboardInterrupt


def attempt(step: Any, *args: str) -> BaseException | None:
    """Calls step, during which alone an interrupt is raised, and returns its exception."""
    global interruptible
    try:
        try:
            interruptible = True
            step(*args)
        finally:
            interruptible = False
    except BaseException as error:
        return error
    return None


def serve(request: dict[str, Any]) -> None:
    outer_env = {name: os.environ.get(name) for name in request["env"]}
    os.environ.update(request["env"])
    error = attempt(run, request["code"], f"<cell {request['count']}>")
    if os.getpid() != kernel_pid:  # the cell has forked
        code = error.code if isinstance(error, SystemExit) else int(error is not None)
        os._exit(code if isinstance(code, int) else int(code is not None))
    signal.signal(signal.SIGINT, on_interrupt)  # the cell may have replaced it
    drawing_error = attempt(show_figures)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # the cell may have put anything there
            stream.flush()
            if stream.fileno() in (1, 2):
                kept_streams.add(stream)
    error = drawing_error if error is None else error
    if error is not None:
        send_error(error)
    for name, value in outer_env.items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


def send_done() -> None:
    send({"kind": "done"}, stderr_fd)
    send({"kind": "done"})


kernel_pid = os.getpid()
with open(os.devnull) as empty:
    os.dup2(empty.fileno(), 0)
os.environ.setdefault("MPLBACKEND", "Agg")
# Python says this of a cell that is interrupted before it has begun.
warnings.filterwarnings("ignore", "coroutine '<module>' was never awaited")
builtins.__dict__["display"] = display
sys.meta_path.insert(0, LibraryPatcher())
sys.modules["__main__"] = main  # where pickle looks for a cell's classes
sys.path.insert(0, "")  # only now, so that no file of the user's replaces a module above
sys.dont_write_bytecode = True  # or an import would leave __pycache__ in the project
signal.signal(signal.SIGINT, on_interrupt)
send_done()
for line in requests:
    if line.strip():
        serve(json.loads(line))
        send_done()
