"""Puts a sandbox's questions to the user's callback, one at a time and off the reading thread."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal

from ._results import Question
from ._waiting import is_blocking

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Answer = Literal["once", "run", "no"] | bool
OnApproval = Callable[[Question], Answer | Awaitable[Answer]]


class Approver:
    def __init__(self, callback: OnApproval, loop: AbstractEventLoop | None) -> None:
        self._callback = callback
        self._loop = loop
        self._turn = threading.Lock()

    @classmethod
    async def of(cls, callback: OnApproval | None) -> Approver | None:
        if callback is None:
            return None
        if await is_blocking():  # A blocking call stalls its thread's loop, which could not answer.
            return cls(callback, None)
        import asyncio

        return cls(callback, asyncio.get_running_loop())

    def ask(self, question: Question, reply: Callable[[str], None]) -> None:
        threading.Thread(
            target=self._answer, args=(question, reply), name="cordon-approval", daemon=True
        ).start()

    def _answer(self, question: Question, reply: Callable[[str], None]) -> None:
        # An exception denies the action, and then goes to threading.excepthook, which prints it.
        answer = "no"
        try:
            with self._turn:
                answer = self._decide(question)
        finally:
            reply(answer)

    def _decide(self, question: Question) -> str:
        answer = self._callback(question)
        if isinstance(answer, Awaitable):
            answer = self._await(answer)
        if isinstance(answer, bool):
            return "once" if answer else "no"
        if answer not in ("once", "run", "no"):
            raise ValueError(f"on_approval must return once, run, no or a bool, not {answer!r}")
        return answer

    def _await(self, pending: Awaitable[Answer]) -> Answer:
        import asyncio

        async def wait() -> Answer:
            return await pending

        if self._loop is None or self._loop.is_closed():
            return asyncio.run(wait())
        return asyncio.run_coroutine_threadsafe(wait(), self._loop).result()
