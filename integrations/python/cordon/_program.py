"""Finds the `cordon` program."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ._errors import ServerError

_CARRIED = Path(__file__).parent / "_programs" / "bin" / "cordon"


def find_program(chosen: str | os.PathLike[str] | None = None) -> str:
    """Returns the caller's choice, `$CORDON_PROGRAM`, the wheel's own copy, or the one on PATH."""
    if chosen := chosen or os.environ.get("CORDON_PROGRAM"):
        return os.fspath(chosen)
    if _CARRIED.exists():
        return str(_CARRIED)
    if found := shutil.which("cordon"):
        return found
    raise ServerError(
        "cannot find the program `cordon`: this copy of the package does not carry it, "
        "it is not on PATH, and CORDON_PROGRAM is not set"
    )
