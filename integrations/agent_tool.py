#!/usr/bin/env python3
"""A sandboxed tool for any agent framework: `agent_tool.py POLICY COMMAND` tries it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

MAX_OUTPUT_BYTES = 32768


def run_in_sandbox(policy: str, command: str) -> str:
    """Runs a shell command under the policy, and returns what the model should read."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        # The policy's `time` limit bounds the wait.
        with subprocess.Popen(
            ["cordon", "run", "-p", policy, "--report", path, "--", "sh", "-c", "--", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout is not None
            text = process.stdout.read(MAX_OUTPUT_BYTES).decode(errors="replace")
            omitted = 0
            while chunk := process.stdout.read(MAX_OUTPUT_BYTES):
                omitted += len(chunk)
        report = json.loads(path.read_text(encoding="utf-8"))
    if report["outcome"] == "error":  # The operator's to mend, not the model's.
        raise RuntimeError(report["message"])
    lines = [f"Exit status {report['status']} ({report['outcome']}), run {report['run']}."]
    lines += [denial["text"] for denial in report["denials"]]
    if omitted:
        text += f"\n[{omitted} bytes left out]"
    return "\n".join([*lines, "Output:", text])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(run_in_sandbox(sys.argv[1], sys.argv[2]))
