"""Defines `AsyncMemory`, which does each call of `Memory` on a thread, and always to its end."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
)
from contextvars import copy_context
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from mdmem.config.model import Kind
from mdmem.config.scope import GivenScope
from mdmem.memory.api import AnyPath, Memory
from mdmem.memory.in_process.calls import IS_COUNTED, begin_call
from mdmem.reporting import Progress, log_warnings

if TYPE_CHECKING:
    from mdmem.memory.editing import OpenFile
    from mdmem.memory.in_process.batch import EntryBatch
    from mdmem.memory.in_process.routine import RoutineBlock
    from mdmem.run.ledger.entries import Run

P = ParamSpec("P")
T = TypeVar("T")

# Not the loop's own few threads, which calls that wait for a lock would keep from the program.
_THREADS = ThreadPoolExecutor(32, "mdmem")


async def on_a_thread(
    call: Callable[[], T], threads: Executor = _THREADS, *, on: Memory | None = None
) -> T:
    """Awaits a call. If that is cancelled, the call still ends, and an error of its is logged.

    If it is `on` a run's memory, the run waits for it, even while it waits for a thread.
    """
    end_call = begin_call(on._folder if on else None)
    (context := copy_context()).run(IS_COUNTED.set, on is not None)
    work = threads.submit(context.run, call)
    work.add_done_callback(lambda _: end_call())
    try:
        return await asyncio.shield(asyncio.wrap_future(work))
    except asyncio.CancelledError:
        work.add_done_callback(_log_failure)
        raise


def _log_failure(work: Future[Any]) -> None:
    if error := work.exception():
        log_warnings(f"A call that was cancelled went on, and failed: {error}")


def _awaitable(
    method: Callable[Concatenate[Memory, P], T],
) -> Callable[Concatenate[AsyncMemory, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: AsyncMemory, /, *args: P.args, **options: P.kwargs) -> T:
        return await on_a_thread(partial(method, self._memory, *args, **options), on=self._memory)

    return call


@asynccontextmanager
async def _entered(make: Callable[[], AbstractContextManager[T]]) -> AsyncIterator[T]:
    """Begins and ends a block on a thread of its own, since it may wait for another block's end."""
    thread, stack = ThreadPoolExecutor(1, "mdmem"), ExitStack()
    try:
        try:
            yield await on_a_thread(lambda: stack.enter_context(make()), thread)
        except BaseException as error:  # If the start was cancelled, this comes in turn after it.
            ending = partial(stack.__exit__, type(error), error, error.__traceback__)
            await on_a_thread(ending, thread)
            raise
        await on_a_thread(stack.close, thread)
    finally:
        thread.shutdown(wait=False)


class AsyncRoutineBlock:
    """Describes a run whose agent is the code in an `async with` block. See `RoutineBlock`."""

    def __init__(self, block: RoutineBlock[Memory]) -> None:
        self.id, self.prompt, self.memory = block.id, block.prompt, AsyncMemory(block.memory)
        self.message = ""
        self.cost: float | None = None
        self._block = block

    @property
    def result(self) -> Run:
        return self._block.result

    async def missing(self) -> list[str]:
        """Lists what the routine has to write, and has not written yet."""
        return await on_a_thread(self._block.missing)


class AsyncMemory:
    """Has the methods of `Memory`, to be awaited. One that is cancelled is still carried out."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    @property
    def scope(self) -> str | None:
        return self._memory.scope

    @classmethod
    async def open(
        cls,
        path: AnyPath = ".",
        *,
        scope: GivenScope | None = None,
        progress: Progress | None = None,
    ) -> AsyncMemory:
        """See `Memory.open`."""
        return cls(await on_a_thread(partial(Memory.open, path, scope=scope, progress=progress)))

    @classmethod
    async def create(
        cls,
        path: AnyPath,
        *,
        template: str = "basic",
        files: Mapping[str, Kind] | None = None,
        exist_ok: bool = False,
    ) -> AsyncMemory:
        """See `Memory.create`."""
        create = partial(Memory.create, path, template=template, files=files, exist_ok=exist_ok)
        return cls(await on_a_thread(create))

    def batch(self) -> AbstractAsyncContextManager[EntryBatch]:
        """See `Memory.batch`. The batch's own `append` is not awaited."""
        return _entered(self._memory.batch)

    def edit(self, path: AnyPath, *, wait: float = 600) -> AbstractAsyncContextManager[OpenFile]:
        """See `Memory.edit`."""
        return _entered(partial(self._memory.edit, path, wait=wait))

    @asynccontextmanager
    async def routine(self, name: str, *, force: bool = False) -> AsyncIterator[AsyncRoutineBlock]:
        """See `Memory.routine`."""
        async with _entered(partial(self._memory.routine, name, force=force)) as block:
            run = AsyncRoutineBlock(block)
            try:
                yield run
            finally:
                block.message, block.cost = run.message, run.cost

    async def tools(self) -> list[Callable[..., Awaitable[str]]]:
        """See `Memory.tools`. Each function is to be awaited."""

        def awaitable(tool: Callable[..., str]) -> Callable[..., Awaitable[str]]:
            @wraps(tool)
            async def call(*values: object, **named: object) -> str:
                return await on_a_thread(partial(tool, *values, **named), on=self._memory)

            return call

        return list(map(awaitable, await on_a_thread(self._memory.tools)))

    append = _awaitable(Memory.append)
    amend = _awaitable(Memory.amend)
    done = _awaitable(Memory.done)
    withdraw = _awaitable(Memory.withdraw)
    forget = _awaitable(Memory.forget)
    tell = _awaitable(Memory.tell)
    ask = _awaitable(Memory.ask)
    inbox = _awaitable(Memory.inbox)
    answer = _awaitable(Memory.answer)
    approve = _awaitable(Memory.approve)
    reject = _awaitable(Memory.reject)
    save = _awaitable(Memory.save)
    sync = _awaitable(Memory.sync)
    archive = _awaitable(Memory.archive)
    search = _awaitable(Memory.search)
    entries = _awaitable(Memory.entries)
    show = _awaitable(Memory.show)
    context = _awaitable(Memory.context)
    lessons = _awaitable(Memory.lessons)
    due = _awaitable(Memory.due)
    facts = _awaitable(Memory.facts)
    prompt = _awaitable(Memory.prompt)
    run = _awaitable(Memory.run)
    begin = _awaitable(Memory.begin)
    finish = _awaitable(Memory.finish)
    tick = _awaitable(Memory.tick)
    schedule = _awaitable(Memory.schedule)
    pause = _awaitable(Memory.pause)
    resume = _awaitable(Memory.resume)
    export_schedule = _awaitable(Memory.export_schedule)
    status = _awaitable(Memory.status)
    doctor = _awaitable(Memory.doctor)
    check = _awaitable(Memory.check)
    adopt = _awaitable(Memory.adopt)
    rescue = _awaitable(Memory.rescue)
    why = _awaitable(Memory.why)
    undo = _awaitable(Memory.undo)
    runs = _awaitable(Memory.runs)
    run_details = _awaitable(Memory.run_details)
    run_prompt = _awaitable(Memory.run_prompt)
    dismiss = _awaitable(Memory.dismiss)
    refused_saves = _awaitable(Memory.refused_saves)
    retry_refused = _awaitable(Memory.retry_refused)
    drop_refused = _awaitable(Memory.drop_refused)
    accept_rewind = _awaitable(Memory.accept_rewind)
    unlock = _awaitable(Memory.unlock)
    set_merge_driver = _awaitable(Memory.set_merge_driver)
