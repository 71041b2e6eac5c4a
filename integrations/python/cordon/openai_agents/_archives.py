"""Compares two tar archives of a workspace. Nothing is unpacked or expanded on the host."""

from __future__ import annotations

import io
import itertools
import tarfile
from pathlib import PurePosixPath
from typing import NamedTuple

_END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


class _Member(NamedTuple):
    info: tarfile.TarInfo
    content: memoryview
    blocks: memoryview  # With its headers.

    def is_same_as(self, other: _Member) -> bool:
        one, two = self.info, other.info
        return (
            not one.islnk()  # A hard link must follow its target, which may be replaced.
            and (one.type, one.mode, one.linkname) == (two.type, two.mode, two.linkname)
            and self.content == other.content
        )


def _members(archive: bytes) -> dict[PurePosixPath, _Member]:
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as tar:
        infos = tar.getmembers()
        borders = [*(info.offset for info in infos), tar.offset]
    whole = memoryview(archive)
    return {
        PurePosixPath(info.name): _Member(info, whole[info.offset_data : end], whole[start:end])
        for info, (start, end) in zip(infos, itertools.pairwise(borders), strict=True)
    }


def difference(present: bytes, wanted: bytes) -> tuple[list[str], bytes]:
    """Returns the paths to remove, each before its folder, and then the archive to unpack."""
    have, want = _members(present), _members(wanted)
    surplus = [
        f"./{path}"
        for path, member in sorted(have.items(), key=lambda item: item[0], reverse=True)
        if path.name and (path not in want or want[path].info.isdir() != member.info.isdir())
    ]
    changed = [
        member.blocks
        for path, member in want.items()
        if path not in have or not member.is_same_as(have[path])
    ]
    return surplus, b"".join([*changed, _END_OF_ARCHIVE])
