"""Cordon as a sandbox environment of Inspect: `Task(..., sandbox=("cordon", "agent.cordon"))`.

The samples of a task share one server, and each gets a new sandbox with its own signed record.
"""

from __future__ import annotations

import dataclasses
import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal, overload

from inspect_ai.log import transcript
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel, ConfigDict

from . import AsyncSandbox, AsyncServer, LimitError, SandboxEndedError, ServerError

__all__ = ["CordonConfig", "CordonEnvironment"]

_DEFAULT_POLICY = Path(__file__).with_name("inspect.cordon")


class CordonConfig(BaseModel):
    """For `SandboxEnvironmentSpec("cordon", CordonConfig(...))`. The fields are `Server`'s."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    policy: str | None = None
    name: str | None = None
    params: dict[str, str] = {}
    isolation: Literal["namespace", "gvisor", "microvm"] | None = None
    trust: list[str] = []
    accept_missing: list[str] = []
    config: str | None = None
    pool: int = 0

    def __hash__(self) -> int:  # Inspect keeps configurations in sets.
        return hash(self.policy)


def _parse(config: SandboxEnvironmentConfigType | None) -> CordonConfig:
    if isinstance(config, CordonConfig):
        return config
    if isinstance(config, BaseModel):
        raise TypeError(
            f"cordon takes a policy file or a CordonConfig, not {type(config).__name__}"
        )
    return CordonConfig(policy=config)


@contextmanager
def _as_inspect_errors(*texts: str) -> Iterator[None]:
    if any("\0" in text for text in texts):
        raise ValueError("embedded null byte")  # Inspect passes this one on to the model.
    try:
        yield
    except (SandboxEndedError, ServerError) as error:
        raise SandboxUnavailableError(str(error)) from error
    except OSError as error:
        if error.errno != errno.EROFS:
            raise
        # Inspect shows the model a PermissionError, and ends the sample at a plain OSError.
        raise PermissionError(error.errno, error.strerror) from error


@sandboxenv(name="cordon")
class CordonEnvironment(SandboxEnvironment):
    """`sandbox().as_type(CordonEnvironment).box` is the sample's sandbox, for snapshots and ports."""

    _servers: ClassVar[dict[CordonConfig, AsyncServer]] = {}

    def __init__(self, box: AsyncSandbox) -> None:
        super().__init__()
        self.box = box
        self._own_user: list[str] | None = None

    @classmethod
    def config_files(cls) -> list[str]:
        return ["sandbox.cordon"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return CordonConfig(**config)

    @classmethod
    def _server(cls, config: SandboxEnvironmentConfigType | None) -> AsyncServer:
        parsed = _parse(config)
        if parsed not in cls._servers:
            options = parsed.model_dump(exclude={"policy"})
            cls._servers[parsed] = AsyncServer(parsed.policy or _DEFAULT_POLICY, **options)
        return cls._servers[parsed]

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        await cls._server(config)  # A policy with errors fails the task, and not each sample.

    @classmethod
    async def task_cleanup(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool
    ) -> None:
        # `cleanup` makes no difference, since no sandbox can outlive this process.
        if server := cls._servers.pop(_parse(config), None):
            await server.close()

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        box = await cls._server(config).sandbox(labels={"inspect.task": task_name})
        transcript().info({"run": box.id}, source="cordon")
        return {"default": cls(box)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls).box.close()

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        with _as_inspect_errors(*cmd):
            await self._require_own(user)
            result = await self.box.run(
                cmd,
                input=input,
                cwd=cwd,
                env=env,
                timeout=timeout or None,
                max_output=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
                keep="end",
            )
        if result.denials:
            # The log gets them, and the model does not: its view must not depend on the provider.
            denials: list[Any] = [dataclasses.asdict(denial) for denial in result.denials]
            transcript().info({"call": result.call, "denials": denials}, source="cordon")
        if result.timed_out:
            raise SandboxTimeoutError(
                f"the command timed out after {timeout} seconds"
                if timeout
                else str(result.message),
                truncated_output=result.stdout + result.stderr,
                reason="command",
            )
        stderr = result.stderr
        if result.outcome == "not-started":
            if result.errno in (errno.EACCES, errno.EPERM):
                raise PermissionError(result.errno, result.message)
            stderr += result.message or ""
        return ExecResult(result.ok, result.status, result.stdout, stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        with _as_inspect_errors(file):
            await self._require_own(user)
            await self.box.files.write(file, contents)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        limits = SandboxEnvironmentLimits
        with _as_inspect_errors(file):
            await self._require_own(user)
            try:
                content = await self.box.files.read(file, max_bytes=limits.MAX_READ_FILE_SIZE)
            except LimitError as error:
                raise OutputLimitExceededError(limits.MAX_READ_FILE_SIZE_STR, None) from error
        return content.decode() if text else content

    async def _require_own(self, user: str | None) -> None:
        if user is None:
            return
        if self._own_user is None:
            self._own_user = (await self.box.run("id -un; id -u")).stdout.split()
        if user not in self._own_user:
            raise SandboxUserUnsupportedError(
                f"cannot act as the user {user!r}: a Cordon sandbox has only one user, "
                "whom the policy's `user` rule names"
            )
