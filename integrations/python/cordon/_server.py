"""A server that makes many sandboxes under one policy."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ._approvals import Approver, OnApproval
from ._client import Client, Handle
from ._opening import Opened, Opening
from ._options import Options, Path, serve_command
from ._sandbox import AsyncSandbox, Sandbox
from ._transport import Transport
from ._waiting import blocking, finish

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncServer(Opened[Client]):
    """A `cordon serve` that keeps `pool` unused sandboxes ready.

    It starts when it is awaited, in `async with`, or with its first sandbox.
    """

    def __init__(self, policy: Path, *, pool: int = 0, **options: Unpack[Options]) -> None:
        command = serve_command(policy, pool, options)
        self._prepare(lambda: Transport.spawn(command))

    @classmethod
    def connect(cls, socket: Path) -> Self:
        """Uses a server that was started with `--socket`."""
        server = cls.__new__(cls)
        server._prepare(lambda: Transport.connect(os.fspath(socket)))
        return server

    def _prepare(self, make_transport: Callable[[], Transport]) -> None:
        owner = weakref.ref(self)

        async def greet() -> Client:
            client = Client(make_transport())
            weakref.finalize(owner(), client.release)
            try:
                await client.hello.reply()
            except BaseException:
                client.connection.hang_up()
                raise
            return client

        self._opening = Opening("server", greet)

    def sandbox(
        self,
        *,
        snapshot: str | None = None,
        labels: Mapping[str, str] | None = None,
        on_approval: OnApproval | None = None,
    ) -> AsyncSandbox:
        """Returns a new sandbox, which starts when it is awaited or in `async with`."""

        async def create() -> Handle:
            client = await self._opening.open()
            return await client.create(snapshot, labels, await Approver.of(on_approval))

        return AsyncSandbox._made_by(Opening("sandbox", create))


class Server:
    """A `cordon serve` that keeps `pool` unused sandboxes ready.

    Any number of threads may use it at once. `aio` is the same server in the async form.
    """

    def __init__(self, policy: Path, *, pool: int = 0, **options: Unpack[Options]) -> None:
        self.aio = finish(AsyncServer(policy, pool=pool, **options).__aenter__())

    @classmethod
    def connect(cls, socket: Path) -> Self:
        """Uses a server that was started with `--socket`."""
        server = cls.__new__(cls)
        server.aio = finish(AsyncServer.connect(socket).__aenter__())
        return server

    def sandbox(
        self,
        *,
        snapshot: str | None = None,
        labels: Mapping[str, str] | None = None,
        on_approval: OnApproval | None = None,
    ) -> Sandbox:
        """Returns a new sandbox. `labels` tag its run."""
        return Sandbox._wrapping(
            self.aio.sandbox(snapshot=snapshot, labels=labels, on_approval=on_approval)
        )

    close = blocking(AsyncServer.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
