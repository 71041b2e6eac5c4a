"""Serves the repositories in FOLDER/git with `git http-backend`, and LFS for each of them.

Usage: git_server.py FOLDER PORT. It appends a line to FOLDER/log for each request. A repository
below /private wants the tests' token as its password.
"""

import base64
import json
import os
import socketserver
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

FOLDER = Path(sys.argv[1])
CREDENTIALS = "Basic " + base64.b64encode(b"agent:made-up-token-0123456789").decode()
OBJECTS: dict[str, bytes] = {}
LOCKS: dict[str, dict[str, Any]] = {}


class Git(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, status: int, body: bytes, fields: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def reply_json(self, value: object, status: int = 200) -> None:
        kind = {"Content-Type": "application/vnd.git-lfs+json"}
        self.reply(status, json.dumps(value).encode(), kind)

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def serve(self) -> None:
        notes = [self.headers[name] for name in ("Transfer-Encoding", "Content-Encoding")]
        with (FOLDER / "log").open("a") as file:
            print(self.command, self.path, *filter(None, notes), file=file)
        body = self.read_body()
        path, _, query = self.path.partition("?")
        if path.startswith("/private") and self.headers["Authorization"] != CREDENTIALS:
            self.reply(401, b"who?\n", {"WWW-Authenticate": 'Basic realm="test"'})
        elif "/info/lfs/" in path:
            repository, _, rest = path.partition("/info/lfs/")
            self.lfs(repository, rest, body)
        else:
            self.backend(path, query, body)

    def backend(self, path: str, query: str, body: bytes) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(FOLDER / "git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True, check=False
        )
        head, _, rest = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(int(fields.pop("Status", "200")[:3]), rest, fields)

    def lfs(self, repository: str, rest: str, body: bytes) -> None:
        base = f"https://{self.headers['Host']}{repository}/info/lfs"
        if rest == "objects/batch":
            batch = json.loads(body)
            for each in batch["objects"]:
                each["actions"] = {batch["operation"]: {"href": f"{base}/objects/{each['oid']}"}}
                if batch["operation"] == "upload":
                    each["actions"]["verify"] = {"href": f"{base}/verify"}
            self.reply_json({"objects": batch["objects"]})
        elif self.command == "PUT":
            OBJECTS[rest] = body
            self.reply(200, b"", {})
        elif rest in OBJECTS:
            self.reply(200, OBJECTS[rest], {})
        elif rest == "locks" and self.command == "POST":
            LOCKS["1"] = {"id": "1", "path": json.loads(body)["path"], "owner": {"name": "agent"}}
            self.reply_json({"lock": LOCKS["1"]}, 201)
        elif rest.endswith("/unlock"):
            self.reply_json({"lock": LOCKS.pop("1")})
        else:
            self.reply_json({"locks": list(LOCKS.values()), "ours": [], "theirs": []})

    do_GET = do_POST = do_PUT = serve


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def handle_error(self, request: object, client_address: object) -> None:
        pass  # The gateway drops a connection whose request it has refused.


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FOLDER / "server.pem")
    server = Server(("127.0.0.1", int(sys.argv[2])), Git)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    print("ready", flush=True)
    server.serve_forever()


main()
