"""`start`: streams, terminals, signals and published ports."""

import http.client
import signal
from contextlib import closing
from pathlib import Path

import pytest
from helpers import PATIENCE, is_running, read_until, wait_until, write_policy

from cordon import Sandbox, Server


def test_conversation(box: Sandbox) -> None:
    with box.start("cat; echo done >&2; exit 3") as process:
        process.write("one\n")
        assert read_until(process, "\n") == "one\n"
        with pytest.raises(TimeoutError):
            process.read(0.01)
        with pytest.raises(TimeoutError):
            process.wait(0.01)
        process.write(b"two\n")
        process.close_input()
        result = process.wait()
        assert (result.status, result.stdout, result.stderr) == (3, "two\n", "done\n")
        assert result.call == process.call
        assert process.wait() == result
        with pytest.raises(BrokenPipeError):
            process.write("late")


def test_unread_output_stalls_only_its_own_command(box: Sandbox) -> None:
    with box.start("head -c 8000000 /dev/zero; touch finished") as process:
        assert not box.run("sleep 0.2; test -e finished").ok
        assert sum(len(output.data) for output in process) == 8000000
    assert box.files.stat("finished").type == "file"


def test_wait_gives_up_on_endless_output(box: Sandbox) -> None:
    with box.start(["yes"], max_output=10) as process, pytest.raises(TimeoutError):
        process.wait(0.05)
    assert not is_running(box, "yes")


def test_terminal(box: Sandbox) -> None:
    with box.start(["sh"], tty=(30, 100)) as shell:
        shell.write("stty size\n")
        read_until(shell, "30 100")
        shell.resize(40, 120)
        shell.write("stty size; sleep 600\n")
        read_until(shell, "40 120")
        wait_until(lambda: is_running(box, "sleep"))
        shell.write("\x03")
        wait_until(lambda: not is_running(box, "sleep"))
        shell.write("exit 7\n")
        assert shell.wait(PATIENCE).status == 7


def test_signals(box: Sandbox) -> None:
    process = box.start("trap 'echo caught' USR1; echo ready; while :; do sleep 0.01; done")
    read_until(process, "ready")
    process.signal(signal.SIGUSR1)
    read_until(process, "caught")
    process.kill()
    assert process.wait(PATIENCE).status == 128 + signal.SIGKILL
    assert not process.running
    process.kill()  # It is no error that the command has ended.


def test_command_that_cannot_start(box: Sandbox) -> None:
    assert box.start(["no-such-program"]).wait().status == 127


def test_each_sandbox_publishes_on_a_port_of_its_own(tmp_path: Path) -> None:
    with Server(write_policy(tmp_path, "network { publish 3000 }")) as server:
        for box in [server.sandbox(), server.sandbox()]:
            box.files.write("id", box.id)
            with box.start("python3 -u -m http.server -b 127.0.0.1 3000") as web:
                read_until(web, "Serving")
                with closing(http.client.HTTPConnection("127.0.0.1", box.ports[3000])) as client:
                    client.request("GET", "/id")
                    assert client.getresponse().read().decode() == box.id
