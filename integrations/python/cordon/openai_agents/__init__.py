"""Cordon as a sandbox client of the OpenAI Agents SDK.

client = CordonSandboxClient(AsyncServer("agent.cordon"))
await Runner.run(agent, task, run_config=RunConfig(sandbox=SandboxRunConfig(client=client)))
"""

from ._client import CordonSandboxClient
from ._session import CordonSandboxSession, CordonSandboxSessionState

__all__ = ["CordonSandboxClient", "CordonSandboxSession", "CordonSandboxSessionState"]
