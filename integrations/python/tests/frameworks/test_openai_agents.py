"""The OpenAI Agents SDK: an agent's whole loop with a scripted model, and its sessions."""

import asyncio
import io
import json
import re
import subprocess
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import pytest
from agents import Model, ModelResponse, RunConfig, Runner, Usage
from agents.sandbox import (
    ExecTimeoutError,
    LocalSnapshotSpec,
    Manifest,
    SandboxAgent,
    SandboxRunConfig,
    User,
    WorkspaceReadNotFoundError,
)
from agents.sandbox.capabilities import Filesystem, Shell
from agents.sandbox.entries import File
from agents.sandbox.errors import InvalidManifestPathError, WorkspaceStartError
from agents.sandbox.manifest import Environment
from agents.sandbox.session import SandboxSession
from helpers import cordon, write_policy
from openai.types import responses

from cordon import AsyncServer, Server
from cordon.openai_agents import CordonSandboxClient

Step = Callable[[str], tuple[str, Any]]  # From the last tool's output to the next call.


class ScriptedModel(Model):
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.seen: list[str] = []

    async def get_response(self, *_: Any, **options: Any) -> ModelResponse:
        self.seen = [str(item["output"]) for item in options["input"] if "output" in item]
        return ModelResponse([self.next_item()], Usage(), None)

    def next_item(self) -> responses.ResponseOutputItem:
        number = len(self.seen)
        if number == len(self.steps):
            text = responses.ResponseOutputText(type="output_text", text="Done.", annotations=[])
            return responses.ResponseOutputMessage(
                id="end", type="message", role="assistant", status="completed", content=[text]
            )
        name, arguments = self.steps[number](self.seen[-1] if self.seen else "")
        if isinstance(arguments, str):
            return responses.ResponseCustomToolCall(
                type="custom_tool_call", call_id=str(number), name=name, input=arguments
            )
        return responses.ResponseFunctionToolCall(
            type="function_call", call_id=str(number), name=name, arguments=json.dumps(arguments)
        )

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise NotImplementedError


def answer_prompt(last: str) -> tuple[str, Any]:
    session = re.search(r"session ID (\d+)", last)
    assert session, last
    return "write_stdin", {"session_id": int(session[1]), "chars": "5\n", "yield_time_ms": 30000}


async def resumed(client: CordonSandboxClient, session: SandboxSession) -> SandboxSession:
    saved = json.loads(json.dumps(client.serialize_session_state(session.state)))
    return await client.resume(client.deserialize_session_state(saved))


async def test_agent_loop(server: Server) -> None:
    patch = (
        "*** Begin Patch\n*** Update File: a.py\n@@\n-print(6 * 9)\n+print(6 * 7)\n*** End Patch"
    )
    prompt = "test -t 0 && read n && echo $((n * FACTOR))"
    model = ScriptedModel(
        [
            lambda _: ("apply_patch", patch),
            lambda _: ("exec_command", {"cmd": "python3 a.py"}),
            lambda _: ("exec_command", {"cmd": "touch /usr/x"}),
            lambda _: ("exec_command", {"cmd": prompt, "tty": True, "yield_time_ms": 250}),
            answer_prompt,
            lambda _: ("exec_command", {"cmd": "sleep 600", "yield_time_ms": 250}),
        ]
    )
    manifest = Manifest(
        entries={"a.py": File(content=b"print(6 * 9)\n")},
        environment=Environment(value={"FACTOR": "111"}),
    )
    agent: SandboxAgent[None] = SandboxAgent(
        name="coder", model=model, default_manifest=manifest, capabilities=[Shell(), Filesystem()]
    )
    client = CordonSandboxClient(server, labels={"agent": "coder"})
    config = RunConfig(sandbox=SandboxRunConfig(client=client), tracing_disabled=True)
    result = await Runner.run(agent, "Multiply.", run_config=config)
    assert result.final_output == "Done."
    assert "\n42\n" in model.seen[1]
    assert "tried to write /usr/x" in model.seen[2]
    assert "555" in model.seen[4]
    run = json.loads(cordon("audit", "runs", "--label", "agent=coder", "--format", "json"))["run"]
    cordon("audit", "verify", run)


