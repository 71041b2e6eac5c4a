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
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        path = Path(folder, "report.json")
        # The policy's `time` and `output` limits bound the wait and this file.
        subprocess.run(
            ["cordon", "run", "-p", policy, "--report", path, "--", "sh", "-c", "--", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
        report = json.loads(path.read_text(encoding="utf-8"))
        output.seek(0)
        text = output.read(MAX_OUTPUT_BYTES).decode(errors="replace")
    if report["outcome"] == "error":  # The operator's to mend, not the model's.
        raise RuntimeError(report["message"])
    lines = [f"Exit status {report['status']} ({report['outcome']}), run {report['run']}."]
    lines += [denial["text"] for denial in report["denials"]]
    return "\n".join([*lines, "Output:", text])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(run_in_sandbox(sys.argv[1], sys.argv[2]))
