"""The TLS server of the gateway's benchmark, on port 443. It reads server.pem in its folder.

/bulk is 1 GiB. The rest is a mirror of 20 wheels and 50 npm packages, which it makes up and keeps in
memory. Each has 20 files and about 100 KiB, and package0 depends on all the others.
"""

import io
import json
import random
import ssl
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ORIGIN = "https://bench.example.com"
PAGES: dict[str, tuple[str, bytes]] = {}


def sources(folder: str, ending: str) -> dict[str, str]:
    return {f"{folder}/m{i}.{ending}": f"x = '{random.randbytes(5000).hex()}'\n" for i in range(20)}


def add_wheel(name: str, needs: list[str]) -> None:
    about = f"{name}-1.dist-info"
    files = sources(name, "py") | {
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
        + "".join(f"Requires-Dist: {other}\n" for other in needs),
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{about}/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    wheel = f"{name}-1-py3-none-any.whl"
    PAGES[f"/simple/{name}/"] = ("text/html", f"<!DOCTYPE html><a href=/{wheel}>w</a>".encode())
    PAGES[f"/{wheel}"] = ("application/zip", packed.getvalue())


def add_npm_package(name: str, needs: list[str]) -> None:
    about = {"name": name, "version": "1.0.0", "dependencies": dict.fromkeys(needs, "1.0.0")}
    files = sources("package", "js") | {"package/package.json": json.dumps(about)}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    versions = {"1.0.0": {**about, "dist": {"tarball": f"{ORIGIN}/{name}.tgz"}}}
    index = json.dumps({"name": name, "versions": versions})
    PAGES[f"/{name}"] = ("application/json", index.encode())
    PAGES[f"/{name}.tgz"] = ("application/gzip", packed.getvalue())


class Mirror(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        bulk = self.path == "/bulk"
        if not bulk and self.path not in PAGES:
            self.send_error(404)
            return
        kind, piece = ("application/octet-stream", bytes(1 << 20)) if bulk else PAGES[self.path]
        times = 1024 if bulk else 1
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(times * len(piece)))
        self.end_headers()
        for _ in range(times):
            self.wfile.write(piece)


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request: object, client_address: object) -> None:
        pass  # Clients close without notice.


def main() -> None:
    for add, count in [(add_wheel, 20), (add_npm_package, 50)]:
        names = [f"package{i}" for i in range(count)]
        for name in names:
            add(name, names[1:] if name == names[0] else [])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    server = Server(("", 443), Mirror)
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    print("ready", flush=True)
    server.serve_forever()


main()
