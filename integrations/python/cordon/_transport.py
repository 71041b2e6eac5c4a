"""Carries the messages of `cordon serve` over a Unix socket, with a thread for each direction.

Sending never blocks, and Ctrl-C cannot leave half a message on the wire: a small message is sent in
one atomic write, and any other is left to the writing thread. The server ends its sandboxes when
this socket closes, so no child process may keep a copy of it.
"""

from __future__ import annotations

import atexit
import json
import os
import queue
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ._errors import LimitError, ServerError

Message = dict[str, Any]

_MAX_LINE_BYTES = 8 << 20  # The server closes the connection at a longer one.
_ATOMIC_BYTES = 2048  # Linux queues this much on a Unix socket as one buffer, or not at all.
_EXIT_WAIT_SECONDS = 30

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().decode


def encode(fields: Mapping[str, object], payload: bytes | memoryview = b"") -> bytes:
    """Raises for what the server could not read, since that would end every sandbox."""
    message = {name: value for name, value in fields.items() if value is not None}
    if payload:
        message["bytes"] = len(payload)
    line = _to_json(message).encode()
    if len(line) >= _MAX_LINE_BYTES:
        raise LimitError(f"the request has {len(line)} bytes of text, and the limit is 8 MiB")
    return b"".join((line, b"\n", payload))


class Transport:
    def __init__(self, peer: socket.socket, child: subprocess.Popen[bytes] | None) -> None:
        peer.settimeout(None)
        self.child = child
        self.is_inherited = False
        self._socket = peer
        self._sending = threading.RLock()  # A finalizer may send in the middle of another send.
        self._backlog: deque[bytes] = deque()
        self._has_work: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="cordon-writer", daemon=True)
        self._ended = threading.Event()
        _open.add(self)

    @classmethod
    def spawn(cls, command: Sequence[str]) -> Transport:
        with _no_fork:
            ours, theirs = socket.socketpair()
            with theirs:
                theirs.settimeout(None)
                try:
                    # In a session of its own, Ctrl-C at the terminal does not reach the server.
                    child = subprocess.Popen(
                        command,
                        stdin=theirs.fileno(),
                        stdout=theirs.fileno(),
                        start_new_session=True,
                    )
                except (OSError, ValueError) as error:
                    ours.close()
                    raise ServerError(f"cannot start {command[0]}: {error}") from error
            return cls(ours, child)

    @classmethod
    def connect(cls, path: str) -> Transport:
        with _no_fork:
            peer = socket.socket(socket.AF_UNIX)
            try:
                peer.connect(path)
            except OSError as error:
                peer.close()
                raise ServerError(f"cannot connect to {path}: {error}") from error
            return cls(peer, None)

    def start(
        self, on_message: Callable[[Message, bytes], None], on_end: Callable[[str], None]
    ) -> None:
        """Both functions are called on the reading thread. `on_end` gets the cause."""
        self._writer.start()
        threading.Thread(
            target=self._read, args=(on_message, on_end), name="cordon-reader", daemon=True
        ).start()

    def send(self, message: bytes) -> None:
        """If the server has gone, the message is dropped, and `on_end` tells why."""
        if self.is_inherited:
            return
        with self._sending:
            if not self._backlog and len(message) <= _ATOMIC_BYTES:
                try:
                    self._socket.send(message, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
                    return
                except BlockingIOError:
                    pass
                except OSError:
                    return
            try:
                self._backlog.append(message)
            finally:
                self._has_work.put(True)

    def hang_up(self, how: int = socket.SHUT_WR) -> None:
        if not self.is_inherited:
            with self._sending, suppress(OSError):
                self._socket.shutdown(how)

    def _write(self) -> None:
        while self._has_work.get():
            while self._backlog:
                with suppress(OSError):
                    self._socket.sendall(self._backlog[0], socket.MSG_NOSIGNAL)
                self._backlog.popleft()  # Only now, so that `send` cannot cut in.

    def _read(
        self, on_message: Callable[[Message, bytes], None], on_end: Callable[[str], None]
    ) -> None:
        cause = None
        try:
            self._deliver(on_message)
        except ConnectionError:
            pass
        except Exception as error:  # noqa: BLE001  Whatever it is, no request may wait for ever.
            cause = f"cannot understand the server: {error!r}"
        self.hang_up(socket.SHUT_RDWR)
        self._has_work.put(False)
        self._writer.join()
        with self._sending:
            self._socket.close()
        status = self.child.wait() if self.child else None
        _open.discard(self)
        on_end(cause or _describe_end(status))
        self._ended.set()

    def _deliver(self, on_message: Callable[[Message, bytes], None]) -> None:
        with open(self._socket.fileno(), "rb", buffering=1 << 16, closefd=False) as stream:
            while (line := stream.readline()).endswith(b"\n"):
                message = _from_json(line.decode())
                size = message.get("bytes", 0)
                payload = stream.read(size) if size else b""
                if len(payload) < size:
                    return
                on_message(message, payload)


def _describe_end(status: int | None) -> str:
    if status is None:
        return "the server closed the connection"
    if status < 0:
        return f"the server was killed by signal {-status}"
    return f"the server exited with status {status}; see what it wrote to standard error"


_open: set[Transport] = set()
_no_fork = threading.Lock()  # Held while a socket exists that `_open` does not have yet.


def _disown_in_child() -> None:
    _no_fork.release()
    for transport in _open:
        transport.is_inherited = True
        transport._socket.close()
    _open.clear()


@atexit.register
def _end_at_exit() -> None:
    """The servers would end anyway. The wait is for their records."""
    transports = list(_open)
    for transport in transports:
        transport.hang_up()
    for transport in transports:
        transport._ended.wait(_EXIT_WAIT_SECONDS)


os.register_at_fork(
    before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_disown_in_child
)
