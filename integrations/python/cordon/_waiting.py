"""Lets one coroutine serve both forms of the API.

Each operation is written once, as a coroutine that waits only in `Changes.until`. Under asyncio,
that suspends the task. Under `finish`, it blocks the thread, so the blocking form needs no event
loop and also works on a thread that is running one.
"""

from __future__ import annotations

import functools
import threading
import time
import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Inner = TypeVar("Inner")
Outer = TypeVar("Outer")

_NAP_SECONDS = 0.25


@types.coroutine
def is_blocking() -> Generator[None, bool | None, bool]:
    # asyncio takes a bare yield as `sleep(0)`, and resumes with None. `finish` resumes with True.
    return bool((yield))


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs one of this package's coroutines to its end on this thread."""
    try:
        coroutine.send(None)
        while True:
            coroutine.send(True)
    except StopIteration as stop:
        return cast("T", stop.value)
    finally:
        coroutine.close()  # Ctrl-C between two steps must still run the coroutine's clean-up.


class Wraps(Protocol[T_co]):
    @property
    def aio(self) -> T_co: ...


def blocking(
    method: Callable[Concatenate[Inner, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Wraps[Inner], P], T]:
    """Makes a blocking method from an async one, for a class that has the async object in `aio`."""
    return blocking_as(method, lambda value: value)


def blocking_as(
    method: Callable[Concatenate[Inner, P], Coroutine[Any, Any, T]], convert: Callable[[T], Outer]
) -> Callable[Concatenate[Wraps[Inner], P], Outer]:
    """Like `blocking`, for a method whose value has a blocking form too."""

    @functools.wraps(method)
    def wrapper(self: Wraps[Inner], /, *args: P.args, **kwargs: P.kwargs) -> Outer:
        return convert(finish(method(self.aio, *args, **kwargs)))

    return wrapper


def deadline_after(seconds: float | None) -> float | None:
    return None if seconds is None else time.monotonic() + seconds


class Changes:
    """A condition variable for threads and tasks alike. Change the state first, then notify."""

    def __init__(self) -> None:
        self._wakers: deque[Callable[[], object]] = deque()

    def notify(self) -> None:
        with suppress(IndexError):  # A waiter that gives up removes its own waker.
            while self._wakers:
                self._wakers.popleft()()

    async def until(self, is_ready: Callable[[], object], deadline: float | None = None) -> None:
        """Waits until `is_ready()`. Raises TimeoutError at the deadline."""
        while not is_ready():
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError("the wait timed out")
            sleeper = _Thread() if await is_blocking() else _Task()
            try:
                self._wakers.append(sleeper.wake)
                if not is_ready():
                    await sleeper.sleep(left)
            finally:
                if self._wakers:
                    with suppress(ValueError):
                        self._wakers.remove(sleeper.wake)


class _Thread:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lock.acquire()

    def wake(self) -> None:
        self._lock.release()

    async def sleep(self, seconds: float | None) -> None:
        # CPython does not act on a signal that arrives just before a wait until that wait ends.
        self._lock.acquire(timeout=_NAP_SECONDS if seconds is None else min(seconds, _NAP_SECONDS))


class _Task:
    def __init__(self) -> None:
        import asyncio  # It is slow to import, and the blocking form never needs it.

        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()

    def wake(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._woken.set)

    async def sleep(self, seconds: float | None) -> None:
        timer = None if seconds is None else self._loop.call_later(seconds, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            if timer:
                timer.cancel()
