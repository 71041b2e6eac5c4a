"""`on_approval`."""

import asyncio
import queue
import threading
from collections.abc import Iterator

import pytest
from helpers import PATIENCE, write_policy

from cordon import Answer, Question, Server


@pytest.fixture(scope="module")
def asking(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Server(write_policy(tmp_path_factory.mktemp("ask"), "syscalls { ask sync }")) as server:
        yield server


def test_answers(asking: Server) -> None:
    answers: list[Answer] = ["no", True, False, "once", "run"]
    questions: list[Question] = []

    def decide(question: Question) -> Answer:
        questions.append(question)
        assert box.run(["true"]).ok  # The callback may use the sandbox.
        return answers.pop(0)

    with asking.sandbox(on_approval=decide) as box:
        denied = [bool(box.run(["sync"]).denials) for _ in range(6)]
    assert denied == [True, False, True, False, False, False]
    assert (questions[0].target, questions[0].run) == ("sync", box.id)
    assert "sync" in questions[0].text


def test_forks_ask_the_same_callback(asking: Server) -> None:
    with asking.sandbox(on_approval=lambda q: q.run == fork.id) as box, box.fork()[0] as fork:
        assert not fork.run(["sync"]).denials
        assert box.run(["sync"]).denials


@pytest.mark.parametrize("callback", [lambda _: 1 / 0, lambda _: "yes", lambda _: None])
def test_broken_callback_denies_and_is_reported(
    asking: Server, callback: object, monkeypatch: pytest.MonkeyPatch
) -> None:
    reported: queue.SimpleQueue[threading.ExceptHookArgs] = queue.SimpleQueue()
    monkeypatch.setattr(threading, "excepthook", reported.put)
    with asking.sandbox(on_approval=callback) as box:  # type: ignore[arg-type]
        assert box.run(["sync"], timeout=PATIENCE).denials
    assert reported.get(timeout=PATIENCE).exc_type in (ZeroDivisionError, ValueError)


def test_async_callback_runs_on_the_callers_loop(asking: Server) -> None:
    async def main() -> None:
        loop = asyncio.get_running_loop()

        async def decide(_: Question) -> Answer:
            await asyncio.sleep(0)
            return asyncio.get_running_loop() is loop

        async with asking.aio.sandbox(on_approval=decide) as box:
            assert not (await box.run(["sync"])).denials

    asyncio.run(main())
