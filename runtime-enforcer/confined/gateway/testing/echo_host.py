"""A server that sends credentials back in every way it can, and checks AWS signatures.

Usage: echo_host.py FOLDER. It listens on port 8443 with FOLDER/server.pem. The token that it accepts
is in FOLDER/accepted, and it appends each token that it gets to FOLDER/seen.
"""

import base64
import gzip
import hashlib
import hmac
import html
import json
import re
import socket
import ssl
import struct
import subprocess
import sys
import urllib.parse
import zlib
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
AWS_KEYS = {
    "AKIAMADEUPKEY0000001": ("made/up+secret/key/number/one/0123456789", None),
    "ASIAMADEUPKEY0000002": ("made/up+secret/key/number/two/0123456789", "made/up+session=="),
}
STORED = gzip.compress(b"a stored object\n" * 1000, mtime=0)

FORMS: dict[str, Callable[[str], bytes]] = {
    "plain": lambda text: text.encode(),
    "json": lambda text: json.dumps(text).replace("/", "\\/").replace("+", "\\u002B").encode(),
    "percent": lambda text: urllib.parse.quote_plus(text).encode(),
    "html": lambda text: html.escape(text).replace("/", "&#x2F;").encode(),
    "base64": lambda text: base64.encodebytes(b"x" * 40 + text.encode()),
    "hex": lambda text: text.encode().hex(" ").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}
CODINGS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": lambda data: subprocess.check_output(["zstd"], input=data),
    "br": lambda data: data,
}


def frame(first: int, data: bytes) -> bytes:
    return bytes([first, len(data)]) + data


