"""An SSH server on port 22 that runs the commands of whoever holds one key.

    ssh_server.py HOST_KEY AUTHORIZED_KEYS
"""

import asyncio
import sys
from typing import Any

import asyncssh  # type: ignore[import-not-found]


async def serve(session: Any) -> None:
    pipe = asyncio.subprocess.PIPE
    command = await asyncio.create_subprocess_shell(session.command, stdin=pipe, stdout=pipe)
    await session.redirect(stdin=command.stdin, stdout=command.stdout)
    status = await command.wait()
    await session.stdout.drain()
    session.exit(status)


async def main() -> None:
    await asyncssh.listen("", 22, server_host_keys=[sys.argv[1]], encoding=None,
                          authorized_client_keys=sys.argv[2], process_factory=serve)
    print("ready", flush=True)
    await asyncio.Future()


asyncio.run(main())
