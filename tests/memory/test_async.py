"""`AsyncMemory` leaves the loop free, and a call that is cancelled loses nothing."""

import asyncio
import threading
from pathlib import Path

import pytest

from mdmem import AsyncMemory, Memory
from mdmem.store.git.repo import Repo

from support.repos import LOG, STATE, wait_until


def test_it_has_each_method_of_memory():
    assert [name for name in dir(Memory) if name[0] != "_" and name not in dir(AsyncMemory)] == []


def test_the_loop_goes_on_while_calls_wait_and_cancelled_ones_are_saved(repo):
    async def main():
        memory = await AsyncMemory.open(repo.root)
        with Repo(repo.root) as other, other.write_lock():  # Only the loop can let this go.
            calls = [asyncio.create_task(memory.append(LOG, f"Line {n}.")) for n in range(40)]
            await asyncio.sleep(0)
            for each in calls:
                each.cancel()
            ended = await asyncio.gather(*calls, return_exceptions=True)
        assert {type(each) for each in ended} == {asyncio.CancelledError}

    asyncio.run(main())
    wait_until(lambda: repo.saved(LOG).count("Line ") == 40)


def test_more_edits_than_threads_take_turns(repo):
    async def count(memory):
        async with memory.edit(STATE) as file:
            await memory.due()
            file.text += "One more.\n"

    async def main():
        memory = await AsyncMemory.open(repo.root)
        await asyncio.gather(*(count(memory) for _ in range(34)))

    asyncio.run(main())
    assert repo.saved(STATE).count("One more.") == 34


def test_blocks_and_tools(repo):
    async def main():
        memory = await AsyncMemory.open(repo.root)
        async with memory.routine("note") as run:
            assert await run.missing() == [LOG]
            async with run.memory.batch() as batch:
                batch.append(LOG, "In a batch.")
            tools = {each.__name__: each for each in await run.memory.tools()}
            run.message = await tools["search"]("batch")
        return run.result

    run = asyncio.run(main())
    assert (run.outcome, "In a batch." in run.message) == ("ok", True)


@pytest.mark.parametrize("is_in_block", [True, False])
def test_a_cancelled_routine_is_recorded_and_frees_its_locks(repo, is_in_block):
    began = threading.Event()

    async def work():
        memory = await AsyncMemory.open(repo.root, progress=lambda _: is_in_block or began.set())
        async with memory.routine("note") as run:
            await run.memory.append(LOG, "So far.")
            began.set()
            await asyncio.Event().wait()

    async def main():
        task = asyncio.create_task(work())
        await asyncio.to_thread(began.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert [each.reason for each in repo.memory.runs()] == ["interrupted"]
    assert "So far." in repo.saved(LOG) or not is_in_block
    assert repo.run("add('Next.')").outcome == "ok"


def test_a_run_waits_for_the_calls_that_were_cancelled_in_it(repo):
    async def main():
        async with (await AsyncMemory.open(repo.root)).routine("note") as run:
            tool = next(each for each in await run.memory.tools() if each.__name__ == "append")
            adding = [tool if n % 2 else run.memory.append for n in range(40)]
            calls = [asyncio.create_task(add(LOG, f"Line {n}.")) for n, add in enumerate(adding)]
            await asyncio.sleep(0)
            for each in calls:
                each.cancel()
        return run.result

    result = asyncio.run(main())
    assert (result.outcome, result.wrote, repo.saved(LOG).count("Line ")) == ("ok", (LOG,), 40)
    assert repo.git("rev-parse", "main").strip() == result.commit
    assert list(Path.home().glob(".local/state/mdmem/*/workspace")) == []


def test_a_run_ends_though_other_tasks_keep_calling_it(repo):
    async def keep_reading(memory):
        while True:
            await memory.entries(LOG)

    async def main():
        async with (await AsyncMemory.open(repo.root)).routine("note") as run:
            readers = [asyncio.create_task(keep_reading(run.memory)) for _ in range(8)]
            await run.memory.append(LOG, "Done.")
        return run.result, await asyncio.gather(*readers, return_exceptions=True)

    result, errors = asyncio.run(asyncio.wait_for(main(), 100))
    assert (result.outcome, {each.code for each in errors}) == ("ok", {"run-ended"})
