"""What differs in the async form. The logic is the blocking form's."""

import asyncio
import gc
from pathlib import Path

import pytest
from helpers import PATIENCE, is_running, wait_until

import cordon
from cordon import AsyncSandbox, AsyncServer, PolicyError, Sandbox


@pytest.mark.parametrize("name", ["Sandbox", "Server", "Files", "Process"])
def test_both_forms_have_the_same_methods(name: str) -> None:
    blocking, awaited = (
        {each for each in dir(getattr(cordon, prefix + name)) if not each.startswith("_")}
        for prefix in ("", "Async")
    )
    assert blocking - {"files"} == awaited - {"files"}


def test_tasks_run_side_by_side(policy: Path) -> None:
    async def main() -> None:
        async with AsyncSandbox(policy) as box:
            await box.run(["mkfifo", "pipe"])
            reader, _ = await asyncio.gather(
                box.run("cat pipe", timeout=PATIENCE), box.run("echo hi > pipe", timeout=PATIENCE)
            )
            assert reader.stdout == "hi\n"
            async with await box.start("echo a; echo b") as process:
                assert "".join([output.text async for output in process]) == "a\nb\n"
            pieces: asyncio.Queue[str] = asyncio.Queue()
            await box.run("printf c", on_stdout=pieces.put)
            assert pieces.get_nowait() == "c"
        assert not box.running

    asyncio.run(main())


def test_server_starts_once_for_many_tasks(policy: Path) -> None:
    async def main() -> None:
        server = AsyncServer(policy)
        boxes = await asyncio.gather(*(server.sandbox() for _ in range(3)))
        assert len({box.id for box in boxes}) == 3
        await server.close()
        assert all(box.report for box in boxes)

    asyncio.run(main())


def test_cancellation_ends_the_call(box: Sandbox) -> None:
    async def main() -> None:
        task = asyncio.create_task(box.aio.run(["sleep", "600"]))
        await asyncio.to_thread(wait_until, lambda: is_running(box, "sleep"))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert not is_running(box, "sleep")


def test_cancelled_creation_leaves_no_sandbox(policy: Path) -> None:
    async def can_create(server: AsyncServer) -> bool:
        gc.collect()
        try:
            await (await server.sandbox()).close()
        except cordon.LimitError:
            return False
        return True

    async def main() -> None:
        async with AsyncServer(policy, max_sandboxes=1) as server:
            task = asyncio.ensure_future(server.sandbox().__aenter__())
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
            del task
            while not await can_create(server):
                await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_blocking_form_works_inside_a_running_loop(box: Sandbox) -> None:
    async def main() -> str:
        return box.run("echo hi").stdout

    assert asyncio.run(main()) == "hi\n"


def test_errors_of_starting(policy: Path) -> None:
    async def main() -> None:
        with pytest.raises(RuntimeError, match="await it"):
            await AsyncSandbox(policy).run("true")
        with pytest.raises(PolicyError, match=r"absent\.cordon"):
            await AsyncSandbox("absent.cordon")

    asyncio.run(main())
