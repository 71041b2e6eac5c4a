"""Runs inside a sandbox, as `python3 -u -c SOURCE`, and keeps the variables of `run_code`.

Each request is a line of JSON on standard input: `{"code": ..., "mark": ...}`, where the mark is
random ASCII. What the code prints goes to the two output streams as it is. Then the interpreter
writes the mark and a newline to standard error, and the mark and a line of JSON to standard output:
`{"value": TEXT or null, "error": {"name", "message", "traceback"} or null}`. That line is under
4 MiB. SIGINT interrupts the code, and is ignored between requests.

The code can forge any of this, as it can forge its own output. The sandbox's Python may be as old
as 3.8, and has only its standard library.
"""

from __future__ import annotations

import ast
import json
import linecache
import os
import signal
import sys
import traceback
import types
from typing import Any

MAX_CHARACTERS = 65536
CO_COROUTINE = 0x80


def shortened(text: str) -> str:
    extra = len(text) - MAX_CHARACTERS
    if extra <= 0:
        return text
    half = MAX_CHARACTERS // 2
    return f"{text[:half]}[{extra} characters left out]{text[-half:]}"


def describe(error: BaseException) -> dict[str, str]:
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith("<code "):
        frames = frames.tb_next
    try:
        message = str(error)
    except Exception:  # noqa: BLE001  The code's own __str__ may raise anything.
        message = ""
    return {
        "name": shortened(type(error).__name__),
        "message": shortened(message),
        "traceback": shortened("".join(traceback.format_exception(type(error), error, frames))),
    }


class Interpreter:
    def __init__(self) -> None:
        # pickle and multiprocessing look for the code's classes and functions in __main__.
        self.own_module = sys.modules["__main__"]
        self.module = sys.modules["__main__"] = types.ModuleType("__main__")
        self.count = 0
        self.loop: Any = None

    def evaluate(self, tree: Any, name: str, mode: str) -> object:
        code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(code, self.module.__dict__)
        if not code.co_flags & CO_COROUTINE:
            return value
        import asyncio  # Here, since it would double the interpreter's start-up time.

        self.loop = self.loop or asyncio.new_event_loop()
        task = self.loop.create_task(value)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()  # Interrupted code must not resume during a later request.

    def execute(self, source: str) -> str | None:
        """Runs the code, and returns the repr of its last statement if that is an expression."""
        self.count += 1
        name = f"<code {self.count}>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        tree = ast.parse(source, name)
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr):
            self.evaluate(tree, name, "exec")
            return None
        tree.body.pop()
        self.evaluate(tree, name, "exec")
        value = self.evaluate(ast.Expression(last.value), name, "eval")
        return None if value is None else shortened(repr(value))

    def answer(self, source: str) -> dict[str, object]:
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                return {"value": self.execute(source), "error": None}
            finally:
                signal.signal(signal.SIGINT, ignore)
        except BaseException as error:  # noqa: BLE001  SystemExit too must leave the variables.
            return {"value": None, "error": describe(error)}


def ignore(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that the code's threads start."""


def main() -> None:
    signal.signal(signal.SIGINT, ignore)
    # The code gets no input, and may close or redirect its output.
    requests, stdout, stderr = open(os.dup(0), "rb"), open(os.dup(1), "wb"), open(os.dup(2), "wb")  # noqa: SIM115
    empty, other_end = os.pipe()
    os.dup2(empty, 0)
    os.close(empty)
    os.close(other_end)
    pid, dumps, loads = os.getpid(), json.dumps, json.loads
    interpreter = Interpreter()
    for line in requests:
        request = loads(line)
        reply = interpreter.answer(request["code"])
        if os.getpid() != pid:  # The code forked, and its child ran to the end.
            os._exit(0)
        for stream, text in (stderr, ""), (stdout, dumps(reply)):
            stream.write(f"{request['mark']}{text}\n".encode())
            stream.flush()


if __name__ == "__main__":
    main()
