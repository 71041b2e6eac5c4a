"""What several files of tests need."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cordon import Process, Sandbox

PATIENCE = 60  # Seconds. Only a test that is failing waits this long.


def write_policy(folder: Path, rules: str = "", mounts: str = 'tmpfs "/workspace"') -> Path:
    path = folder / "agent.cordon"
    path.write_text(f"""
        policy agent extends std.python {{
          isolation namespace
          workdir "/workspace"
          mounts {{ {mounts} }}
          {rules}
        }}""")
    return path


def cordon(*words: str) -> str:
    command = [os.environ["CORDON_PROGRAM"], *words]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def events(run: str, *filters: str) -> list[dict[str, Any]]:
    lines = cordon("audit", "query", "--run", run, "--format", "json", *filters).splitlines()
    return [json.loads(line) for line in lines]


def record_path(run: str) -> Path | None:
    return next(Path(os.environ["CORDON_HOME"]).glob(f"runs/**/*{run}*/record.json"), None)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def is_running(box: Sandbox, name: str) -> bool:
    return name in box.run("cat /proc/[0-9]*/comm").stdout.split()


def read_until(process: Process, wanted: str) -> str:
    text = ""
    while wanted not in text:
        output = process.read(PATIENCE)
        assert output, f"the command ended after printing {text!r}"
        text += output.text
    return text