async def test_files_and_commands(server: Server) -> None:
    async with await CordonSandboxClient(server).create() as session:
        await session.write(Path("a/b"), io.BytesIO(b"\xff123"))
        assert (await session.read(Path("a/b"))).read() == b"\xff123"
        assert await session.read_bounded(Path("a/b"), max_bytes=2) == b"\xff1"
        assert [entry.path for entry in await session.ls("a")] == ["/workspace/a/b"]
        with pytest.raises(WorkspaceReadNotFoundError):
            await session.read(Path("absent"))
        assert (await session.exec("ln -s /etc/passwd link")).ok()
        with pytest.raises(InvalidManifestPathError):
            await session.read(Path("link"))
        with pytest.raises(ExecTimeoutError):
            await session.exec("sleep 600", timeout=0.1)
        with pytest.raises(ValueError, match="one user"):
            await session.exec("true", user="root")
        assert await session.running()
    assert not await session.running()


async def test_resume_restores_a_private_workspace(server: Server, tmp_path: Path) -> None:
    client = CordonSandboxClient(server)
    manifest = Manifest(entries={"gone": File(content=b"")})
    snapshot = LocalSnapshotSpec(base_path=tmp_path)
    async with await client.create(snapshot=snapshot, manifest=manifest) as first:
        await first.exec("rm gone; echo saved > a; ln -s /usr/bin/cat cat")
    async with await resumed(client, first) as second:
        assert (await second.exec("./cat a; ls")).stdout == b"saved\na\ncat\n"
        await second.exec("echo unsaved > a")
        third = await resumed(client, second)  # Its sandbox still runs.
        await third.start()
        assert (await third.exec("cat a")).stdout == b"unsaved\n"


@pytest.mark.parametrize("target", ["/workspace", "/workspace/project"])
async def test_resume_leaves_the_hosts_files_alone(tmp_path: Path, target: str) -> None:
    project = tmp_path / "project"
    project.mkdir()
    mounts = f'write "{project}" at "{target}"'
    if target != "/workspace":
        mounts = f'tmpfs "/workspace"; {mounts}'
    async with AsyncServer(write_policy(tmp_path, mounts=mounts)) as server:
        client = CordonSandboxClient(server)
        async with await client.create(snapshot=LocalSnapshotSpec(base_path=tmp_path)) as first:
            await first.exec(f"echo agent > {target}/a; echo kept > b")
        (project / "a").write_text("edited meanwhile")
        (project / "new").write_text("added meanwhile")
        async with await resumed(client, first) as second:
            assert (await second.exec("cat b")).stdout == b"kept\n"
    assert (project / "a").read_text() == "edited meanwhile"
    assert (project / "new").read_text() == "added meanwhile"


async def test_resume_restores_an_overlay(tmp_path: Path) -> None:
    project = tmp_path / "project"
    await asyncio.to_thread(subprocess.check_call, ["git", "init", "-q", str(project)])
    (project / ".env").write_text("MADE_UP=secret")
    (project / "a").write_text("host\n")
    (project / "gone/below").mkdir(parents=True)
    policy = write_policy(tmp_path, mounts=f'overlay "{project}" at "/workspace"')
    policy.write_text(policy.read_text().replace("std.python", "std.coding-agent"))
    async with AsyncServer(policy) as server:
        client = CordonSandboxClient(server)
        async with await client.create(snapshot=LocalSnapshotSpec(base_path=tmp_path)) as first:
            await first.exec(f"echo agent >> a; rm -r gone; touch {'n' * 200}; ln a b")
        async with await resumed(client, first) as second:
            listing = (await second.exec("cat b; ls; git rev-parse --git-dir")).stdout.decode()
            assert listing.split() == ["host", "agent", "a", "b", "n" * 200, ".git"]
    assert (project / "a").read_text() == "host\n"


async def test_published_ports_are_exposed(tmp_path: Path) -> None:
    async with (
        AsyncServer(write_policy(tmp_path, "network { publish 3000 }")) as server,
        await CordonSandboxClient(server).create() as session,
    ):
        endpoint = await session.resolve_exposed_port(3000)
        assert endpoint.port == session._inner.box.ports[3000]  # type: ignore[attr-defined]


async def test_manifest_cannot_widen_the_policy(server: Server) -> None:
    client = CordonSandboxClient(server)
    with pytest.raises(ValueError, match="one user"):
        await client.create(manifest=Manifest(users=[User(name="other")]))
    with pytest.raises(WorkspaceStartError, match="/usr/work"):
        await (await client.create(manifest=Manifest(root="/usr/work"))).start()
