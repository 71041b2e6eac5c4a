"""Cordon as a backend of LangChain's deepagents: `create_deep_agent(backend=CordonSandbox(box))`."""

from __future__ import annotations

import errno

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from . import AsyncSandbox, LimitError, Sandbox
from ._waiting import finish

__all__ = ["CordonSandbox"]

_FILE_ERRORS = {
    errno.ENOENT: "file_not_found",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.EISDIR: "is_directory",
    errno.ENOTDIR: "invalid_path",
    errno.ENAMETOOLONG: "invalid_path",
}


class CordonSandbox(BaseSandbox):
    """Gives an agent a sandbox that the caller has started, and will close.

    `timeout` applies to each command that the agent gives no limit of its own. deepagents reads
    and edits files with `python3`, so the policy must allow that.
    """

    def __init__(
        self, box: Sandbox | AsyncSandbox, *, timeout: int | None = 300, max_output: int = 4 << 20
    ) -> None:
        self._box = box.aio if isinstance(box, Sandbox) else box
        self._timeout = timeout
        self._max_output = max_output

    @property
    def id(self) -> str:
        return self._box.id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return finish(self.aexecute(command, timeout=timeout))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return finish(self.aupload_files(files))

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return finish(self.adownload_files(paths))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        if "\0" in command:
            return ExecuteResponse("cordon: a command cannot contain a NUL character", 126)
        result = await self._box.run(
            command,
            timeout=(self._timeout if timeout is None else timeout) or None,  # 0 means no limit.
            join_output=True,
            max_output=self._max_output,
            keep="start",
        )
        output = result.stdout
        if not result.ok:  # deepagents parses the output of its own commands when they succeed.
            output += result.notes(after=output)
        return ExecuteResponse(output, result.status, truncated=result.stdout_omitted > 0)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        responses = []
        for path, content in files:
            try:
                await self._box.files.write(_checked(path), content)
                responses.append(FileUploadResponse(path))
            except (OSError, LimitError) as error:
                responses.append(FileUploadResponse(path, error=_name(error)))
        return responses

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        responses = []
        for path in paths:
            try:
                content = await self._box.files.read(_checked(path))
                responses.append(FileDownloadResponse(path, content))
            except (OSError, LimitError) as error:
                responses.append(FileDownloadResponse(path, error=_name(error)))
        return responses


def _checked(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise OSError(errno.ENOTDIR, "deepagents takes only absolute paths")
    return path


def _name(error: Exception) -> str:
    return _FILE_ERRORS.get(getattr(error, "errno", 0), str(error))
