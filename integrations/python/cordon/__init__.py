"""Sandboxes for AI agents: a client of `cordon serve`.

with Sandbox("agent.cordon", params={"workspace": "."}) as box:
    result = box.run(["python3", "-c", "print(6 * 7)"], timeout=5)
"""

from ._approvals import Answer
from ._errors import (
    CommandError,
    CordonError,
    LimitError,
    PolicyError,
    SandboxEndedError,
    ServerError,
)
from ._files import AsyncFiles, Files
from ._options import Options
from ._process import AsyncProcess, Process
from ._results import CodeError, CodeResult, Copied, Denial, Entry, Output, Question, Report, Result
from ._sandbox import AsyncSandbox, Sandbox
from ._server import AsyncServer, Server

__all__ = [
    "Answer",
    "AsyncFiles",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncServer",
    "CodeError",
    "CodeResult",
    "CommandError",
    "Copied",
    "CordonError",
    "Denial",
    "Entry",
    "Files",
    "LimitError",
    "Options",
    "Output",
    "PolicyError",
    "Process",
    "Question",
    "Report",
    "Result",
    "Sandbox",
    "SandboxEndedError",
    "Server",
    "ServerError",
]
