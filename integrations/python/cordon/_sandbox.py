"""One sandbox: its commands, its interpreter and its snapshots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from signal import SIGTERM
from typing import TYPE_CHECKING

from ._approvals import Approver, OnApproval
from ._client import Client, Handle, creation_fields
from ._connection import to_bytes
from ._files import AsyncFiles, Files
from ._opening import Opened, Opening
from ._options import Command, Options, Path, call_fields, milliseconds, serve_command
from ._output import DEFAULT_MAX_OUTPUT, Keep, OnText, Streams, printed_in
from ._process import AsyncProcess, Process
from ._results import CodeResult, Report, Result, code_result, command_result
from ._transport import Message, Transport
from ._waiting import blocking, blocking_as, finish

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class _Facts:
    """What both forms can tell without asking the server."""

    _opening: Opening[Handle]

    @property
    def _handle(self) -> Handle:
        return self._opening.value

    @property
    def id(self) -> str:
        """The run's id, for `cordon audit`. A roll-back begins a new run."""
        return self._handle.run

    @property
    def workdir(self) -> str:
        return self._handle.workdir

    @property
    def ports(self) -> Mapping[int, int]:
        """For each port that the policy publishes, the port on the host's 127.0.0.1."""
        return self._handle.ports

    @property
    def host_writes(self) -> Sequence[str]:
        """The paths in the sandbox whose changes go to the host, and so are in no snapshot."""
        return self._handle.host_writes

    @property
    def running(self) -> bool:
        return self._handle.is_running

    @property
    def report(self) -> Report | None:
        """The whole run's report, once the sandbox has ended."""
        return self._handle.report


