"""A command that is still running, with its input, output and terminal."""

from __future__ import annotations

import errno
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from signal import SIGKILL, SIGTERM
from typing import TYPE_CHECKING

from ._client import Handle
from ._connection import Request, split, to_bytes
from ._errors import CordonError
from ._output import Streams
from ._results import Output, Result, Stream, command_result
from ._waiting import blocking, deadline_after

if TYPE_CHECKING:
    from typing_extensions import Self


class AsyncProcess:
    """As with a pipe, the command waits once about 1 MiB of its output is unread.

    Leaving a `with` block ends the command. An interrupted `read` or `wait` does not.
    """

    def __init__(self, handle: Handle, request: Request, streams: Streams) -> None:
        self._handle = handle  # The sandbox lasts as long as this object does.
        self._request = request
        self._streams = streams

    @property
    def call(self) -> int | None:
        """The call's number in the journal. It may be None if the command could not start."""
        return self._request.call

    @property
    def running(self) -> bool:
        return not self._request.is_done

    async def read(self, timeout: float | None = None) -> Output | None:
        """Returns the next output, or None at the end. Raises TimeoutError if neither comes."""
        if output := await self._next(deadline_after(timeout)):
            return self._streams.decode(*output)
        return self._streams.flush()

    async def wait(self, timeout: float | None = None) -> Result:
        """Returns the result, with the output that `read` has not taken.

        After `timeout` seconds it raises TimeoutError, and leaves the command running.
        """
        deadline = deadline_after(timeout)
        while output := await self._next(deadline):
            self._streams.keep(*output)
            if self.running and deadline is not None and time.monotonic() >= deadline:
                raise TimeoutError("the wait timed out")
        return command_result(self._request.value(), self._streams.printed())

    async def write(self, data: str | bytes) -> None:
        """Sends input. Raises BrokenPipeError if the command has ended."""
        for piece in split(to_bytes(data)):
            if not await self._accepted(self._request.send_input(piece, end=False)):
                raise BrokenPipeError(errno.EPIPE, "the command has ended")

    async def close_input(self) -> None:
        await self._accepted(self._request.send_input(b"", end=True))

    async def resize(self, rows: int, columns: int) -> None:
        await self._control("resize", rows=rows, columns=columns)

    async def signal(self, number: int | str = SIGTERM) -> None:
        """Sends a signal, by number or by a name such as "SIGINT", unless the command has ended."""
        await self._control("signal", signal=number)

    async def kill(self) -> None:
        """Sends SIGKILL. `wait` then has the result."""
        await self.signal(SIGKILL)

    async def close(self) -> None:
        """If the command is running, kills every process that it started, and drops its result."""
        self._request.cancel()
        with suppress(CordonError):
            while self.running and await self._next(None):
                pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[Output]:
        while output := await self.read():
            yield output

    async def _next(self, deadline: float | None) -> tuple[Stream, bytes] | None:
        request = self._request
        request.connection.refuse_if_inherited()
        while not request.is_done or request.outputs:
            if output := request.take_output():
                return output
            await request.changes.until(lambda: request.is_done or request.outputs, deadline)
        request.value()  # Output that an error cut short must not look complete.
        return None

    async def _control(self, op: str, **fields: object) -> None:
        if self.running:
            request = Request(self._request.connection)
            await self._accepted(request.send(op, {"request": self._request.id, **fields}))

    @staticmethod
    async def _accepted(request: Request) -> bool:
        """Returns false if the command had ended before the request arrived."""
        try:
            await request.reply()
        except CordonError as error:
            if error.code != "not_found":
                raise
            return False
        return True


class Process:
    """The blocking form of `AsyncProcess`."""

    def __init__(self, aio: AsyncProcess) -> None:
        self.aio = aio

    @property
    def call(self) -> int | None:
        return self.aio.call

    @property
    def running(self) -> bool:
        return self.aio.running

    read = blocking(AsyncProcess.read)
    wait = blocking(AsyncProcess.wait)
    write = blocking(AsyncProcess.write)
    close_input = blocking(AsyncProcess.close_input)
    resize = blocking(AsyncProcess.resize)
    signal = blocking(AsyncProcess.signal)
    kill = blocking(AsyncProcess.kill)
    close = blocking(AsyncProcess.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Output]:
        return iter(self.read, None)
