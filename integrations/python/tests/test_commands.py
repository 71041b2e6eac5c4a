"""`run` and `run_code`."""

import errno
import hashlib
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import PATIENCE, events, is_running, wait_until

from cordon import CommandError, CordonError, LimitError, Sandbox


def test_first_example(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    guide = Path(__file__).parents[3] / "docs/guides/python-package.md"
    policy, example = (
        guide.read_text().split(f"```{language}\n")[1].split("```")[0]
        for language in ("cordon", "python")
    )
    monkeypatch.chdir(tmp_path)
    Path("agent.cordon").write_text(policy)
    exec(example, {})  # noqa: S102
    assert capsys.readouterr().out == "0 42\n []\n"


def test_status_and_streams(box: Sandbox) -> None:
    result = box.run("cat; printf 'e\\377' >&2; exit 124", input="né")
    assert (result.status, result.outcome, result.timed_out) == (124, "exited", False)
    assert (result.stdout, result.stderr, result.stderr_bytes) == ("né", "e\ufffd", b"e\xff")
    assert result.run == box.id
    assert box.run("echo a; echo b >&2; echo c", join_output=True).stdout == "a\nb\nc\n"


def test_arguments_stay_text(box: Sandbox) -> None:
    word = "$(id) '\"\\\n; `x`"
    assert box.run(["printf", "%s", word]).stdout == word
    assert box.run('printf %s "$A"', env={"A": word}).stdout == word


def test_working_folder(box: Sandbox) -> None:
    box.files.mkdir("sub")
    assert box.workdir == "/workspace"
    assert box.run(["pwd"], cwd=Path("sub")).stdout == "/workspace/sub\n"


def test_command_that_cannot_start(box: Sandbox) -> None:
    result = box.run(["no-such-program"])
    assert (result.status, result.outcome, result.errno) == (127, "not-started", errno.ENOENT)
    assert "no-such-program" in str(result.message)


def test_timeout_kills_the_command(box: Sandbox) -> None:
    result = box.run("sleep 600 & sleep 600", timeout=0.1)
    assert (result.status, result.timed_out) == (124, True)
    assert not is_running(box, "sleep")


def test_background_processes_outlive_their_call(box: Sandbox) -> None:
    box.run("tail -f /dev/null &", timeout=PATIENCE).check()
    call = box.run(["sleep", "600"], background=True).call
    wait_until(lambda: is_running(box, "tail") and is_running(box, "sleep"))
    assert call
    box.signal(call, "SIGTERM")
    wait_until(lambda: not is_running(box, "sleep"))


def test_denials_reach_the_result_and_the_journal(box: Sandbox) -> None:
    result = box.run(["touch", "/usr/x"], labels={"step": "2"})
    assert [(denial.kind, denial.target) for denial in result.denials] == [("file", "/usr/x")]
    with pytest.raises(CommandError, match="tried to write /usr/x") as caught:
        result.check()
    assert pickle.loads(pickle.dumps(caught.value)).result == result
    box.close()
    assert [e["target"] for e in events(box.id, "--call", "step=2", "--verdict", "deny")] == [
        "/usr/x"
    ]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_long_output_is_cut_and_counted(box: Sandbox, is_streamed: bool) -> None:
    on_stdout = len if is_streamed else None
    command = "printf abc; head -c 3000000 /dev/zero; printf xyz"
    ends = box.run(command, max_output=6, on_stdout=on_stdout)
    assert (ends.stdout, ends.stdout_omitted) == ("abcxyz", 3000000)
    assert box.run(command, max_output=3, keep="start", on_stdout=on_stdout).stdout == "abc"
    assert box.run(command, max_output=3, keep="end", on_stdout=on_stdout).stdout == "xyz"


def test_large_input_and_output_take_turns(box: Sandbox) -> None:
    data = os.urandom(9 << 20)
    assert box.run(["cat"], input=data, on_stdout=len).stdout_bytes == data
    assert hashlib.md5(data).hexdigest() in box.run(["md5sum"], input=data).stdout
    assert box.run(["true"], input=data).ok


def test_callbacks_get_whole_characters_while_the_command_runs(box: Sandbox) -> None:
    pieces: list[str] = []

    def on_stdout(text: str) -> None:
        pieces.append(text)
        box.files.write("seen", "")

    script = "printf 'a\\303'; until [ -e seen ]; do sleep 0.01; done; printf '\\251\\303'"
    assert box.run(script, on_stdout=on_stdout, timeout=PATIENCE).ok
    assert pieces == ["a", "é", "\ufffd"]


def test_failing_callback_ends_the_command(box: Sandbox) -> None:
    with pytest.raises(ZeroDivisionError):
        box.run(["yes"], on_stdout=lambda _: 1 / 0)
    assert not is_running(box, "yes")


def test_threads_run_side_by_side(box: Sandbox) -> None:
    # No call can end until all have begun.
    script = 'touch "$N"; until [ "$(ls | wc -l)" = 8 ]; do sleep 0.02; done; cat'

    def call(number: int) -> bool:
        text = str(number) * (1 << 3 * number)
        return box.run(script, env={"N": str(number)}, input=text, timeout=PATIENCE).stdout == text

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(call, range(8)))


def test_ctrl_c_ends_the_call_and_leaves_the_sandbox(box: Sandbox) -> None:
    def interrupt() -> None:
        wait_until(lambda: is_running(box, "sleep"))
        os.kill(os.getpid(), signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt).start()
            box.run(["sleep", "600"])
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert not is_running(box, "sleep")


def test_bad_input_fails_only_its_own_request(box: Sandbox) -> None:
    with pytest.raises(UnicodeEncodeError):
        box.run(["echo", "\udcff"])
    with pytest.raises(LimitError):
        box.run(["echo", "x" * (8 << 20)])
    with pytest.raises(CordonError, match="NUL"):
        box.run(["echo", "a\0b"])
    with pytest.raises(CordonError, match="command"):
        box.run([])
    for timeout in 0, -1, float("nan"), float("inf"):
        with pytest.raises(ValueError, match="timeout"):
            box.run(["true"], timeout=timeout)
    with pytest.raises(TypeError):
        box.run(["cat"], input=5)  # type: ignore[arg-type]
    assert box.run(["true"]).ok


def test_code_keeps_its_variables(box: Sandbox) -> None:
    assert box.run_code("x = 6").value is None
    failed = box.run_code("print('before'); 1 / 0")
    assert failed.error
    assert (failed.ok, failed.stdout, failed.error.name) == (False, "before\n", "ZeroDivisionError")
    stopped = box.run_code("while True: pass", timeout=0.2)
    assert (stopped.timed_out, stopped.state_lost) == (True, False)
    pieces: list[str] = []
    assert box.run_code("print(x); x * 7", on_stdout=pieces.append).value == "42"
    assert "".join(pieces) == "6\n"
    assert [denial.target for denial in box.run_code("open('/usr/x', 'w')").denials] == ["/usr/x"]
    assert box.run_code("import os; os._exit(3)").state_lost
    assert box.run_code("'x' in globals()").value == "False"
