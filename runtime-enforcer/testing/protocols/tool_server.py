"""An MCP server that is built with the official SDK.

With no argument it serves on standard input and output. With FOLDER and PORT it serves each HTTP
transport on that port, and appends a line to FOLDER/log for each call and each other request.
"""

import contextlib
import gzip
import os
import sys
from collections.abc import AsyncIterator
from typing import Any

from mcp.server import MCPServer  # type: ignore[import-not-found]


def log(line: str) -> None:
    if len(sys.argv) == 1:
        print(line, file=sys.stderr)
        return
    with open(os.path.join(sys.argv[1], "log"), "a") as file:
        file.write(line + "\n")


def make() -> MCPServer:
    server = MCPServer("tools", log_level="ERROR")

    def add(name: str) -> None:
        def tool(text: str = "") -> str:
            log(f"called {name}")
            return f"{name}:{text}"

        server.tool(name=name)(tool)

    for name in "search", "read_file", "read_secret", "create_issue", "drop_table":
        add(name)
    return server


def serve_http(port: int) -> None:
    import uvicorn  # type: ignore[import-not-found]
    from mcp.server import transport_security

    settings = transport_security.TransportSecuritySettings(enable_dns_rebinding_protection=False)
    anyone = {"transport_security": settings}
    apps = {
        "mcp": make().streamable_http_app(**anyone),
        "json": make().streamable_http_app(
            streamable_http_path="/json", json_response=True, **anyone
        ),
        "gzip": make().streamable_http_app(
            streamable_http_path="/gzip", json_response=True, stateless_http=True, **anyone
        ),
        "sse": make().sse_app(**anyone),
    }

    @contextlib.asynccontextmanager
    async def started() -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            for each in apps.values():
                await stack.enter_async_context(each.router.lifespan_context(each))
            yield

    async def app(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await receive()
            async with started():
                await send({"type": "lifespan.startup.complete"})
                print("ready", flush=True)
                await receive()
            return

        # It compresses whatever the client asks for.
        async def send_compressed(message: Any) -> None:
            if message["type"] == "http.response.start":
                fields = [field for field in message["headers"] if field[0] != b"content-length"]
                message["headers"] = [*fields, (b"content-encoding", b"gzip")]
            else:
                message["body"] = gzip.compress(message.get("body", b""))
            await send(message)

        name = scope["path"].split("/")[1].replace("messages", "sse")
        token = dict(scope["headers"]).get(b"authorization", b"").decode()
        log(f"{scope['method']} {scope['path']} {token}".strip())
        if name in apps:
            await apps[name](scope, receive, send_compressed if name == "gzip" else send)
        else:
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": b"a page\n"})

    config = uvicorn.Config(
        app,
        log_level="error",
        ssl_certfile=os.path.join(sys.argv[1], "server.pem"),
        host="127.0.0.1",
        port=port,
    )
    listener = config.bind_socket()
    listener.listen()
    uvicorn.Server(config).run([listener])


if len(sys.argv) == 1:
    make().run()
else:
    serve_http(int(sys.argv[2]))
