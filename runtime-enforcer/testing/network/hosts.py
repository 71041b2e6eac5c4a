"""The servers of the network tests. They run in the tests' own network namespace.

Usage: hosts.py FOLDER. It reads server.pem there, serves FOLDER/files and the repositories in
FOLDER/git, and appends a line to FOLDER/log for each thing that reaches it.
"""

import base64
import gzip
import hashlib
import os
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

FOLDER = Path(sys.argv[1])
TOKEN = "made-up-token-0123456789"


def log(line: str) -> None:
    with (FOLDER / "log").open("a") as file:
        file.write(line + "\n")


def wait_for(name: str) -> None:
    while not (FOLDER / name).exists():
        time.sleep(0.01)


def pump(one: socket.socket, other: socket.socket) -> None:
    peers = {one: other, other: one}
    while peers:
        for source in select.select(list(peers), [], [])[0]:
            if data := source.recv(65536):
                peers[source].sendall(data)
            else:
                peers.pop(source).shutdown(socket.SHUT_WR)


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, status: int, body: bytes, fields: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(fields or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def authorised(self) -> bool:
        basic = base64.b64encode(f"agent:{TOKEN}".encode()).decode()
        return self.headers["Authorization"] in (f"Bearer {TOKEN}", f"Basic {basic}")

    def serve(self) -> None:
        body = self.read_body()
        line = f"{self.command} {self.headers['Host']} {self.path}"
        leaked = TOKEN in f"{self.path} {body!r} {self.headers['X-Other']}"
        log(line + (" authorised" if self.authorised() else "") + (" LEAK" if leaked else ""))
        path = self.path.partition("?")[0]
        file = FOLDER / "files" / (path[1:] + ("index.html" if path.endswith("/") else ""))
        if path.startswith(("/private", "/@")) and not self.authorised():
            self.reply(401, b"who?\n", {"WWW-Authenticate": 'Basic realm="test"'})
        elif ".git/" in path:
            self.git(body)
        elif file.is_file():
            kind = "text/html" if path.endswith("/") else "application/octet-stream"
            self.reply(200, file.read_bytes(), {"Content-Type": kind})
        elif path == "/digest":
            self.reply(200, hashlib.sha256(body).hexdigest().encode() + b"\n")
        elif path == "/mirror":
            seen = self.headers["Authorization"]
            text, fields = f"{seen}\n".encode(), {"X-Seen": seen}
            if "gzip" in self.headers.get("Accept-Encoding", ""):
                text, fields = gzip.compress(text), {**fields, "Content-Encoding": "gzip"}
            self.reply(200, text, fields)
        elif path == "/redirect":
            self.reply(302, b"", {"Location": "https://other.example.com/landed"})
        else:
            self.stream(path, line)

    def stream(self, path: str, line: str) -> None:
        if path == "/events":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            self.wfile.write(b"9\r\ndata: 1\n\n\r\n")
            wait_for("go")
            self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")
        elif path == "/until-close":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nto the end\n")
            self.close_connection = True
        elif path == "/cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart")
            self.close_connection = True
        elif upgrade := self.headers["Upgrade"]:
            self.wfile.write(f"HTTP/1.1 101 Switching\r\nUpgrade: {upgrade}\r\n\r\n".encode())
            while data := self.connection.recv(65536):
                self.wfile.write(data.upper())
            self.close_connection = True
        else:
            self.reply(200, f"{line}\n".encode())

    def git(self, body: bytes) -> None:
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(FOLDER / "git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True, check=True
        )
        head, _, rest = done.stdout.partition(b"\r\n\r\n")
        self.reply(200, rest, dict(line.split(": ", 1) for line in head.decode().split("\r\n")))

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


class SecureWeb(Web):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FOLDER / "server.pem")

    def setup(self) -> None:
        self.request = self.context.wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self) -> None:
        super().finish()
        self.request.close()


class Proxy(Web):
    """Wants a password, and takes every name for this host."""

    def serve_proxy(self) -> None:
        password = "Basic " + base64.b64encode(b"user:p@ss").decode()
        if self.headers["Proxy-Authorization"] != password:
            self.reply(407, b"")
            return
        log(f"proxy {self.command} {self.path}")
        if self.command != "CONNECT":
            quoted = password if self.path.endswith("/quote") else "from the proxy"
            self.reply(200, f"{quoted}\n".encode())
            return
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            pump(self.connection, far)

    do_GET = do_CONNECT = serve_proxy


class Echo(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        log("echo")
        while data := self.request.recv(65536):
            self.request.sendall(data)


class Counter(socketserver.BaseRequestHandler):
    """Speaks first, and answers only after the client has ended its half."""

    def handle(self) -> None:
        self.request.sendall(b"hello\n")
        total = sum(map(len, iter(lambda: self.request.recv(65536), b"")))
        log(f"counted {total}")
        self.request.sendall(f"{total}\n".encode())


class Sink(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        log(f"sunk {sum(map(len, iter(lambda: self.request.recv(65536), b'')))}")


class Names(socketserver.BaseRequestHandler):
    """Knows the names that start with "dns"."""

    def handle(self) -> None:
        query, channel = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name = ".".join(labels)
        # A new curl asks for the IPv6 address of a name that /etc/hosts has only an IPv4 one for.
        with open("/etc/hosts") as hosts:
            if query[at + 2] != 28 or name not in hosts.read().split():
                log("lookup " + name)
        known = labels[0].startswith("dns")
        found = known and query[at + 2] == 1
        reply = query[:2] + struct.pack("!5H", 0x8180 if known else 0x8183, 1, found, 0, 0)
        answer = struct.pack("!3HIH4B", 0xC00C, 1, 1, 60, 4, 11, 0, 0, 9) if found else b""
        channel.sendto(reply + query[12 : at + 5] + answer, self.client_address)


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4096

    def handle_error(self, request: object, client_address: object) -> None:
        pass  # Tests reset connections on purpose.


def main() -> None:
    handlers: dict[int, type[socketserver.BaseRequestHandler]] = {
        80: Web,
        443: SecureWeb,
        3128: Proxy,
        7000: Echo,
        7001: Counter,
        7002: Sink,
    }
    servers: list[socketserver.BaseServer] = [
        Server(("::", port), handler) for port, handler in handlers.items()
    ]
    servers.append(socketserver.UDPServer(("127.0.0.1", 53), Names))
    for server in servers:
        threading.Thread(target=server.serve_forever).start()
    print("ready", flush=True)


main()
