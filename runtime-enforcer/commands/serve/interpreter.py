"""The interpreter behind `run_code`. It runs inside a sandbox, and keeps the code's variables.

The server appends a call of `main`, and sends this file to `python3 -u`. Each request on standard
input is a line with a length, and then that many bytes of code. What the code prints goes to the
two output streams as it is. Among it are this program's frames, which frame_scanner.h describes.
SIGINT interrupts the code, and is ignored between requests.

The code can forge a frame, as it can forge its own output. The sandbox's Python may be as old as
3.8, and has only its standard library.
"""

from __future__ import annotations

import ast
import linecache
import os
import signal
import sys
import traceback
import types

TYPE_CHECKING = False  # Importing `typing` would slow the start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_CHARACTERS = 65536
CO_COROUTINE = 0x80
PIECE_BYTES = 2000  # A frame then fits one write to a pipe, which no other writer can split.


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
        "N": shortened(type(error).__name__),
        "M": shortened(message),
        "T": shortened("".join(traceback.format_exception(type(error), error, frames))),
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

    def answer(self, source: str, begun: Callable[[], None]) -> dict[str, str]:
        """Returns the text for each kind of frame."""
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                begun()
                value = self.execute(source)
                return {} if value is None else {"V": value}
            finally:
                signal.signal(signal.SIGINT, ignore)
        except BaseException as error:  # noqa: BLE001  SystemExit too must leave the variables.
            return describe(error)


def ignore(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that the code's threads start."""


def flush() -> None:
    for name in "stdout", "stderr":
        try:
            getattr(sys, name).flush()
        except Exception:  # noqa: BLE001, S110  The code may have closed or replaced the stream.
            pass


def main(mark: str) -> None:
    signal.signal(signal.SIGINT, ignore)
    # The code gets no input, and may close or redirect its output.
    requests, stdout, stderr = open(os.dup(0), "rb"), os.dup(1), os.dup(2)  # noqa: SIM115
    empty, other_end = os.pipe()
    os.dup2(empty, 0)
    os.close(empty)
    os.close(other_end)
    sys.path.insert(0, "")  # It was left out, so that no file of the user's replaced an import.
    pid, write = os.getpid(), os.write

    def send(stream: int, kind: str, text: str = "") -> None:
        data = text.encode(errors="backslashreplace")
        for start in range(0, len(data) or 1, PIECE_BYTES):
            write(stream, f"\x1e{mark}{kind}{data[start : start + PIECE_BYTES].hex()}\n".encode())

    interpreter = Interpreter()
    send(stdout, "R")
    for length in requests:
        texts = interpreter.answer(requests.read(int(length)).decode(), lambda: send(stdout, "B"))
        flush()
        if os.getpid() != pid:  # The code forked, and its child ran to the end.
            os._exit(0)
        for kind, text in texts.items():
            send(stdout, kind, text)
        send(stdout, "E")
        send(stderr, "E")
