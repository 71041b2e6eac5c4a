"""One session of the SDK, in one sandbox."""

from __future__ import annotations

import io
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

from agents.sandbox import ExecResult, ExposedPortEndpoint, Manifest, User, errors
from agents.sandbox.session import BaseSandboxSession, SandboxSessionState, pty_types
from agents.sandbox.session.tar_workspace import workspace_tar_exclude_args
from agents.sandbox.session.workspace_payloads import coerce_write_payload

from .. import AsyncSandbox, CordonError, LimitError, Result
from ._archives import difference
from ._terminals import Terminal

_MAX_BYTES = (
    1 << 30
)  # Of a file, a command's output or the workspace's archive, all held in memory.


class CordonSandboxSessionState(SandboxSessionState):
    type: Literal["cordon"] = "cordon"
    run: str | None = None
    """The id of the session's latest run, for `cordon audit`."""


def _refuse_user(user: str | User | None) -> None:
    if user:
        raise ValueError(f"cannot act as {user!r}: a Cordon sandbox has only one user")


def _refuse_unsupported(manifest: Manifest) -> None:
    if manifest.users or manifest.groups:
        raise ValueError(
            "a manifest cannot add users or groups: a Cordon sandbox has only one user"
        )
    if manifest.mount_targets() or any(grant.host_path for grant in manifest.extra_path_grants):
        raise ValueError("a manifest cannot mount anything in a Cordon sandbox: use the policy")


