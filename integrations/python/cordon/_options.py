"""Turns keyword arguments into the flags of `cordon serve`, and into the fields of a call."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._program import find_program

Path = str | os.PathLike[str]
Command = str | Sequence[Path]


class Options(TypedDict, total=False):
    """Each is the flag of `cordon serve` with the same name, except `params` and `program`."""

    name: str | None
    params: Mapping[str, Path | int] | None
    isolation: Literal["namespace", "gvisor", "microvm"] | None
    labels: Mapping[str, str] | None
    trust: Sequence[Path] | None
    accept_missing: Sequence[str] | None
    config: Path | None
    secrets: Mapping[str, str] | None
    sinks: Mapping[str, str] | None
    approval_timeout: float | None
    max_sandboxes: int | None
    program: Path | None


_SINGLE = {
    "name": "--name",
    "isolation": "--isolation",
    "config": "--config",
    "max_sandboxes": "--max-sandboxes",
}
_LISTS = {"trust": "--trust", "accept_missing": "--accept-missing"}
_PAIRS = {"params": "--set", "labels": "--label", "secrets": "--secret", "sinks": "--sink"}


def serve_command(policy: Path, pool: int, options: Options) -> list[str]:
    command = [find_program(options.get("program")), "serve", "-p", os.fspath(policy)]
    if pool:
        command += ["--pool", str(pool)]
    for option, value in options.items():
        if option not in Options.__annotations__:
            raise TypeError(f"unknown option {option!r}")
        if value is not None and option != "program":
            command += _flags(option, value)
    return command


def _flags(option: str, value: Any) -> list[str]:
    if option == "approval_timeout":
        return [f"--approval-timeout={milliseconds(value)}ms"]
    if option in _SINGLE:
        return [_SINGLE[option], _text(value)]
    if option in _LISTS:
        if isinstance(value, str):
            raise TypeError(f"{option} takes a list, not a string")
        return [f"{_LISTS[option]}={_text(item)}" for item in value]
    if bad := [name for name in value if "=" in name]:
        raise ValueError(f"a name in {option} cannot contain '=': {bad[0]!r}")
    return [f"{_PAIRS[option]}={name}={_text(item)}" for name, item in value.items()]


def _text(value: Path | int) -> str:
    return str(value) if isinstance(value, int) else os.fspath(value)


def milliseconds(seconds: float | None) -> int | None:
    if seconds is None:
        return None
    if not 0 < seconds < math.inf:
        raise ValueError(f"a timeout must be a positive number of seconds, not {seconds}")
    return math.ceil(seconds * 1000)


def call_fields(
    command: Command,
    cwd: Path | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
    labels: Mapping[str, str] | None,
    join_output: bool,
) -> dict[str, object]:
    return {
        "command": command if isinstance(command, str) else [os.fspath(word) for word in command],
        "cwd": None if cwd is None else os.fspath(cwd),
        "env": dict(env) if env else None,
        "labels": dict(labels) if labels else None,
        "timeout_ms": milliseconds(timeout),
        # Whether `server &` outlives its call should not depend on the call having a timeout.
        "keep_processes": True,
        "join_output": join_output or None,
    }
