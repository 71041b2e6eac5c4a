"""Puts Cordon's programs, and the `cordon` command, into the wheel."""

from __future__ import annotations

import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_MACHINES = {62: "x86_64", 183: "aarch64"}  # By ELF's e_machine.
_PT_INTERP = 3


def _needs_loader(elf: bytes) -> bool:
    (table,) = struct.unpack_from("<Q", elf, 32)
    size, count = struct.unpack_from("<HH", elf, 54)
    return any(
        struct.unpack_from("<I", elf, table + i * size)[0] == _PT_INTERP for i in range(count)
    )


def _platform_tag(prefix: Path) -> str:
    """Static programs suit every distribution. Others suit only the one that built them."""
    program = (prefix / "bin/cordon").read_bytes()
    machine = _MACHINES[struct.unpack_from("<H", program, 18)[0]]
    helpers = (path.read_bytes() for path in (prefix / "libexec/cordon").iterdir())
    if any(each.startswith(b"\x7fELF") and _needs_loader(each) for each in helpers):
        return f"linux_{machine}"
    return f"manylinux2014_{machine}.musllinux_1_1_{machine}"


class ProgramsHook(BuildHookInterface[Any]):
    _stage: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        scripts = Path(self.root).parent.parent / "packaging/sdk"
        if self.target_name != "wheel" or not scripts.is_dir():
            raise RuntimeError("Cordon's package builds only as a wheel, and in a whole checkout")
        if version == "editable":  # It finds its program through CORDON_PROGRAM or PATH.
            return
        self._stage = tempfile.TemporaryDirectory()
        prefix = Path(self._stage.name) / "prefix"
        subprocess.run([scripts / "copy-programs", prefix], check=True)
        build_data["force_include"][str(prefix)] = "cordon/_programs"
        build_data["shared_scripts"][str(scripts / "launcher.sh")] = "cordon"
        build_data["extra_metadata"][str(scripts / "../../LICENSE")] = "LICENSE"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform_tag(prefix)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._stage is not None:
            self._stage.cleanup()
