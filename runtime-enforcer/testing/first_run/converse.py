"""Runs a command on a terminal, and types an answer when each text has appeared.

    converse.py TEXT ANSWER [TEXT ANSWER]... -- COMMAND...

In an answer, \\n is Enter. A first ^ or v is that arrow key. Cordon's own lines go to standard error.
"""

import os
import pty
import re
import select
import sys

ARROWS = {"^": "\x1b[A", "v": "\x1b[B"}
PATIENCE_SECONDS = 120

split = sys.argv.index("--")
steps, command = sys.argv[1:split], sys.argv[split + 1:]
errors = os.dup(2)
child, terminal = pty.fork()
if child == 0:
    os.dup2(errors, 2)
    os.execv(command[0], command)


def read(seconds: float) -> bytes:
    try:
        return os.read(terminal, 65536) if select.select([terminal], [], [], seconds)[0] else b""
    except OSError:
        return b""


screen = b""
for text, answer in zip(steps[::2], steps[1::2]):
    while text.replace(" ", "").encode() not in re.sub(rb"\x1b\[[0-?]*[ -/]*[@-~]|\s", b"", screen):
        more = read(PATIENCE_SECONDS)
        if not more:
            sys.exit(f"{text!r} did not appear: {screen[-3000:]!r}")
        screen += more
    screen = b""
    for keys in filter(None, re.split(r"(^[v^]|\\n)", answer)):
        # Keys that come while it draws, or together, are lost or taken as pasted text.
        while read(1):
            pass
        os.write(terminal, ARROWS.get(keys, keys).replace("\\n", "\r").encode())
while read(PATIENCE_SECONDS):
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
