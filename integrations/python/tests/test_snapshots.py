"""Snapshots, roll-back and forks."""

import base64
import json
from pathlib import Path

import pytest
from helpers import record_path, write_policy

from cordon import CordonError, Sandbox, Server


def test_rollback(box: Sandbox) -> None:
    box.files.write("a", "saved")
    box.run_code("x = 1")
    snapshot, first_run = box.snapshot(), box.id
    box.run("echo changed > a; touch b").check()
    box.rollback(snapshot)
    assert (box.run("cat a; ls").stdout, box.running) == ("saveda\n", True)
    after = box.run_code("'x' in globals()")
    assert (after.value, after.state_lost) == ("False", True)
    assert box.id != first_run
    box.close()
    record = json.loads((record_path(box.id) or Path()).read_text())
    assert snapshot.encode() in base64.b64decode(record["dsseEnvelope"]["payload"])


def test_failed_rollback_loses_nothing(box: Sandbox) -> None:
    snapshot = box.snapshot()
    box.remove_snapshot(snapshot)
    box.files.write("a", "still here")
    with pytest.raises(CordonError, match=snapshot):
        box.rollback(snapshot)
    assert box.files.read_text("a") == "still here"


def test_forks_are_separate_and_outlive_their_parent(tmp_path: Path) -> None:
    project = tmp_path / "project"
    project.mkdir()
    (project / "a").write_text("host ")
    with Sandbox(write_policy(tmp_path, mounts=f'overlay "{project}" at "/workspace"')) as box:
        box.files.write("a", "parent ", append=True)
        forks = box.fork(2)
    for fork in forks:
        with fork:
            fork.files.write("a", fork.id, append=True)
            assert fork.files.read_text("a") == f"host parent {fork.id}"
    assert (project / "a").read_text() == "host "


def test_only_a_kept_snapshot_outlives_its_server(policy: Path, server: Server) -> None:
    with Sandbox(policy) as box:
        box.files.write("a", "saved")
        kept, other = box.snapshot(keep=True), box.snapshot()
    with server.sandbox(snapshot=kept) as box:
        assert box.files.read_text("a") == "saved"
    with pytest.raises(CordonError, match=other):
        Sandbox(policy, snapshot=other)
