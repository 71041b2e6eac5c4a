"""How servers and sandboxes start and end, and that none is left behind."""

import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import PATIENCE, cordon, record_path, wait_until, write_policy

from cordon import PolicyError, Sandbox, SandboxEndedError, Server, ServerError


def children() -> set[int]:
    files = Path("/proc").glob("[0-9]*/stat")
    found = set()
    for file in files:
        try:
            parent = file.read_text().rpartition(")")[2].split()[1]
        except OSError:
            continue
        if int(parent) == os.getpid():
            found.add(int(file.parent.name))
    return found


def start_client(policy: Path, script: str) -> "subprocess.Popen[str]":
    prologue = f"import os, sys, cordon; box = cordon.Sandbox({str(policy)!r})\n"
    return subprocess.Popen(
        [sys.executable, "-c", prologue + script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_close_signs_the_record_and_frees_everything(policy: Path) -> None:
    before = children(), os.listdir("/proc/self/fd")
    with Sandbox(policy, labels={"team": "a=b c"}) as box:
        process = box.start(["sleep", "600"])
        assert box.running
    assert (children(), os.listdir("/proc/self/fd")) == before
    assert box.report
    assert (box.report.run, box.running, process.running) == (box.id, False, False)
    cordon("audit", "verify", box.id)
    assert box.id in cordon("audit", "runs", "--label", "team=a=b c", "--format", "json")
    box.close()
    with pytest.raises(SandboxEndedError, match="closed"):
        box.run(["true"])


def test_pool_never_reuses_a_sandbox(server: Server) -> None:
    runs = set()
    for _ in range(4):
        with server.sandbox() as box:
            assert box.run("ls; touch used").stdout == ""
        runs.add(box.id)
    assert len(runs) == 4
    assert all(map(record_path, runs))


def test_dropped_objects_end(policy: Path) -> None:
    before = children()
    box = Server(policy).sandbox()
    run, files = box.id, box.files
    del box
    gc.collect()
    files.write("a", "the sandbox is still in use")
    del files
    wait_until(lambda: record_path(run) and children() == before)


def test_policy_errors_name_their_cause(tmp_path: Path, policy: Path) -> None:
    with pytest.raises(PolicyError, match=r"(?s)agent\.cordon:6.*unknown syscall 'opnat'"):
        Sandbox(write_policy(tmp_path, "syscalls { allow opnat }"))
    with pytest.raises(PolicyError, match="colour"):
        Server(policy, params={"colour": "red"})
    with pytest.raises(TypeError, match="parms"):
        Server(policy, parms={})  # type: ignore[call-arg]


def test_server_that_cannot_start(policy: Path, tmp_path: Path) -> None:
    with pytest.raises(ServerError, match="/no/cordon"):
        Sandbox(policy, program="/no/cordon")
    with pytest.raises(ServerError, match="status 1"):
        Sandbox(policy, program="false")
    with pytest.raises(ServerError, match="cannot understand"):
        Sandbox(policy, program="echo")
    with pytest.raises(ServerError, match="absent"):
        Server.connect(tmp_path / "absent")


def test_sandbox_that_ends_by_itself(tmp_path: Path) -> None:
    with Sandbox(write_policy(tmp_path, "resources { time 1s }")) as box:
        wait_until(lambda: not box.running)
        assert box.report
        assert box.report.outcome == "time-limit"
        with pytest.raises(SandboxEndedError):
            box.run(["true"])


def test_killed_server_fails_the_calls_in_progress(policy: Path) -> None:
    before = children()
    with Sandbox(policy) as box:
        (pid,) = children() - before
        threading.Timer(0.05, os.kill, (pid, signal.SIGKILL)).start()
        with pytest.raises(ServerError, match="signal 9"):
            box.run(["sleep", "600"])
        assert not box.running
    wait_until(lambda: record_path(box.id))


def test_exit_without_close_waits_for_the_record(policy: Path) -> None:
    with start_client(policy, "box.start('sleep 600'); print(box.id)") as client:
        run = client.communicate(timeout=PATIENCE)[0].strip()
    assert record_path(run)


def test_killed_client_leaves_no_sandbox_though_its_child_lives(policy: Path) -> None:
    script = "if os.fork(): print(box.id, flush=True); box.run('sleep 600')\nsys.stdin.read()"
    with start_client(policy, script) as client:
        assert client.stdout
        run = client.stdout.readline().strip()
        client.kill()
        wait_until(lambda: record_path(run))


def test_forked_child_cannot_use_or_end_the_sandbox(policy: Path) -> None:
    script = f"""
if os.fork() == 0:
    try: box.run('true')
    except cordon.ServerError: print('refused')
    box.close()
    print(cordon.Sandbox({str(policy)!r}).run('printf own').stdout)
    sys.exit()
os.wait()
print(box.run('printf alive').stdout)"""
    with start_client(policy, script) as client:
        assert client.communicate(timeout=PATIENCE)[0].split() == ["refused", "own", "alive"]


def test_server_on_a_socket(policy: Path, tmp_path: Path) -> None:
    command = [sys.executable, "-m", "cordon", "serve", "-p", str(policy), "--socket", "socket"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            assert daemon.stdout
            assert daemon.stdout.readline() == "ready\n"
            for _ in range(2):
                with Server.connect(tmp_path / "socket") as server:
                    box = server.sandbox()
                    assert box.run("echo hi").stdout == "hi\n"
                assert record_path(box.id)
        finally:
            daemon.terminate()
