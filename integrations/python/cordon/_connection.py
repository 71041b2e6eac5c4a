"""Matches the server's replies and events to the requests that they belong to."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from ._errors import ServerError, exception_for
from ._results import Stream
from ._transport import Message, Transport, encode
from ._waiting import Changes, deadline_after

PROTOCOL_VERSION = 1
PIECE_BYTES = 4 << 20  # How much input goes in one message.
_CANCEL_SECONDS = 3  # The server gives interrupted code 2 seconds.

OnOutput = Callable[[Stream, bytes], Awaitable[None]]


class Connection:
    def __init__(self, transport: Transport, on_sandbox_event: Callable[[Message], None]) -> None:
        self.transport = transport
        self.ids = itertools.count(1)
        self._on_sandbox_event = on_sandbox_event
        self._pending: dict[int, Request] = {}
        self._failure: Message | None = None
        self._has_ended = False
        self._changes = Changes()
        transport.start(self._on_message, self._on_end)

    def submit(self, request: Request, message: bytes) -> None:
        self.refuse_if_inherited()
        self._pending[request.id] = request
        if self._has_ended:  # Checked after the line above, so that `_on_end` cannot miss it.
            self._fail_pending()
        else:
            self.transport.send(message)

    def tell(self, op: str, **fields: object) -> None:
        """Sends a request that gets no reply."""
        self.transport.send(encode({"op": op, **fields}))

    def refuse_if_inherited(self) -> None:
        if self.transport.is_inherited:
            raise ServerError(
                "a server and its sandboxes belong to the process that made them, "
                "and cannot be used after a fork"
            )

    def hang_up(self) -> None:
        self._failure = self._failure or {"code": "protocol", "message": "the server is closed"}
        self.transport.hang_up()

    async def close(self) -> None:
        self.hang_up()
        await self._changes.until(lambda: self._has_ended or self.transport.is_inherited)

    @property
    def is_open(self) -> bool:
        return not (self._failure or self.transport.is_inherited)

    def _on_message(self, message: Message, payload: bytes) -> None:
        if "id" not in message:
            if message.get("event") == "fatal":
                self._failure = message["error"]
            elif "sandbox" in message:
                self._on_sandbox_event(message)
        elif "event" in message:
            self._pending[message["id"]].on_event(message, payload)
        else:
            self._pending[message["id"]].on_reply(message, payload)
            del self._pending[message["id"]]

    def _on_end(self, cause: str) -> None:
        self._failure = self._failure or {"code": "protocol", "message": cause}
        self._has_ended = True
        self._fail_pending()
        self._changes.notify()

    def _fail_pending(self) -> None:
        for number in list(self._pending):
            if request := self._pending.pop(number, None):
                request.on_reply({"error": self._failure}, b"")


class Request:
    """One request, and what the server has sent for it so far.

    `adopt` turns the result into the request's value. It runs on the reading thread, so it runs
    before any later event, and even if the caller has stopped waiting.
    """

    def __init__(
        self,
        connection: Connection,
        adopt: Callable[[Message], Any] | None = None,
        changes: Changes | None = None,
    ) -> None:
        self.connection = connection
        self.id = next(connection.ids)
        self.changes = changes or Changes()
        self.is_done = False
        self.call: int | None = None
        self.outputs: deque[tuple[Stream, bytes]] = deque()
        self.payload = b""
        self._is_sent = False
        self._adopt = adopt
        self._value: Any = None
        self._error: Message | None = None

    def send(
        self, op: str, fields: Mapping[str, object], payload: bytes | memoryview = b""
    ) -> Request:
        self.connection.submit(self, encode({"id": self.id, "op": op, **fields}, payload))
        self._is_sent = True
        return self

    def send_input(self, piece: bytes | memoryview, *, end: bool) -> Request:
        request = Request(self.connection, changes=self.changes)
        return request.send("input", {"request": self.id, "end": end}, piece)

    def cancel(self) -> None:
        if not self.is_done:
            self.connection.tell("cancel", request=self.id)

    def take_output(self) -> tuple[Stream, bytes] | None:
        try:
            stream, data = self.outputs.popleft()
        except IndexError:
            return None
        if not self.is_done:
            self.connection.tell("ack", request=self.id, count=len(data))
        return stream, data

    def value(self) -> Any:
        if self._error:
            raise exception_for(self._error)
        return self._value

    async def reply(self) -> Any:
        await self.changes.until(lambda: self.is_done)
        return self.value()

    async def perform(
        self,
        op: str,
        fields: dict[str, object],
        data: bytes = b"",
        on_output: OnOutput | None = None,
    ) -> Any:
        """Sends the request and its input, passes on its output, and returns its value."""
        try:
            if on_output is None and len(data) <= PIECE_BYTES:
                return await self.send(op, fields, data).reply()
            first, *rest = split(data)
            more = {"more_input": bool(rest) or None, "stream": bool(on_output) or None}
            self.send(op, fields | more, first)
            await self._exchange(deque(rest), on_output)
            return self.value()
        except BaseException as error:
            await self.abandon(error)
            raise

    async def abandon(self, cause: BaseException) -> None:
        """Cancels the request after an exception, such as Ctrl-C, and waits for it to end."""
        self.cancel()
        if self._is_sent and not isinstance(cause, GeneratorExit):
            with suppress(TimeoutError):
                await self.changes.until(lambda: self.is_done, deadline_after(_CANCEL_SECONDS))

    async def _exchange(self, pieces: deque[memoryview], on_output: OnOutput | None) -> None:
        # Input and output take turns, since the command may stop reading until it can write.
        feeding: Request | None = None

        def wants_input() -> bool:
            return bool(pieces) and (feeding is None or feeding.is_done)

        while not self.is_done or self.outputs:
            if wants_input():
                piece = pieces.popleft()
                feeding = self.send_input(piece, end=not pieces)
            if (output := self.take_output()) and on_output:
                await on_output(*output)
            await self.changes.until(lambda: self.is_done or self.outputs or wants_input())

    def on_event(self, message: Message, payload: bytes) -> None:
        if message["event"] == "output":
            self.outputs.append((message["stream"], payload))
        elif message["event"] == "started":
            self.call = message["call"]
        self.changes.notify()

    def on_reply(self, message: Message, payload: bytes) -> None:
        if "error" in message:
            self._error = message["error"]
        else:
            self.payload = payload
            self._value = self._adopt(message["result"]) if self._adopt else message["result"]
        self._adopt = None
        self.is_done = True
        self.changes.notify()


def split(data: bytes) -> list[memoryview]:
    """Returns at least one piece."""
    whole = memoryview(data)
    return [whole[at : at + PIECE_BYTES] for at in range(0, len(data) or 1, PIECE_BYTES)]


def to_bytes(data: str | bytes) -> bytes:
    if isinstance(data, str):
        return data.encode()
    # memoryview refuses a number, of which bytes() would make that many zeros.
    return data if isinstance(data, bytes) else bytes(memoryview(data))
