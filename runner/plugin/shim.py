"""The Python side of a plugin call.

Python reads it from stdin; it evaluates one plugin and is then killed. It guards
nothing: the host checks every frame.
"""

from __future__ import annotations

import _thread
import ast
import json
import os
import sys
import types

# Importing typing would add to the start of every call.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FILE = "plugin.py"
VALUE = "<value>"  # no identifier, so no plugin has a variable of this name

from_host = os.fdopen(3, "rb")
to_host = os.fdopen(4, "wb")
turn = _thread.allocate_lock()  # the plugin's threads share the channel
first_process = os.getpid()


class HostError(Exception):
    """A host function has failed."""


def exchange(kind: str, value: object) -> tuple[bytes, Any]:
    """Send a frame and return the host's next."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    with turn:
        # For half a surrogate pair, Python's escape is also JSON's.
        to_host.write(f"{kind} {text}\n".encode(errors="backslashreplace"))
        to_host.flush()
        line = from_host.readline()
    if not line:
        os._exit(1)
    reply, _, payload = line.partition(b" ")
    return reply, json.loads(payload)


def answer(kind: str, value: object) -> None:
    """End the call. Waiting for the kill keeps exit handlers from running."""
    if os.getpid() != first_process:  # a fork has run to the plugin's end
        os._exit(0)
    exchange(kind, value)


def host_function(name: str) -> Callable[..., Any]:
    """Return what stands for one of the host's functions."""

    def call(*args: object) -> Any:
        kind, value = exchange("call", {"name": name, "args": args})
        if kind == b"throw":
            raise HostError(value)
        return value

    call.__name__ = call.__qualname__ = name
    return call


def evaluate(source: str, scope: dict[str, Any]) -> object:
    """Run source, and return its last statement's value if that is an expression."""
    tree = ast.parse(source, FILE)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(VALUE, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    scope[VALUE] = None
    # With a top-level await, this only makes a coroutine of the code.
    body = eval(compile(tree, FILE, "exec", flags, dont_inherit=True), scope)
    if body is None and not is_awaitable(scope[VALUE]):
        return scope[VALUE]

    async def settle() -> object:
        if body is not None:
            await body
        value = scope[VALUE]
        while is_awaitable(value):
            value = await value
        return value

    import asyncio  # slow, and few plugins need it

    # asyncio.run would go on to wait for the tasks that the plugin has left.
    return asyncio.new_event_loop().run_until_complete(settle())


def is_awaitable(value: object) -> bool:
    """Report whether await takes value."""
    return hasattr(type(value), "__await__")


def describe(error: BaseException, source: str) -> dict[str, object]:
    """Return the error frame for an exception."""
    import linecache
    import traceback

    linecache.cache[FILE] = (len(source), None, source.splitlines(keepends=True), FILE)
    report = traceback.TracebackException.from_exception(error)
    while report.stack and report.stack[0].filename != FILE:
        del report.stack[0]
    lines = [frame.lineno for frame in report.stack if frame.filename == FILE]
    message, line = str(error), lines[-1] if lines else 0
    if isinstance(error, SyntaxError) and error.filename == FILE:
        message, line = error.msg, error.lineno
    return {
        "type": type(error).__name__,
        "message": message,
        "line": line or 0,
        "stack": "".join(report.format()).rstrip(),
    }


def main() -> None:
    """Serve one call."""
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)  # the time limit does that job
    if "warm" in sys.argv:
        evaluate("import asyncio, traceback; await asyncio.sleep(0)", {})
    sys.argv[:] = [FILE]
    # pickle and dataclasses look for a class's module by name.
    plugin = sys.modules["__main__"] = types.ModuleType("__main__")
    scope = vars(plugin)
    _, start = exchange("ready", {})
    scope["HostError"] = HostError
    scope.update(start["context"])
    scope.update({name: host_function(name) for name in start["functions"]})
    try:
        answer("result", evaluate(start["source"], scope))
    except SystemExit:
        raise
    except BaseException as error:
        answer("error", describe(error, start["source"]))


main()
