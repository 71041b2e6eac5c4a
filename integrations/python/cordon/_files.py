"""A sandbox's files."""

from __future__ import annotations

import builtins
import os

from ._client import Handle
from ._connection import to_bytes
from ._errors import LimitError
from ._options import Path
from ._results import Copied, Entry, Stream, build
from ._waiting import blocking

_MAX_REPLY_BYTES = 64 << 20  # The server sends more only as a stream.


class AsyncFiles:
    """Each operation has the workload's rights, is journalled, and raises OSError if it fails.

    A relative path starts at the policy's working folder.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    async def read(
        self,
        path: Path,
        *,
        offset: int = 0,
        length: int | None = None,
        max_bytes: int = _MAX_REPLY_BYTES,
    ) -> bytes:
        """Returns the file's content. Raises LimitError if that is more than `max_bytes`."""
        request = self._handle.request()
        fields: dict[str, object] = {
            "sandbox": self._handle.number,
            "path": os.fspath(path),
            "offset": offset or None,
            "length": length,
        }
        if max_bytes <= _MAX_REPLY_BYTES:
            await request.perform("read", fields | {"max_bytes": max_bytes})
            return request.payload
        content = bytearray()

        async def gather(_: Stream, data: bytes) -> None:
            content.extend(data)
            if len(content) > max_bytes:
                raise LimitError(f"{os.fspath(path)} has more than {max_bytes} bytes")

        await request.perform("read", fields, on_output=gather)
        return bytes(content)

    async def read_text(self, path: Path, *, max_bytes: int = _MAX_REPLY_BYTES) -> str:
        """Reads a file that must be UTF-8. Line endings stay as they are."""
        return (await self.read(path, max_bytes=max_bytes)).decode()

    async def write(
        self,
        path: Path,
        data: str | bytes,
        *,
        mode: int | None = None,
        append: bool = False,
        parents: bool = True,
    ) -> None:
        """Writes a file, and makes the folders above it unless `parents` is false."""
        await self._handle.perform(
            "write", to_bytes(data), path=os.fspath(path), mode=mode, append=append, parents=parents
        )

    async def edit(self, path: Path, old: str, new: str, *, all: bool = False) -> int:
        """Replaces text that occurs once, or with `all` each occurrence. Returns the count."""
        result = await self._handle.perform(
            "edit", path=os.fspath(path), old_text=old, new_text=new, all=all
        )
        return int(result["matches"])

    async def stat(self, path: Path, *, follow_link: bool = False) -> Entry:
        result = await self._handle.perform("stat", path=os.fspath(path), follow_link=follow_link)
        return build(Entry, result)

    async def list(self, path: Path = ".") -> builtins.list[Entry]:
        """Returns a folder's entries, sorted by name."""
        result = await self._handle.perform("list", path=os.fspath(path))
        return [build(Entry, entry) for entry in result["entries"]]

    async def mkdir(self, path: Path) -> None:
        """Makes a folder and the folders above it, unless they exist."""
        await self._handle.perform("mkdir", path=os.fspath(path))

    async def remove(self, path: Path, *, recursive: bool = False) -> None:
        await self._handle.perform("remove", path=os.fspath(path), recursive=recursive)

    async def rename(self, path: Path, to: Path) -> None:
        await self._handle.perform("rename", path=os.fspath(path), to=os.fspath(to))

    async def upload(self, host_path: Path, path: Path, *, max_bytes: int | None = None) -> Copied:
        """Copies a file or a tree of the host to `path`, which is then the copy itself."""
        return await self._copy("copy_in", host_path, path, max_bytes)

    async def download(
        self, path: Path, host_path: Path, *, max_bytes: int | None = None
    ) -> Copied:
        """Copies a file or a tree of the sandbox to `host_path`, which is then the copy itself."""
        return await self._copy("copy_out", host_path, path, max_bytes)

    async def _copy(self, op: str, host_path: Path, path: Path, max_bytes: int | None) -> Copied:
        result = await self._handle.perform(
            op, host_path=_absolute(host_path), path=os.fspath(path), max_bytes=max_bytes
        )
        return build(Copied, result)


def _absolute(path: Path) -> str:
    if not os.fspath(path):
        raise ValueError("the host's path is empty")
    # abspath would drop a final `/` or `/.`, and resolve `..` without regard to links.
    return os.path.join(os.getcwd(), path)


class Files:
    """The blocking form of `AsyncFiles`."""

    def __init__(self, aio: AsyncFiles) -> None:
        self.aio = aio

    read = blocking(AsyncFiles.read)
    read_text = blocking(AsyncFiles.read_text)
    write = blocking(AsyncFiles.write)
    edit = blocking(AsyncFiles.edit)
    stat = blocking(AsyncFiles.stat)
    list = blocking(AsyncFiles.list)
    mkdir = blocking(AsyncFiles.mkdir)
    remove = blocking(AsyncFiles.remove)
    rename = blocking(AsyncFiles.rename)
    upload = blocking(AsyncFiles.upload)
    download = blocking(AsyncFiles.download)
