"""Whole evaluations with a mock model. Inspect finds Cordon by its entry point."""

from pathlib import Path
from typing import Any

import pytest
from helpers import cordon, write_policy
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.event import InfoEvent
from inspect_ai.log import EvalLog, EvalSample, read_eval_log
from inspect_ai.model import ChatMessage, ChatMessageTool, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash, python, text_editor
from inspect_ai.util import SandboxEnvironmentSpec, SandboxEnvironmentType

MODEL = "mockllm/model"
Step = tuple[str, dict[str, Any]]


def evaluate(
    folder: Path, sandbox: SandboxEnvironmentType, samples: list[Sample], steps: list[Step]
) -> EvalLog:
    """The model calls each step's tool, and then answers with the last tool's output."""

    def respond(messages: list[ChatMessage], *_: object) -> ModelOutput:
        done = sum(isinstance(message, ChatMessageTool) for message in messages)
        if done < len(steps):
            output = ModelOutput.for_tool_call(MODEL, *steps[done])
        else:
            output = ModelOutput.from_content(MODEL, messages[-1].text)
        output.usage = ModelUsage()  # Or else Inspect downloads a tokenizer to count.
        return output

    tools = use_tools(bash(timeout=3), python(), text_editor())
    task = Task(dataset=samples, solver=[tools, generate()], scorer=includes(), sandbox=sandbox)
    model = get_model(MODEL, custom_outputs=respond)
    (log,) = eval(task, model=model, log_dir=str(folder / "logs"), display="none")
    assert log.status == "success", log.error
    return read_eval_log(log.location)


def notes(sample: EvalSample) -> list[Any]:
    return [e.data for e in sample.events if isinstance(e, InfoEvent) and e.source == "cordon"]


def tool_messages(sample: EvalSample) -> list[ChatMessageTool]:
    return [message for message in sample.messages if isinstance(message, ChatMessageTool)]


def test_evaluation_under_the_default_policy(tmp_path: Path) -> None:
    samples = [
        Sample("Multiply.", target=str(n * 7), files={"n": str(n)}, setup="echo 7 > factor")
        for n in (6, 60, 600)
    ]
    steps: list[Step] = [
        ("bash", {"command": "touch /usr/x"}),
        ("bash", {"command": "sleep 600"}),
        ("bash", {"command": "echo \0"}),
        ("python", {"code": "print(int(open('n').read()) * int(open('factor').read()))"}),
    ]
    log = evaluate(tmp_path, "cordon", samples, steps)
    assert log.results and log.samples
    assert log.results.scores[0].metrics["accuracy"].value == 1
    runs = set()
    for sample in log.samples:
        started, refused = notes(sample)
        runs.add(started["run"])
        cordon("audit", "verify", started["run"])
        assert refused["denials"][0]["target"] == "/usr/x"
        error = tool_messages(sample)[1].error
        assert error and error.type == "timeout"
    assert len(runs) == 3


def test_tools_that_inspect_installs_in_the_sandbox(tmp_path: Path) -> None:
    steps: list[Step] = [
        ("text_editor", {"command": "create", "path": "/workspace/a", "file_text": "edited"}),
        ("bash", {"command": "cat a"}),
    ]
    log = evaluate(tmp_path, "cordon", [Sample("Edit.", target="edited")], steps)
    assert log.samples
    assert log.samples[0].output.completion == "edited"


def test_policy_with_params(tmp_path: Path) -> None:
    from cordon.inspect_ai import CordonConfig

    policy = write_policy(tmp_path, 'env { set WORD = "${word}" }')
    policy.write_text("param word\n" + policy.read_text())
    config = CordonConfig(policy=str(policy), params={"word": "given"}, pool=1)
    steps: list[Step] = [("bash", {"command": "printf $WORD"})]
    log = evaluate(tmp_path, SandboxEnvironmentSpec("cordon", config), [Sample("Say.")], steps)
    assert log.samples and log.eval.sandbox
    assert log.samples[0].output.completion == "given"
    assert log.eval.sandbox.config == config


def test_policy_beside_the_task(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    write_policy(tmp_path, 'env { set WORD = "found" }').rename(tmp_path / "sandbox.cordon")
    monkeypatch.chdir(tmp_path)
    log = evaluate(tmp_path, "cordon", [Sample("Say.")], [("bash", {"command": "printf $WORD"})])
    assert log.samples
    assert log.samples[0].output.completion == "found"


def test_policy_errors_reach_the_user(tmp_path: Path) -> None:
    policy = write_policy(tmp_path, "syscalls { allow opnat }")
    task = Task(dataset=[Sample("Say.")], sandbox=("cordon", str(policy)))
    (log,) = eval(task, model=MODEL, log_dir=str(tmp_path / "logs"), display="none")
    assert log.error
    assert "unknown syscall" in log.error.message
