"""Commands that the model starts, and then polls or types into."""

from __future__ import annotations

import asyncio

from agents.sandbox.session.pty_types import PtyExecUpdate, truncate_text_by_tokens

from .. import AsyncProcess, CordonError
from .._output import Excerpt

_MAX_UNREAD_BYTES = 1 << 20


class Terminal:
    """Reads a command's output all the time, so that a server does not stall between two polls."""

    def __init__(self, process: AsyncProcess, *, has_input: bool) -> None:
        self.process = process
        self.has_input = has_input
        self._unread = Excerpt(_MAX_UNREAD_BYTES, "ends")
        self._reader = asyncio.create_task(self._read())

    @property
    def has_ended(self) -> bool:
        return self._reader.done()

    async def poll(self, number: int, wait_ms: int, max_tokens: int | None) -> PtyExecUpdate:
        await asyncio.wait([self._reader], timeout=wait_ms / 1000)
        unread, self._unread = self._unread, Excerpt(_MAX_UNREAD_BYTES, "ends")
        gap = f"\n[{unread.omitted} bytes left out]\n".encode() if unread.omitted else b""
        whole = (unread.start + gap + unread.end).decode(errors="replace")
        text, token_count = truncate_text_by_tokens(whole, max_tokens)
        if not self.has_ended:
            return PtyExecUpdate(number, text.encode(), None, token_count)
        return PtyExecUpdate(None, text.encode(), self._reader.result(), token_count)

    async def close(self) -> None:
        await self.process.close()
        await asyncio.wait([self._reader])

    async def _read(self) -> int:
        last = ""
        try:
            async for output in self.process:
                last = output.text or last
                self._unread.add(output.text.encode())
            result = await self.process.wait()
        except CordonError as error:
            self._unread.add(f"\ncordon: {error}\n".encode())
            return 125  # As `cordon exec` does when Cordon itself fails.
        self._unread.add(result.notes(after=last).encode())
        return result.status
