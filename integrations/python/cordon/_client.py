"""Keeps track of a connection's sandboxes, and ends each one that nothing refers to any more."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ._approvals import Approver
from ._connection import PROTOCOL_VERSION, Connection, Request
from ._errors import SandboxEndedError, ServerError
from ._results import Question, Report, build
from ._transport import Message, Transport


class Client:
    def __init__(self, transport: Transport) -> None:
        self._handles: weakref.WeakValueDictionary[int, Handle] = weakref.WeakValueDictionary()
        self._live: set[int] = set()
        self._is_released = False
        self.connection = Connection(transport, self._on_event)
        hello = {"version": PROTOCOL_VERSION, "ends_with_process": True}
        self.hello = Request(self.connection).send("hello", hello)

    async def create(
        self, snapshot: str | None, labels: Mapping[str, str] | None, approver: Approver | None
    ) -> Handle:
        request = Request(self.connection, lambda result: self.adopt(result, approver))
        request.send("create", {"snapshot": snapshot, **creation_fields(labels, approver)})
        await self.hello.reply()
        handle: Handle = await request.reply()
        return handle

    def adopt(self, result: Message, approver: Approver | None) -> Handle:
        self._live.add(result["sandbox"])
        handle = self._handles[result["sandbox"]] = Handle(self, result, approver)
        return handle

    def stop(self, number: int, on_report: Callable[[Message], None] | None = None) -> Request:
        def stopped(report: Message) -> None:
            if on_report:
                on_report(report)
            self._live.discard(number)
            self._hang_up_if_unused()

        request = Request(self.connection, stopped)
        if not self.connection.transport.is_inherited:
            request.send("stop", {"sandbox": number})
        return request

    def release(self) -> None:
        """From now on, the connection ends with its last sandbox."""
        self._is_released = True
        self._hang_up_if_unused()

    async def close(self) -> None:
        try:
            # Stopping them here, and not by hanging up, gets each its report.
            handles = [
                handle for number in list(self._live) if (handle := self._handles.get(number))
            ]
            for handle in handles:
                handle.begin_stop()
            for handle in handles:
                await handle.close()
        finally:
            self.connection.hang_up()
        await self.connection.close()

    def _hang_up_if_unused(self) -> None:
        if self._is_released and not self._live:
            self.connection.hang_up()

    def _on_event(self, message: Message) -> None:
        if handle := self._handles.get(message["sandbox"]):
            handle.on_event(message)


def creation_fields(labels: Mapping[str, str] | None, approver: Approver | None) -> Message:
    return {"labels": dict(labels) if labels else None, "approvals": bool(approver) or None}


class Handle:
    """One sandbox. The public objects that use it share this, which keeps the sandbox alive."""

    def __init__(self, client: Client, result: Message, approver: Approver | None) -> None:
        self.client = client
        self.approver = approver
        self.number: int = result["sandbox"]
        self.describe(result)
        self._lock = threading.Lock()
        self._stopping: Request | None = None
        self._finalizer = weakref.finalize(self, client.stop, self.number)
        self._finalizer.atexit = False  # type: ignore[misc, unused-ignore]

    def describe(self, result: Message) -> None:
        self.run: str = result["run"]
        self.workdir: str = result["workdir"]
        self.host_writes: list[str] = result["host_writes"]
        self.ports = {port["port"]: port["host_port"] for port in result["ports"]}
        self.report: Report | None = None

    @property
    def is_running(self) -> bool:
        return not (self._stopping or self.report) and self.client.connection.is_open

    def request(self, adopt: Callable[[Message], Any] | None = None) -> Request:
        if self._stopping:
            raise SandboxEndedError(f"the sandbox {self.run} is closed")
        return Request(self.client.connection, adopt)

    async def perform(self, op: str, data: bytes = b"", /, **fields: object) -> Any:
        return await self.request().perform(op, {"sandbox": self.number, **fields}, data)

    def begin_stop(self) -> Request:
        with self._lock:
            if not self._stopping:
                self._stopping = self.client.stop(self.number, self._set_report)
                self._finalizer.detach()
            return self._stopping

    async def close(self) -> None:
        connection = self.client.connection
        if connection.transport.is_inherited:
            return
        with suppress(ServerError):  # A sandbox ends with its server.
            await self.begin_stop().reply()
        if not connection.is_open:
            await connection.close()

    def on_event(self, message: Message) -> None:
        if message["event"] == "ended":
            self._set_report(message["report"])
        elif message["event"] == "approval" and self.approver:
            question = build(Question, message["question"], text=message["text"])
            tell, number = self.client.connection.tell, self.number
            self.approver.ask(
                question,
                lambda answer: tell("answer", sandbox=number, question=question.id, answer=answer),
            )

    def _set_report(self, report: Message) -> None:
        self.report = build(Report, report)
