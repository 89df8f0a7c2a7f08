"""Builds what a run would read: the context, the whole prompt, or just the lessons."""

import datetime as dt
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from mdmem import clock
from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import Access, access
from mdmem.memory.reading import reading
from mdmem.recall.context import lessons
from mdmem.recall.context.build import Context, build_context
from mdmem.recall.context.choose import is_live
from mdmem.recall.index.database import Index
from mdmem.recall.index.open import with_index
from mdmem.recall.search.find import search_index
from mdmem.recall.search.matching import SearchFilter
from mdmem.reporting import Progress, log_warnings
from mdmem.routines.parse import load_routine
from mdmem.run.context_request import in_parts, reading_for, with_hand_off
from mdmem.store.changes.checkout import unseen_work
from mdmem.store.files.base import FileSet
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot

_HITS = 50


def read_context(
    folder: Path,
    progress: Progress,
    routine: str | None,
    query: str,
    budget: int | None = None,
    at: dt.date | str | None = None,
    *,
    for_a_tool: bool = False,
) -> Context:
    """Builds a context. `for_a_tool` also fits it to what a harness shows of a tool's answer."""
    with reading(folder, at, in_scope=True) as reader, ExitStack() as stack:
        files, opened = reader.files(), reader.opened
        saved = opened and opened.latest()
        if opened and (reader.has_config or opened.run):
            files = saved = current_memory(opened)
        found = None if routine is None else load_routine(files, routine)
        if found and found.scope != files.scope:  # The routine has a scope of its own.
            if not isinstance(files, Snapshot):
                raise UsageError(f"{found.path} has a scope. Run `mdmem adopt` first.")
            files = saved = within(files, found.scope)
        wanted = reading_for(found, budget or files.config.budget, query)
        if isinstance(reader.found, Snapshot):  # The memory as it was, on the day that it was so.
            opened, saved = (
                stack.enter_context(access(folder, in_scope=True)),
                within(reader.found, files.scope),
            )
            wanted = wanted._replace(today=reader.day)
        if opened and saved:
            wanted = with_hand_off(wanted, opened.home.repo, saved, found, files)
        if for_a_tool:
            wanted = in_parts(wanted, files, beside=0)
        context = build_context(reader.cache, files, wanted, progress).context
        log_warnings(*context.warnings)
        return context


def dry_run(folder: Path, progress: Progress, routine: str) -> str:
    """Builds the prompt that a run would get now."""
    from mdmem.run.consolidation import task_of
    from mdmem.run.packs.base import packs_of
    from mdmem.run.packs.task import NothingNewError
    from mdmem.run.prompt import act_prompt, briefed_reading
    from mdmem.run.read_phase import waiting_memory

    with access(folder, in_scope=True) as opened:
        memory = current_memory(opened)
        found = load_routine(memory, routine)
        memory = within(memory, found.scope)
        try:
            brief = task_of(found).brief(memory, opened.cache)
        except NothingNewError as error:
            raise MdmemError(
                f"A run of {found.name} would be skipped. {error}", code="nothing-new"
            ) from None
        wanted = briefed_reading(opened.home.repo, memory, found, brief)
        context = build_context(opened.cache, memory, wanted, progress).context
        log_warnings(*context.warnings)
        now, facts = clock.now(memory.config.timezone), waiting_memory(opened.home, memory)
        for pack in [] if found.scope else packs_of(memory.config):
            facts |= pack.preview(opened.home, found)
        return act_prompt(context, found, now, facts, texts=brief.texts)


def current_memory(opened: Access) -> Snapshot:
    """Gives what a run would read now: the home branch as the remote has it, and waiting saves."""
    with opened.home.fail_fast():
        opened.home.fetch()
    if opened.home.fetch_error:
        log_warnings(f"This may not be the latest memory, because {opened.home.fetch_error}.")
    memory = opened.latest()
    if not (opened.run or opened.scope):
        log_warnings(*unseen_work(opened.home, memory))
    return memory


def read_lessons(
    folder: Path, progress: Progress, query: str, limit: int | None
) -> list[lessons.Lesson]:
    """Lists the lessons, newest first, or those that match a query, best first."""
    with reading(folder, in_scope=True) as reader:
        memory = reader.files()
        work = partial(lessons_in, reader.cache, memory, query, limit)
        return with_index(reader.cache, memory, work, progress)


def lessons_in(
    cache: Path, memory: FileSet, query: str, limit: int | None, index: Index
) -> list[lessons.Lesson]:
    files = [each for each in index.files.values() if is_live(each, index.today)]
    found = lessons.gather(index, memory.config, files, most=10**7)
    if query.strip():
        among = SearchFilter({f.file for f in files if lessons.holds_lessons(memory.config, f)})
        hits = search_index(cache, index, memory.config, query, among, _HITS)
        found = lessons.by_query(found, query, hits.units)
    return [lessons.as_entry(index, each) for each in found[:limit]]
