"""The package's exceptions, and which of them each error of the server becomes."""

from __future__ import annotations

import errno
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._results import Result


class CordonError(Exception):
    """Cordon could not do what was asked. `code` is the protocol's name for the cause."""

    code = "failed"


class PolicyError(CordonError):
    """The policy has errors, or its options were refused. The message has the diagnostics."""


class ServerError(CordonError):
    """The server could not be started or reached, or it has ended."""


class SandboxEndedError(CordonError):
    """The sandbox has ended, and can take no more requests."""

    code = "sandbox_ended"


class LimitError(CordonError):
    """A request, or the file that it reads, is larger than a limit allows."""

    code = "limit"


class CommandError(CordonError):
    """`Result.check` found that the command did not succeed."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)  # Both, so that it can be pickled.
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


_CLASSES: Mapping[str, type[CordonError]] = {
    "policy": PolicyError,
    "version": ServerError,
    "protocol": ServerError,
    "sandbox_ended": SandboxEndedError,
    "limit": LimitError,
}


def errno_number(name: str | None) -> int | None:
    return getattr(errno, name, None) if name else None


def exception_for(error: Mapping[str, Any]) -> Exception:
    if error["code"] == "file":
        denials = (error.get("report") or {}).get("denials", [])
        text = "\n".join([error["message"], *(denial["text"] for denial in denials)])
        # OSError picks its own subclass, such as FileNotFoundError.
        return OSError(errno_number(error.get("errno")) or errno.EIO, text)
    exception = _CLASSES.get(error["code"], CordonError)(error["message"])
    exception.code = error["code"]
    return exception