class CordonSandboxSession(BaseSandboxSession):
    """The policy must make the manifest's root writable. `box` is the sandbox, once started."""

    state: CordonSandboxSessionState

    def __init__(
        self,
        state: CordonSandboxSessionState,
        new_sandbox: Callable[[], AsyncSandbox],
        box: AsyncSandbox | None = None,
    ) -> None:
        _refuse_unsupported(state.manifest)
        self.state = state
        self.box = box
        self._new_sandbox = new_sandbox
        self._terminals: dict[int, Terminal] = {}

    @property
    def _box(self) -> AsyncSandbox:
        if self.box is None:
            raise RuntimeError("the session has not started")
        return self.box

    # Starting and stopping.

    async def running(self) -> bool:
        return self.box is not None and self.box.running and self.state.workspace_root_ready

    async def _ensure_backend_started(self) -> None:
        _refuse_unsupported(self.state.manifest)
        is_same = self.box is not None and self.box.running
        if not is_same:
            self.box = await self._new_sandbox()
        self.state.run = self._box.id
        self.state.exposed_ports = tuple(self._box.ports)
        is_kept = is_same or self._is_workspace_on_host()
        self._set_start_state_preserved(is_kept and self.state.workspace_root_ready)

    async def _prepare_backend_workspace(self) -> None:
        root = self.state.manifest.root
        try:
            await self._box.files.mkdir(root)
        except OSError as error:
            message = f"the policy must make the manifest's root, {root}, writable: {error}"
            raise errors.WorkspaceStartError(path=Path(root), message=message) from error

    async def _after_start_failed(self) -> None:
        await self._shutdown_backend()

    async def _shutdown_backend(self) -> None:
        if self.box:
            await self.box.close()

    # Commands.

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        _refuse_user(user)
        # The SDK's default is a login shell, whose profile could replace the policy's PATH.
        shell = ["sh", "-c"] if shell is True else shell
        return super()._prepare_exec_command(*command, shell=shell, user=None)

    async def _run(
        self, *command: str | Path, timeout: float | None = None, input: bytes | None = None
    ) -> Result:
        try:
            return await self._box.run(
                command,
                input=input,
                cwd=self.state.manifest.root,
                env=await self.state.manifest.environment.resolve(),
                timeout=timeout,
                max_output=_MAX_BYTES,
                on_stdout=lambda _: None,  # Only a streamed call can return that much.
            )
        except CordonError as error:
            raise errors.ExecTransportError(command=command, message=str(error)) from error

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        result = await self._run(*command, timeout=timeout)
        if result.timed_out:
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        if result.stdout_omitted or result.stderr_omitted:
            raise errors.ExecTransportError(command=command, message="the output is over 1 GiB")
        stderr = result.stderr_bytes
        if not result.ok:
            stderr += result.notes(after=result.stderr).encode()
        return ExecResult(stdout=result.stdout_bytes, stderr=stderr, exit_code=result.status)

    def supports_pty(self) -> bool:
        return True

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> pty_types.PtyExecUpdate:
        words = self._prepare_exec_command(*command, shell=shell, user=user)
        try:
            process = await self._box.start(
                words,
                tty=tty,
                cwd=self.state.manifest.root,
                env=await self.state.manifest.environment.resolve(),
                timeout=timeout,
                join_output=not tty,
            )
        except CordonError as error:
            raise errors.ExecTransportError(command=words, message=str(error)) from error
        if len(self._terminals) >= pty_types.PTY_PROCESSES_MAX:
            self._terminals = {n: each for n, each in self._terminals.items() if not each.has_ended}
        number = pty_types.allocate_pty_process_id(set(self._terminals))
        terminal = self._terminals[number] = Terminal(process, has_input=tty)
        if not tty:
            await process.close_input()
        wait_ms = 10_000 if yield_time_s is None else int(yield_time_s * 1000)
        wait_ms = pty_types.clamp_pty_yield_time_ms(wait_ms)
        return await self._poll(number, terminal, wait_ms, max_output_tokens)

    async def pty_write_stdin(
        self,
        *,
        session_id: int,
        chars: str,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> pty_types.PtyExecUpdate:
        terminal = self._resolve_pty_session_entry(
            pty_processes=self._terminals, session_id=session_id
        )
        if chars:
            if not terminal.has_input:
                raise RuntimeError("stdin is not available for this process")  # The SDK matches it.
            with suppress(BrokenPipeError):  # The poll reports that the command has ended.
                await terminal.process.write(chars)
        wait_ms = pty_types.resolve_pty_write_yield_time_ms(
            yield_time_ms=int((yield_time_s or 0) * 1000), input_empty=not chars
        )
        return await self._poll(session_id, terminal, wait_ms, max_output_tokens)

    async def _poll(
        self, number: int, terminal: Terminal, wait_ms: int, max_tokens: int | None
    ) -> pty_types.PtyExecUpdate:
        update = await terminal.poll(number, wait_ms, max_tokens)
        if update.process_id is None:
            self._terminals.pop(number, None)
        return update

    async def pty_terminate_all(self) -> None:
        while self._terminals:
            await self._terminals.popitem()[1].close()

    async def _resolve_exposed_port(self, port: int) -> ExposedPortEndpoint:
        return ExposedPortEndpoint(host="127.0.0.1", port=self._box.ports[port])

    # Files.

    async def _validate_path_access(self, path: Path | str, *, for_write: bool = False) -> Path:
        return await self._validate_remote_path_access(path, for_write=for_write)

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        _refuse_user(user)
        checked = await self._validate_path_access(path)
        try:
            return io.BytesIO(await self._box.files.read(checked, max_bytes=_MAX_BYTES))
        except FileNotFoundError as error:
            raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error
        except (OSError, LimitError) as error:
            raise errors.WorkspaceArchiveReadError(path=path, cause=error) from error

    async def _read_bounded(self, path: Path, *, max_bytes: int) -> bytes:
        checked = await self._validate_path_access(path)
        return await self._box.files.read(checked, length=max_bytes, max_bytes=max_bytes)

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        _refuse_user(user)
        checked = await self._validate_path_access(path, for_write=True)
        content = coerce_write_payload(path=path, data=data).stream.read()
        try:
            await self._box.files.write(checked, content)
        except OSError as error:
            raise errors.WorkspaceArchiveWriteError(path=path, message=str(error)) from error

    # The SDK's snapshots. What lies on the host is the user's own and outlasts the sandbox, so it
    # is neither saved nor restored.

    def _is_workspace_on_host(self) -> bool:
        root = PurePosixPath(self.state.manifest.root)
        return any(root.is_relative_to(path) for path in self._box.host_writes)

    def _mount_relpaths_within_workspace(self) -> set[Path]:
        if self.box is None:
            return set()
        if self._is_workspace_on_host():
            return {Path(".")}
        root, paths = self.state.manifest.root, map(Path, self.box.host_writes)
        return {path.relative_to(root) for path in paths if path.is_relative_to(root)}

    def _should_compute_snapshot_fingerprint_on_persist(self) -> bool:
        return False

    async def _can_reuse_restorable_snapshot_workspace(self) -> bool:
        return self._can_reuse_preserved_workspace_on_resume()

    def _tar_excludes(self) -> list[str]:
        return shlex.split(" ".join(workspace_tar_exclude_args(self)))

    async def persist_workspace(self) -> io.IOBase:
        return io.BytesIO(await self._pack())

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        await self._unpack(self._checked_archive(data))

    async def _restore_snapshot_into_workspace_on_resume(self) -> None:
        # An overlay starts with the host's files, and the policy may protect some of them. So
        # unlike the SDK, this touches only what differs.
        with await self.state.snapshot.restore(dependencies=self.dependencies) as data:
            wanted = self._checked_archive(data)
        surplus, changed = difference(await self._pack(), wanted)
        if surplus:
            names = b"\0".join(map(os.fsencode, surplus))
            await self._change("xargs", "-0", "rm", "-d", "-f", "--", input=names)
        await self._unpack(changed)

    async def _pack(self) -> bytes:
        # The files that the policy hides are listed, but cannot be read.
        flags = ["-c", "--ignore-failed-read", "-f", "-", *self._tar_excludes()]
        result = await self._run("tar", *flags, ".")
        # GNU tar's status 1 only says that a file changed while it was being read.
        if result.status > 1 or result.stdout_omitted:
            cause = "it is over 1 GiB" if result.stdout_omitted else result.stderr
            raise errors.WorkspaceArchiveReadError(
                path=Path(self.state.manifest.root), cause=OSError(f"cannot save it: {cause}")
            )
        return result.stdout_bytes

    def _checked_archive(self, data: io.IOBase) -> bytes:
        root = Path(self.state.manifest.root)
        if self._is_workspace_on_host():
            message = f"will not unpack a snapshot over {root}, which is a folder of the host"
            raise errors.WorkspaceArchiveWriteError(path=root, message=message)
        return bytes(coerce_write_payload(path=root, data=data).stream.read())

    async def _unpack(self, archive: bytes) -> None:
        # The archive needs no vetting, since tar has only the workload's rights.
        flags = ["-x", "--no-same-owner", "-p", "-f", "-", *self._tar_excludes()]
        await self._change("tar", *flags, input=archive)

    async def _change(self, *command: str, input: bytes) -> None:
        result = await self._run(*command, input=input)
        if not result.ok:
            raise errors.WorkspaceArchiveWriteError(
                path=Path(self.state.manifest.root), message=result.stderr + result.notes()
            )