class Host(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    last = ""
    objects: dict[str, bytes] = {}  # noqa: RUF012

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, status: int, body: bytes, fields: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(fields or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def drip(self, body: bytes, fields: dict[str, str], trailer: str = "") -> None:
        self.send_response(200)
        for name, value in {"Transfer-Encoding": "chunked", **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        for at in range(0, len(body), 3):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(body[at : at + 3]), body[at : at + 3]))
        self.wfile.write(f"0\r\n{trailer}\r\n".encode())

    def reply_in_range(self, body: bytes, fields: dict[str, str] | None = None) -> None:
        found = re.fullmatch(r"[a-z]+=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not found:
            return self.reply(200, body, fields)
        first = int(found[1]) if found[1] else max(len(body) - int(found[2]), 0)
        last = min(int(found[2]), len(body) - 1) if found[1] and found[2] else len(body) - 1
        if first > last:
            return self.reply(416, b"")
        where = f"bytes {first}-{last}/{len(body)}"
        return self.reply(206, body[first : last + 1], {"Content-Range": where, **(fields or {})})

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def serve(self) -> None:
        body = self.read_body()
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True))
        authorization = self.headers.get("Authorization", "")
        if authorization.startswith("AWS4") or "X-Amz-Signature" in query:
            return self.aws(url.path, query, body)
        token = query.get("key") or self.headers["X-Api-Key"] or authorization.partition(" ")[2]
        with (FOLDER / "seen").open("a") as seen:
            print(token, file=seen)
        return self.echo(url.path.split("/")[1:], token)

    def echo(self, path: list[str], token: str) -> None:
        text = f"<{token}>".encode()
        match path:
            case ["check"]:
                good = token == (FOLDER / "accepted").read_text()
                self.reply(200 if good else 401, b"yes\n" if good else b"no\n")
            case ["keep"]:
                Host.last = token
                self.reply(200, b"")
            case ["kept"]:
                self.reply_in_range(b"." * 5000 + Host.last.encode() + b"." * 5000)
            case ["form", form]:
                self.drip(FORMS[form](f"<{token}>"), {"X-Seen": token}, f"X-Also: {token}\r\n")
            case ["coded", coding]:
                self.reply(200, CODINGS[coding](text), {"Content-Encoding": coding})
            case ["dripped", coding]:
                self.drip(CODINGS[coding](text), {"Content-Encoding": coding})
            case ["stored"]:
                self.reply_in_range(STORED, {"Content-Encoding": "gzip"})
            case ["bomb"]:
                self.reply(200, gzip.compress(bytes(1 << 20)) * 100, {"Content-Encoding": "gzip"})
            case ["grpc"]:
                packed = gzip.compress(text)
                body = (
                    struct.pack("!BI", 1, len(packed)) + packed + struct.pack("!BI", 0, 2) + b"ok"
                )
                self.drip(body, {"Content-Type": "application/grpc", "Grpc-Encoding": "gzip"})
            case ["moved"]:
                self.reply(302, b"", {"Location": "/check?" + self.path.partition("?")[2]})
            case ["socket", how]:
                self.websocket(text, how == "forced" or "Sec-WebSocket-Extensions" in self.headers)

    def websocket(self, text: bytes, compress: bool) -> None:
        self.wfile.write(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n")
        self.rfile.read(self.rfile.read(2)[1] - 128 + 4)
        if compress:
            self.wfile.write(frame(0xC1, zlib.compress(text, wbits=-15)))
        self.wfile.write(frame(0x81, text) + frame(0x01, text[:9]) + frame(0x89, text))
        self.wfile.write(frame(0x00, text[9:15]) + frame(0x80, text[15:]) + frame(0x88, text))
        self.close_connection = True

    def aws(self, path: str, query: dict[str, str], body: bytes) -> None:
        claim = dict(re.findall(r"(\w+)=([^,]+)", self.headers.get("Authorization", "")))
        claim |= {name.removeprefix("X-Amz-"): value for name, value in query.items()}
        key_id, scope = claim["Credential"].split("/", 1)
        secret, token = AWS_KEYS.get(key_id, ("unknown", None))
        time = claim.get("Date") or self.headers["X-Amz-Date"]
        key = ("AWS4" + secret).encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")

        def digest(data: bytes) -> str:
            return hashlib.sha256(data).hexdigest()

        def sign(kind: str, *lines: str) -> str:
            text = "\n".join(["AWS4-HMAC-SHA256" + kind, time, scope, *lines])
            return hmac.digest(key, text.encode(), "sha256").hex()

        def quote(text: str) -> str:
            return urllib.parse.quote(text, safe="")

        s3 = "/s3/" in scope
        payload = self.headers["X-Amz-Content-Sha256"] or (
            "UNSIGNED-PAYLOAD" if s3 else digest(body)
        )
        names = claim["SignedHeaders"]
        pairs = sorted((quote(k), quote(v)) for k, v in query.items() if k != "X-Amz-Signature")
        canonical = [
            self.command,
            urllib.parse.quote(urllib.parse.unquote(path) if s3 else path),
            "&".join(map("=".join, pairs)),
            *(f"{name}:{' '.join(self.headers[name].split())}" for name in names.split(";")),
            "",
            names,
            payload,
        ]
        signature = sign("", digest("\n".join(canonical).encode()))
        good = signature == claim["Signature"] and (len(payload) != 64 or payload == digest(body))
        good &= token == (claim.get("Security-Token") or self.headers["X-Amz-Security-Token"])
        good &= all(n.lower() in names for n in self.headers if n.lower().startswith("x-amz-"))
        if payload.startswith("STREAMING"):
            rest, body, size = body, b"", -1
            while size:
                line, _, rest = rest.partition(b"\r\n")
                size = int(line.partition(b";")[0], 16)
                data, rest = rest[:size], rest[size + 2 :]
                body += data
                signature = sign("-PAYLOAD", signature, digest(b""), digest(data))
                good &= "UNSIGNED" in payload or line.endswith(signature.encode())
        if not good:
            error = f"<Error><Code>SignatureDoesNotMatch</Code><Message>{key_id}</Message></Error>"
            return self.reply(403, error.encode())
        return self.s3(path, query, body) if s3 else self.reply(200, b"{}")

    def s3(self, path: str, query: dict[str, str], body: bytes) -> None:
        if "uploads" in query:
            return self.reply(200, b"<Result><UploadId>a/b+c</UploadId></Result>")
        if self.command == "POST":
            parts = sorted(name for name in self.objects if name.startswith(path + "#"))
            self.objects[path] = b"".join(self.objects[name] for name in parts)
            return self.reply(200, b"<Result></Result>")
        if self.command == "PUT":
            self.objects[path + ("#" + query["partNumber"] if query else "")] = body
            return self.reply(200, b"", {"ETag": '"1"'})
        return self.reply_in_range(self.objects[path])

    do_GET = do_HEAD = do_POST = do_PUT = serve


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6

    def handle_error(self, request: object, client_address: object) -> None:
        pass  # The gateway resets connections on purpose.


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FOLDER / "server.pem")
    server = Server(("::", 8443), Host)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    print("ready", flush=True)
    server.serve_forever()


main()