class AsyncSandbox(_Facts, Opened[Handle]):
    """A sandbox with a server of its own. It starts when it is awaited, or in `async with`."""

    def __init__(
        self,
        policy: Path,
        *,
        snapshot: str | None = None,
        on_approval: OnApproval | None = None,
        **options: Unpack[Options],
    ) -> None:
        command = serve_command(policy, 0, options)

        async def create() -> Handle:
            client = Client(Transport.spawn(command))
            try:
                handle = await client.create(snapshot, None, await Approver.of(on_approval))
            except BaseException:
                client.connection.hang_up()
                raise
            client.release()
            return handle

        self._opening = Opening("sandbox", create)

    @classmethod
    def _made_by(cls, opening: Opening[Handle]) -> Self:
        sandbox = cls.__new__(cls)
        sandbox._opening = opening
        return sandbox

    @property
    def files(self) -> AsyncFiles:
        return AsyncFiles(self._handle)

    async def run(
        self,
        command: Command,
        *,
        input: str | bytes | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        labels: Mapping[str, str] | None = None,
        join_output: bool = False,
        background: bool = False,
        max_output: int = DEFAULT_MAX_OUTPUT,
        keep: Keep = "ends",
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
    ) -> Result:
        """Runs a list of arguments, or a string with `sh -c`, and returns how it ended.

        A command that fails or reaches its `timeout`, in seconds, is a result and not an exception.
        Ctrl-C, or the task's cancellation, kills the command.
        """
        fields = call_fields(command, cwd, env, timeout, labels, join_output)
        fields["background"] = background or None
        data = b"" if input is None else to_bytes(input)
        return command_result(
            *await self._with_output("run", fields, data, max_output, keep, on_stdout, on_stderr)
        )

    async def start(
        self,
        command: Command,
        *,
        tty: bool | tuple[int, int] = False,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        labels: Mapping[str, str] | None = None,
        join_output: bool = False,
        max_output: int = DEFAULT_MAX_OUTPUT,
        keep: Keep = "ends",
    ) -> AsyncProcess:
        """Starts a command with its input open. `tty` may give the terminal's rows and columns."""
        fields = call_fields(command, cwd, env, timeout, labels, join_output)
        fields |= {"sandbox": self._handle.number, "stream": True, "more_input": True}
        if tty:
            rows, columns = (24, 80) if isinstance(tty, bool) else tty
            fields["tty"] = {"rows": rows, "columns": columns}
        request, streams = self._handle.request(), Streams(max_output, keep)
        try:
            request.send("run", fields)
            await request.changes.until(lambda: request.call or request.is_done)
            request.value()
            return AsyncProcess(self._handle, request, streams)
        except BaseException as error:
            await request.abandon(error)
            raise

    async def signal(self, call: int, number: int | str = SIGTERM) -> None:
        """Sends a signal to a call, such as one that `run` left in the background."""
        await self._handle.perform("signal", call=call, signal=number)

    async def run_code(
        self,
        code: str,
        *,
        timeout: float | None = None,
        python: str | None = None,
        reset: bool = False,
        max_output: int = DEFAULT_MAX_OUTPUT,
        keep: Keep = "ends",
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
    ) -> CodeResult:
        """Runs Python code in the sandbox's interpreter, which keeps its variables."""
        fields: dict[str, object] = {
            "code": code,
            "timeout_ms": milliseconds(timeout),
            "python": python,
            "reset": reset,
        }
        return code_result(
            *await self._with_output(
                "run_code", fields, b"", max_output, keep, on_stdout, on_stderr
            )
        )

    async def snapshot(self, *, keep: bool = False) -> str:
        """Saves the sandbox's files, and returns the snapshot's id.

        Unless `keep` is true, only this server knows the snapshot, and removes it when it closes.
        """
        return str((await self._handle.perform("snapshot", keep=keep))["snapshot"])

    async def rollback(self, snapshot: str) -> None:
        """Puts the files back as the snapshot has them. Every process ends."""
        handle = self._handle
        fields = {"sandbox": handle.number, "snapshot": snapshot}
        await handle.request(handle.describe).send("rollback", fields).reply()

    async def fork(
        self,
        count: int = 1,
        *,
        snapshot: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> list[AsyncSandbox]:
        """Returns new sandboxes with this one's files, or a snapshot's. Close each of them."""
        client, approver = self._handle.client, self._handle.approver
        fields = creation_fields(labels, approver) | {"count": count}
        fields |= {"sandbox": self._handle.number} if snapshot is None else {"snapshot": snapshot}
        request = self._handle.request(
            lambda result: [client.adopt(each, approver) for each in result["sandboxes"]]
        )
        handles = await request.send("fork", fields).reply()
        return [AsyncSandbox._made_by(Opening.done(handle)) for handle in handles]

    async def remove_snapshot(self, snapshot: str) -> None:
        await self._handle.request().send("remove_snapshot", {"snapshot": snapshot}).reply()

    async def _with_output(
        self,
        op: str,
        fields: dict[str, object],
        data: bytes,
        max_output: int,
        keep: Keep,
        on_stdout: OnText | None,
        on_stderr: OnText | None,
    ) -> tuple[Message, Message]:
        """Returns the reply, and the fields of the result that hold the output."""
        handle = self._handle
        request = handle.request()
        fields["sandbox"] = handle.number
        if on_stdout is None and on_stderr is None:
            reply = await request.perform(
                op, fields | {"max_output": max_output, "keep": keep}, data
            )
            return reply, printed_in(reply, request.payload)
        streams = Streams(max_output, keep, on_stdout, on_stderr)
        reply = await request.perform(op, fields, data, streams.receive)
        await streams.end()
        return reply, streams.printed()


def _wrap_each(forks: list[AsyncSandbox]) -> list[Sandbox]:
    return [Sandbox._wrapping(fork) for fork in forks]


class Sandbox(_Facts):
    """A sandbox with a server of its own, which ends with it and its forks.

    Any number of threads may use it at once. `aio` is the same sandbox in the async form.
    """

    def __init__(
        self,
        policy: Path,
        *,
        snapshot: str | None = None,
        on_approval: OnApproval | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._open(AsyncSandbox(policy, snapshot=snapshot, on_approval=on_approval, **options))

    @classmethod
    def _wrapping(cls, aio: AsyncSandbox) -> Self:
        sandbox = cls.__new__(cls)
        sandbox._open(aio)
        return sandbox

    def _open(self, aio: AsyncSandbox) -> None:
        self.aio = finish(aio.__aenter__())
        self.files = Files(aio.files)
        self._opening = aio._opening

    run = blocking(AsyncSandbox.run)
    start = blocking_as(AsyncSandbox.start, Process)
    signal = blocking(AsyncSandbox.signal)
    run_code = blocking(AsyncSandbox.run_code)
    snapshot = blocking(AsyncSandbox.snapshot)
    rollback = blocking(AsyncSandbox.rollback)
    fork = blocking_as(AsyncSandbox.fork, _wrap_each)
    remove_snapshot = blocking(AsyncSandbox.remove_snapshot)
    close = blocking(AsyncSandbox.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
