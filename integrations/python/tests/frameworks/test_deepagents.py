"""A deep agent's whole loop, with a scripted model."""

import asyncio
from typing import Any

import pytest
from deepagents import create_deep_agent
from helpers import is_running, wait_until
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage

from cordon import Sandbox
from cordon.deepagents import CordonSandbox

STEPS: list[tuple[str, dict[str, Any]]] = [
    ("write_file", {"file_path": "/workspace/a.py", "content": "print(6 * 9)\n"}),
    ("edit_file", {"file_path": "/workspace/a.py", "old_string": "9", "new_string": "7"}),
    ("execute", {"command": "python3 a.py"}),
    ("grep", {"pattern": "print", "path": "/workspace"}),
    ("execute", {"command": "touch /usr/x"}),
    ("execute", {"command": "sleep 600", "timeout": 1}),
]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: object, **__: object) -> "ScriptedModel":
        return self


@pytest.mark.parametrize("is_async", [False, True])
def test_agent_loop(box: Sandbox, is_async: bool) -> None:
    script = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(number)}])
        for number, (name, arguments) in enumerate(STEPS)
    ]
    model = ScriptedModel(messages=iter([*script, AIMessage("Done.")]))
    agent = create_deep_agent(model=model, backend=CordonSandbox(box))
    task: Any = {"messages": [{"role": "user", "content": "Multiply."}]}
    state = asyncio.run(agent.ainvoke(task)) if is_async else agent.invoke(task)
    answers = [message.text for message in state["messages"] if isinstance(message, ToolMessage)]
    assert "42" in answers[2]
    assert "/workspace/a.py" in answers[3]
    assert "tried to write /usr/x" in answers[4]
    assert "time limit" in answers[5]
    assert box.files.read_text("a.py") == "print(6 * 7)\n"


async def test_cancellation_ends_the_command(box: Sandbox) -> None:
    task = asyncio.create_task(CordonSandbox(box).aexecute("sleep 600"))
    await asyncio.to_thread(wait_until, lambda: is_running(box, "sleep"))
    task.cancel()
    await asyncio.wait([task])
    wait_until(lambda: not is_running(box, "sleep"))


def test_limits_and_refusals(box: Sandbox) -> None:
    backend = CordonSandbox(box, max_output=4)
    response = backend.execute("echo abcdefgh")
    assert (response.output, response.truncated) == ("abcd", True)
    uploads = backend.upload_files([("/usr/x", b""), ("/tmp/x", b"")])
    assert [upload.error for upload in uploads] == ["permission_denied", None]
