"""The gRPC server of the network tests: in TLS on port 50051, and in cleartext on port 50052.

Usage: grpc_hosts.py FOLDER, with the folder of hosts.py. Its messages are plain bytes.
"""

import importlib
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

grpc: Any = importlib.import_module("grpc")  # It has no type annotations.
FOLDER = Path(sys.argv[1])


def unary(request: bytes, context: Any) -> bytes:
    authorised = ("authorization", "Bearer made-up-token-0123456789")
    with (FOLDER / "log").open("a") as file:
        print("grpc", request[:20], authorised in context.invocation_metadata(), file=file)
    if request == b"fail":
        context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")
    context.set_trailing_metadata([("size", str(len(request)))])
    return request.upper()


def chat(requests: Iterator[bytes], _context: Any) -> Iterator[bytes]:
    return (request.upper() for request in requests)


def main() -> None:
    methods = {
        "Get": grpc.unary_unary_rpc_method_handler(unary),
        "Delete": grpc.unary_unary_rpc_method_handler(unary),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
    }
    server = grpc.server(
        ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("test.Things", methods)]
    )
    key, begin, certificate = (FOLDER / "server.pem").read_bytes().partition(b"-----BEGIN CERT")
    server.add_secure_port("[::]:50051", grpc.ssl_server_credentials([(key, begin + certificate)]))
    server.add_insecure_port("[::]:50052")
    server.start()
    print("ready", flush=True)
    server.wait_for_termination()


main()
