"""A scripted model and a package mirror, for the first-run tests.

    server.py FOLDER KEY

It listens on port 443, with FOLDER/server.pem. A GET is answered from FOLDER/mirror. A POST is a
request to a model, in Anthropic's, OpenAI's or Google's form, and needs KEY in that API's header.

The model has no state. Told "Remember WORD", it has the agent write a file, test it and commit it,
one tool call for each turn. Asked "Which word", it can answer only if the agent sent the earlier
conversation again.
"""

import http.server
import json
import re
import ssl
import sys
from typing import Any

FOLDER, KEY = sys.argv[1:]
SOURCE = "def add(a, b):\n    return a + b\n"
COMMANDS = ["python3 test_sums.py", "git add sums.py && git commit -qm 'Add sums'"]
SHELLS = ["Bash", "bash", "run_shell_command", "exec_command"]
WRITERS = ["Write", "write", "write_file"]
PATIENCE_MS = 30000


def arguments(schema: Any, **values: str) -> dict[str, str]:
    """Fills in what the tool's schema requires. Each agent spells the names in its own way."""
    spellings = {"cmd": "command", "file_path": "path", "filePath": "path"}
    names = schema["properties"]
    known = {name: values[spellings.get(name, name)] for name in names
             if spellings.get(name, name) in values}
    return {**{name: "A step of the task" for name in schema.get("required", [])}, **known}


def next_turn(conversation: Any, tools: dict[str, Any], calls: int) -> Any:
    """Returns a text, or a tool's name and arguments. `calls` have been answered so far."""
    text = json.dumps(conversation)
    task = re.search(r"Remember (\w+), and write (/[\w/.-]+\.py)", text)
    if "Which word" in text:
        return "The word is " + (task[1].upper() if task else "forgotten")
    if task and "SEARCH/REPLACE" in text:  # Aider has no tools. It tests and commits by itself.
        return f"sums.py\n```\n<<<<<<< SEARCH\n=======\n{SOURCE}>>>>>>> REPLACE\n```\n"
    shell = next((name for name in SHELLS if name in tools), None)
    if not task or not shell or calls > len(COMMANDS):
        return "Add sums"
    writer = next((name for name in WRITERS if name in tools), None)
    if calls == 0 and writer:
        return writer, arguments(tools[writer], path=task[2], content=SOURCE)
    patch = "*** Add File: sums.py\n" + "".join("+" + line for line in SOURCE.splitlines(True))
    edit = f"apply_patch <<'END'\n*** Begin Patch\n{patch}*** End Patch\nEND"
    return shell, arguments(tools[shell], command=([edit] + COMMANDS)[calls])


def anthropic(request: Any) -> Any:
    tools = {tool["name"]: tool.get("input_schema") for tool in request.get("tools", [])}
    calls = json.dumps(request["messages"]).count('"type": "tool_result"')
    turn = next_turn([request.get("system"), request["messages"]], tools, calls)
    start: dict[str, Any]
    if isinstance(turn, str):
        block, stop = {"type": "text", "text": turn}, "end_turn"
        start, delta = {**block, "text": ""}, {"type": "text_delta", "text": turn}
    else:
        block = {"type": "tool_use", "id": f"toolu_{calls}", "name": turn[0], "input": turn[1]}
        start, stop = {**block, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(turn[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(request['messages'])}", "type": "message", "role": "assistant",
               "model": request["model"], "content": [block], "stop_reason": stop, "usage": usage}
    if not request.get("stream"):
        return message
    return [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"}]


def openai(request: Any) -> Any:
    """Codex has one tool, which takes JavaScript that calls the others."""
    calls = sum(item.get("type") == "custom_tool_call_output" for item in request["input"])
    turn = next_turn(request["input"], {"exec_command": {"properties": ["cmd"]}}, calls)
    if isinstance(turn, str):
        item = {"type": "message", "role": "assistant", "id": "msg_1",
                "content": [{"type": "output_text", "text": turn}]}
    else:
        call = json.dumps({**turn[1], "yield_time_ms": PATIENCE_MS})
        item = {"type": "custom_tool_call", "call_id": f"call_{calls}", "name": "exec",
                "input": f'// @exec: {{"yield_time_ms": {PATIENCE_MS}}}\n'
                         f"text(await tools.exec_command({call}))"}
    return [{"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}}]


def google(request: Any, streams: bool) -> Any:
    tools = {tool["name"]: tool.get("parametersJsonSchema") for group in request.get("tools", [])
             for tool in group.get("functionDeclarations", [])}
    calls = json.dumps(request["contents"]).count('"functionResponse"')
    turn = next_turn(request["contents"], tools, calls)
    part = {"text": turn} if isinstance(turn, str) else {
        "functionCall": {"name": turn[0], "args": turn[1]}}
    content = {"role": "model", "parts": [part]}
    reply = {"candidates": [{"content": content, "finishReason": "STOP"}]}
    return [reply] if streams else reply


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, *connection: Any) -> None:
        super().__init__(*connection, directory=FOLDER + "/mirror")

    def do_GET(self) -> None:
        if self.headers.get("Upgrade"):
            return self.reply(426, {})  # Codex then falls back from a WebSocket.
        return super().do_GET()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.split("?")[0]
        if path.endswith("/messages") and self.headers["x-api-key"] == KEY:
            self.reply(200, anthropic(json.loads(body)))
        elif path.endswith("/responses") and self.headers["Authorization"] == "Bearer " + KEY:
            self.reply(200, openai(json.loads(body)))
        elif path.endswith("enerateContent") and self.headers["x-goog-api-key"] == KEY:
            self.reply(200, google(json.loads(body), ":stream" in path))
        else:
            self.reply(200 if "/-/npm/" in path else 401, {})

    def reply(self, status: int, answer: Any) -> None:
        """A list is sent as a stream of events."""
        kind, text = "application/json", json.dumps(answer)
        if isinstance(answer, list):
            kind = "text/event-stream"
            text = "".join((f"event: {event['type']}\n" if "type" in event else "") +
                           f"data: {json.dumps(event)}\n\n" for event in answer)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


server = http.server.ThreadingHTTPServer(("", 443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(FOLDER + "/server.pem")
server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
print("ready", flush=True)
server.serve_forever()
