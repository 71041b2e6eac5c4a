"""`Sandbox.files`."""

import errno
import os
from pathlib import Path

import pytest

from cordon import LimitError, Sandbox


def test_round_trip(box: Sandbox) -> None:
    box.files.write("a b/-c", "é\r\n", mode=0o750)
    box.files.write(Path("a b/-c"), b"more", append=True)
    assert box.files.read_text("/workspace/a b/-c") == "é\r\nmore"
    assert box.files.read("a b/-c", offset=4, length=2) == b"mo"
    entry = box.files.stat("a b/-c")
    assert (entry.type, entry.size, entry.mode) == ("file", 8, 0o750)
    assert box.files.edit("a b/-c", "more", "less") == 1
    assert box.files.read_text("a b/-c") == "é\r\nless"
    box.files.write("a b/-c", "")
    assert box.files.read("a b/-c") == b""


def test_folders(box: Sandbox) -> None:
    box.files.mkdir("a/b")
    box.files.write("z", "")
    box.files.rename("z", "a/c")
    assert [(e.name, e.type) for e in box.files.list("a")] == [("b", "directory"), ("c", "file")]
    with pytest.raises(OSError):
        box.files.remove("a")
    box.files.remove("a", recursive=True)
    assert box.files.list() == []


def test_large_file(box: Sandbox) -> None:
    data = os.urandom(17 << 20)
    box.files.write("large", data)
    assert box.files.read("large") == data
    assert box.files.read("large", max_bytes=1 << 30) == data
    with pytest.raises(LimitError):
        box.files.read("large", max_bytes=1000)
    box.run(["truncate", "-s", "1G", "large"]).check()
    with pytest.raises(LimitError):
        box.files.read("large", max_bytes=65 << 20)


def test_failures_are_os_errors(box: Sandbox, tmp_path: Path) -> None:
    (tmp_path / "private").write_text("the host's")
    with pytest.raises(FileNotFoundError, match="private"):
        box.files.read(tmp_path / "private")
    with pytest.raises(IsADirectoryError):
        box.files.read("/usr")
    with pytest.raises(FileNotFoundError):
        box.files.write("no/folder", "", parents=False)
    with pytest.raises(OSError, match="tried to write /usr/x") as caught:
        box.files.write("/usr/x", b"x" * (9 << 20))
    assert caught.value.errno == errno.EROFS


def test_trees(box: Sandbox, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)  # The server started in another folder.
    Path("in/sub").mkdir(parents=True)
    Path("in/sub/a").write_text("one")
    box.files.upload("in", "tree")
    box.run("echo two >> tree/sub/a").check()
    assert box.files.download("tree", "out").size == 7
    assert Path("out/sub/a").read_text() == "onetwo\n"
    with pytest.raises(FileNotFoundError, match="absent"):
        box.files.upload("absent", "x")
