"""What the server answers, as plain values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ._errors import CommandError, errno_number

Stream = Literal["stdout", "stderr"]
T = TypeVar("T")

_STDERR_IN_ERROR = 2000  # Characters.


def build(cls: type[T], fields: Mapping[str, Any], **extra: Any) -> T:
    """Makes a dataclass from a message, without the fields that a later server has added."""
    known = getattr(cls, "__dataclass_fields__")  # noqa: B009  mypy cannot see it on T.
    values = {name: value for name, value in fields.items() if name in known and value is not None}
    if "denials" in values:
        values["denials"] = [build(Denial, denial) for denial in values["denials"]]
    return cls(**(values | extra))


@dataclass(frozen=True, kw_only=True)
class Denial:
    """Something that the policy refused. `text` is for the model, `fix` for the policy's owner."""

    kind: str
    verdict: str
    target: str = ""
    program: str | None = None
    rule: str | None = None
    count: int = 1
    text: str = ""
    fix: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a command, or a whole sandbox, ended."""

    status: int
    outcome: str
    signal: int | None = None
    message: str | None = None
    run: str | None = None
    observed: list[str] = field(default_factory=list, repr=False)
    accepted_missing: list[str] = field(default_factory=list, repr=False)
    denials: list[Denial] = field(default_factory=list)
    denials_omitted: int = 0


@dataclass(frozen=True, kw_only=True)
class _Printed:
    stdout_bytes: bytes = b""
    stderr_bytes: bytes = b""
    stdout_omitted: int = 0
    stderr_omitted: int = 0

    @property
    def stdout(self) -> str:
        """Bytes that are not UTF-8 become U+FFFD here, and are intact in `stdout_bytes`."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True, kw_only=True)
class Result(_Printed, Report):
    """A command's report and output. `errno` says why a command was `not-started`."""

    call: int | None = None
    errno: int | None = None
    sandbox_ended: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def timed_out(self) -> bool:
        return self.outcome == "time-limit"

    def check(self) -> Result:
        """Returns this result if the command succeeded, and raises CommandError if not."""
        if self.ok:
            return self
        text = f"the command ended with status {self.status} ({self.outcome})\n"
        text += self.stderr[-_STDERR_IN_ERROR:]
        raise CommandError((text + self.notes(after=text)).rstrip(), self)

    def notes(self, after: str = "") -> str:
        """The message and the denials as lines for a model, to be appended to the text `after`."""
        lines = (self.message, *(denial.text for denial in self.denials))
        text = "".join(f"cordon: {line}\n" for line in lines if line)
        return "\n" + text if text and after and not after.endswith("\n") else text


@dataclass(frozen=True, kw_only=True)
class CodeError:
    """An exception that the code raised. `name` is `InterpreterExit` if the interpreter ended."""

    name: str
    message: str = ""
    traceback: str = ""


@dataclass(frozen=True, kw_only=True)
class CodeResult(_Printed):
    """`value` is the repr of the last statement, if that is an expression and is not None."""

    value: str | None = None
    error: CodeError | None = None
    timed_out: bool = False
    state_lost: bool = False
    call: int | None = None
    denials: list[Denial] = field(default_factory=list)
    denials_omitted: int = 0

    @property
    def ok(self) -> bool:
        return self.error is None and not self.timed_out


@dataclass(frozen=True)
class Output:
    """A piece of a command's output. A character that is split goes in the later piece's `text`."""

    stream: Stream
    data: bytes
    text: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A file in the sandbox."""

    name: str
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    mode: int
    modified_ms: int
    link: str | None = None


@dataclass(frozen=True, kw_only=True)
class Copied:
    """What an upload or a download copied. `notes` says what it left out."""

    files: int
    size: int
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Question:
    """An action that an `ask` rule holds. `text` is one line that is safe to print."""

    id: str
    text: str
    subject: str
    target: str
    run: str | None = None
    rule: str | None = None
    method: str | None = None
    path: str | None = None
    arguments: Any = None
    program: str | None = None
    pid: int | None = None
    seconds_left: int | None = None


def command_result(reply: Mapping[str, Any], printed: Mapping[str, Any]) -> Result:
    return build(Result, reply, errno=errno_number(reply.get("errno")), **printed)


def code_result(reply: Mapping[str, Any], printed: Mapping[str, Any]) -> CodeResult:
    error = build(CodeError, reply["error"]) if reply.get("error") else None
    return build(CodeResult, reply, error=error, **printed)
