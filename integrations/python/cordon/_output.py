"""Decodes streamed output, and keeps a bounded part of it for the result."""

from __future__ import annotations

import codecs
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal

from ._results import Output, Stream

Keep = Literal["start", "end", "ends"]
OnText = Callable[[str], object]

DEFAULT_MAX_OUTPUT = 16 << 20
_STREAMS: tuple[Stream, ...] = ("stdout", "stderr")


def printed_in(reply: Mapping[str, Any], payload: bytes) -> dict[str, Any]:
    """The output of a request that was not streamed, as fields of its result."""
    border = reply.get("stdout_bytes", 0)
    return {"stdout_bytes": payload[:border], "stderr_bytes": payload[border:]}


class Excerpt:
    """The start and the end of a stream, and how many bytes between them were left out."""

    def __init__(self, limit: int, keep: Keep) -> None:
        self._start_limit = {"start": limit, "end": 0, "ends": limit // 2}[keep]
        self._end_limit = limit - self._start_limit
        self.start, self.end = bytearray(), bytearray()
        self.omitted = 0

    def add(self, data: bytes) -> None:
        room = self._start_limit - len(self.start)
        self.start += data[:room]
        self.end += data[room:]
        extra = max(0, len(self.end) - self._end_limit)
        del self.end[:extra]
        self.omitted += extra


class Streams:
    """The two streams of one request."""

    def __init__(
        self,
        max_output: int = DEFAULT_MAX_OUTPUT,
        keep: Keep = "ends",
        on_stdout: OnText | None = None,
        on_stderr: OnText | None = None,
    ) -> None:
        if max_output < 0 or keep not in ("start", "end", "ends"):
            raise ValueError("max_output cannot be negative, and keep is start, end or ends")
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {stream: decoder("replace") for stream in _STREAMS}
        self._kept = {stream: Excerpt(max_output, keep) for stream in _STREAMS}
        self._callbacks = {"stdout": on_stdout, "stderr": on_stderr}

    def decode(self, stream: Stream, data: bytes) -> Output:
        return Output(stream, data, self._decoders[stream].decode(data))

    def flush(self) -> Output | None:
        """Returns what is left of a stream that ended in the middle of a character."""
        for stream in _STREAMS:
            if text := self._decoders[stream].decode(b"", final=True):
                return Output(stream, b"", text)
        return None

    def keep(self, stream: Stream, data: bytes) -> None:
        self._kept[stream].add(data)

    async def receive(self, stream: Stream, data: bytes) -> None:
        self.keep(stream, data)
        await self._call_back(self.decode(stream, data))

    async def end(self) -> None:
        while output := self.flush():
            await self._call_back(output)

    def printed(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for stream, kept in self._kept.items():
            fields[f"{stream}_bytes"] = bytes(kept.start + kept.end)
            fields[f"{stream}_omitted"] = kept.omitted
        return fields

    async def _call_back(self, output: Output) -> None:
        if output.text and (callback := self._callbacks[output.stream]):
            returned = callback(output.text)
            if isinstance(returned, Awaitable):
                await returned
