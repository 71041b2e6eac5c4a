"""The figures of `tools/bench sdk`. The script `run` beside this file prepares its folder.

Contestants take turns, so that the machine's noise falls on all. Each result is checked.
"""

from __future__ import annotations

import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from cordon import Sandbox, Server

TURNS = 200
PAUSE = 0.04  # Seconds before each turn, in which a pool refills.
FORKS, CHANGED_FILES, IDLE = 100, 10_000, 500
CHANGE_FILES = f"seq {CHANGED_FILES} | while read -r n; do echo changed > $((n % 100))/$n; done"
COUNT_FILES = "grep -rlx changed . | wc -l"

# What a turn opens goes on the stack, which is closed when the time has been taken.
Contestant = Callable[[ExitStack], object]
missed: list[str] = []


def compete(contestants: dict[str, Contestant], turns: int, pause: float = 0) -> dict[str, float]:
    """The median milliseconds of each, after one turn that is not counted."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(turns + 1):
        for name, contestant in contestants.items():
            time.sleep(pause)
            with ExitStack() as stack:
                start = time.perf_counter()
                contestant(stack)
                times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def report(name: str, value: float, unit: str, peer: float = 0, most: float = 0) -> None:
    """`most` bounds the ratio to `peer`, or the value itself if there is no peer."""
    line = f"  {name:<48} {value:9.2f} {unit}" + (f"  {value / peer:5.2f}" if peer else "")
    if most:
        line += f"  (at most {most:.2f})"
        if value / (peer or 1) > most:
            line += " MISSED"
            missed.append(name)
    print(line, flush=True)


def in_typescript(part: str, **settings: object) -> dict[str, float]:
    command = ["node", "typescript/bench/sdk.js", part, json.dumps(settings)]
    times: dict[str, float] = json.loads(subprocess.check_output(command))
    return times


def sandlock_run(_: ExitStack) -> None:
    readable = [path for path in ("/usr", "/lib", "/lib64", "/bin", "/etc") if os.path.exists(path)]
    box = importlib.import_module("sandlock").Sandbox(fs_readable=readable, fs_writable=["/tmp"])
    result = box.run(["true"])
    if not result.success:
        raise RuntimeError(f"sandlock failed: {result}")


def measure_pool() -> None:
    with Server("plain.cordon", pool=4) as pooled, Server("plain.cordon") as unpooled:

        def new(server: Server) -> Contestant:
            return lambda stack: stack.enter_context(server.sandbox()).run(["true"]).check()

        def whole(_: ExitStack) -> None:
            with pooled.sandbox() as box:
                box.run(["true"]).check()

        contestants = {
            "sandlock": sandlock_run,
            "from the pool": new(pooled),
            "from the pool, and closed and signed": whole,
            "with no pool": new(unpooled),
        }
        times = compete(contestants, TURNS, PAUSE)
        times |= compete({"closed and signed, with no pause between turns": whole}, TURNS)
    print(f"A new sandbox and `true` in it, median of {TURNS} turns, {PAUSE * 1000:.0f} ms apart")
    for name, each in times.items():
        report(name, each, "ms", times["sandlock"], 0.5 if name == "from the pool" else 0)
    node = in_typescript("pool", turns=TURNS, pauseMs=PAUSE * 1000)
    report("TypeScript: from the pool", node["pool"], "ms", times["sandlock"])


def measure_call() -> None:
    with Sandbox("plain.cordon") as box:
        contestants: dict[str, Contestant] = {
            "subprocess.run": lambda _: subprocess.run(["true"], check=True),
            "subprocess.run, capturing": lambda _: subprocess.run(
                ["true"], check=True, capture_output=True
            ),
            "Sandbox.run": lambda _: box.run(["true"]).check(),
            "Sandbox.run, with a time limit": lambda _: box.run(["true"], timeout=60).check(),
        }
        times = compete(contestants, 5 * TURNS)
    print(f"`true` in a live sandbox, median of {5 * TURNS} turns")
    for name, each in times.items():
        report(name, each, "ms", times["subprocess.run"], 2 if name == "Sandbox.run" else 0)
    node = in_typescript("call", turns=5 * TURNS)
    report("TypeScript: execFileSync", node["bare"], "ms")
    report("TypeScript: Sandbox.run", node["call"], "ms", node["bare"])


def measure_fork() -> None:
    for number in range(1, CHANGED_FILES + 1):
        file = Path(f"workspace/{number % 100}/{number}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("original\n")
    forked, used = [], []
    # A new sandbox for each turn, so that no turn gains from the snapshot of an earlier one.
    for _ in range(3):
        with ExitStack() as stack:
            box = stack.enter_context(Sandbox("overlay.cordon", params={"workspace": "workspace"}))
            box.run(CHANGE_FILES).check()
            start = time.perf_counter()
            forks = [stack.enter_context(fork) for fork in box.fork(FORKS)]
            forked.append(time.perf_counter() - start)
            for fork in forks:
                fork.run(["true"]).check()
            used.append(time.perf_counter() - start)
            if (count := int(forks[-1].run(COUNT_FILES).stdout)) != CHANGED_FILES:
                raise RuntimeError(f"a fork has {count} changed files")
    print(f"{FORKS} forks of a sandbox with {CHANGED_FILES:,} changed files, median of 3 turns")
    report("the snapshot and the forks", statistics.median(forked), "s ", most=1)
    report("and `true` in each", statistics.median(used), "s ")
    node = in_typescript("fork", turns=3, forks=FORKS, change=CHANGE_FILES)
    report("TypeScript: the snapshot and the forks", node["fork"] / 1000, "s ")


def used_mib() -> tuple[float, float]:
    """The machine's memory in processes, tmpfs and the kernel, and the processes' part."""
    time.sleep(3)  # The kernel frees namespaces late, and a sandbox settles once it is idle.
    lines = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    mib = {words[0].rstrip(":"): int(words[1]) / 1024 for words in lines}
    # Not MemFree, which leaves out the free pages that each CPU holds.
    parts = "AnonPages", "Shmem", "Slab", "PageTables", "KernelStack", "Percpu", "VmallocUsed"
    return sum(mib[part] for part in parts), mib["AnonPages"]


def measure_idle() -> None:
    before = used_mib()
    with Server("plain.cordon") as server:
        boxes = [server.sandbox() for _ in range(IDLE)]
        for box in boxes:
            box.run(["true"]).check()
        after = used_mib()
        for box in boxes:  # None may have ended to save memory.
            box.run(["true"]).check()
    print(f"{IDLE} idle sandboxes that have each run a command: the machine's memory, for each")
    report("in all, with the kernel's", (after[0] - before[0]) / IDLE, "MiB", most=4)
    report("the processes' own", (after[1] - before[1]) / IDLE, "MiB")


def main(chosen: list[str]) -> int:
    # Memory comes first, before other parts leave the kernel something to free.
    parts = {"idle": measure_idle, "pool": measure_pool, "call": measure_call, "fork": measure_fork}
    if not parts.keys() >= set(chosen):
        print(f"usage: tools/bench sdk [{'|'.join(parts)}]...", file=sys.stderr)
        return 2
    for name, measure in parts.items():
        if name in chosen or not chosen:
            measure()
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
