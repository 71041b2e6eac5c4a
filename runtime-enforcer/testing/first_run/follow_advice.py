"""Checks on a real workload that each suggested line makes its attempt work, and breaks nothing.

    follow_advice.py FLAG... -- COMMAND...

It runs the command under a copy of agent.cordon and the library that lacks most of their grants,
applies all that `cordon fix` offers, and repeats. No attempt may be refused once its line is in,
and a command that worked must go on working. At the end it adds the same lines to agent.cordon,
under which the whole task must then pass.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

MAX_ROUNDS = 6
LIBRARY = Path(__file__).resolve().parents[3] / "policies/std"
POLICY, WEAK, SNAPSHOT = Path("agent.cordon"), Path("../weak.cordon"), Path("../snapshot")
# What stays is enough to start a program. The `protect` rules rely on being the library's.
REMOVED = re.compile(r'^ *(protect |read "/(etc|sys)|allow (?!@|clone |socketpair|socket if domain in)).*\n',
                     re.MULTILINE)
NO_RETRIES = 'env { set NPM_CONFIG_FETCH_RETRIES = "0"; set PIP_RETRIES = "0" }'
FIRST_TIME, LATER_TIME = "time 45s", "time 5m"  # An agent that cannot connect tries for ever.

Event = dict[str, Any]


def weak_policy() -> str:
    own = POLICY.read_text().split("\ntest ")[0].replace("\npolicy ", "\nmain policy ")
    # The registries go, and the gateway stays.
    own = re.sub(r'allow "\S+"( private)? \{ GET.*', 'allow "unused.example.com:443"', own)
    own = own.replace("time 8h", FIRST_TIME).replace('workdir "."', 'workdir "."\n' + NO_RETRIES)
    parts = [REMOVED.sub("", path.read_text()) for path in sorted(LIBRARY.glob("*.cordon"))
             if path.stem != "secrets"]
    text = "".join([*parts, own]).replace("cordon 1\n", "")
    return re.sub(r"std\.(?!secrets)", "weak-", text)


def cordon(store: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["CORDON"], *arguments], capture_output=True, text=True,
                          errors="replace", check=False, env={**os.environ, "CORDON_HOME": store})


def attempt(event: Event) -> tuple[Any, ...]:
    """Two uses of one system call differ only in the line that would allow them."""
    names = ["fix"] if event["kind"] == "syscall" else ["access", "method", "path"]
    return tuple(event.get(name) for name in ["kind", "target", *names])


def refusals(store: str) -> list[Event]:
    lines = cordon(store, "audit", "query", "--format", "json").stdout.splitlines()
    return [event for event in map(json.loads, lines)
            if event.get("verdict") in ("deny", "kill") or event.get("routine")]


def follow() -> list[tuple[str, str]]:
    lines: list[tuple[str, str]] = []
    granted: dict[tuple[Any, ...], str] = {}
    worked = False
    for number in range(MAX_ROUNDS):
        store = os.path.abspath(f"../store-{number}")  # So nothing is kept from the last round.
        run = cordon(store, "run", "-p", str(WEAK), *sys.argv[1:])
        WEAK.write_text(WEAK.read_text().replace(FIRST_TIME, LATER_TIME))
        subprocess.run(["find", ".", "-mindepth", "1", "-delete"], check=True)
        shutil.copytree(SNAPSHOT, ".", symlinks=True, dirs_exist_ok=True)
        events = refusals(store)
        said = (run.stdout + run.stderr)[-4000:]
        print(f"round {number}: status {run.returncode}")
        if worked and run.returncode != 0:
            sys.exit(f"the last lines broke the command:\n{said}")
        worked = run.returncode == 0
        for event in events:
            if attempt(event) in granted:
                sys.exit(f"{granted[attempt(event)]} did not allow {event}")
        fix = cordon(store, "fix", "-p", str(WEAK), "--apply", "all")
        if fix.returncode != 0 or "would not be valid" in fix.stdout:
            sys.exit(fix.stdout + fix.stderr + said)
        added = re.findall(r"^added to (\w+): (.*)", fix.stdout, re.MULTILINE)
        if not added:
            if not worked:
                sys.exit(f"the command fails, and nothing is suggested:\n{fix.stdout}{said}")
            break
        for section, rule in added:
            print(f"  {section}: {rule}")
            named = re.compile(re.escape(rule) + r"( \}|$)")
            granted |= {attempt(event): rule for event in events if named.search(event.get("fix", ""))}
        lines += added
    if not granted:
        sys.exit("no line was suggested")
    return lines


shutil.copytree(".", SNAPSHOT, symlinks=True)
WEAK.write_text(weak_policy())
sections = "".join(f"  {section} {{ {rule} }}\n" for section, rule in follow())
POLICY.write_text(POLICY.read_text().replace("\n}\n", f"\n{sections}}}\n", 1))
