"""Raises, once, a lesson that has been written on three days, and so has not been learned."""

import datetime as dt
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from mdmem.config.lessons import may_have_lessons
from mdmem.config.model import INBOX
from mdmem.document.entry import derive_id, normalize_whitespace
from mdmem.errors import MdmemError, clipped
from mdmem.run.inbox.items import REPEAT, add_item, fields_in, read_inbox
from mdmem.run.notify.send import announce
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.save import save
from mdmem.store.write.transaction import Transaction

_DAYS = 3
_QUOTED = 600  # Characters.
_LATELY = dt.timedelta(days=7)  # What an adopted log repeated long ago is no news.


class RepeatedLesson(NamedTuple):
    """Holds a lesson in its latest words, and the days on which it was written."""

    text: str
    path: str
    days: list[dt.date]
    marks: list[str]
    """A hash of each time that it was written, oldest first."""


def repeated_lessons(
    cache: Path, memory: Snapshot, lately: dt.timedelta = _LATELY
) -> list[RepeatedLesson]:
    """Lists the lessons in force that were written on three days or more, the last one lately."""
    # Every `save` imports this module, and few write a lesson.
    from mdmem.recall.context import lessons
    from mdmem.recall.context.choose import is_live
    from mdmem.recall.index.database import Index
    from mdmem.recall.index.open import with_index

    def work(index: Index) -> Iterator[RepeatedLesson]:
        files = [each for each in index.files.values() if is_live(each, index.today)]
        for found in lessons.gather(index, memory.config, files, lessons.MOST_READ):
            every = [*found.earlier[::-1], found] if found.times >= _DAYS else []
            entries = [index.entry(each.unit) for each in every]
            days = sorted({each.date for each in entries if each.date})
            if len(days) >= _DAYS and days[-1] >= index.today - lately:
                marks = [
                    derive_id(e.id, f.span and f.text) for e, f in zip(entries, every, strict=True)
                ]
                text = found.text if found.span else entries[-1].body or entries[-1].title
                yield RepeatedLesson(text, index.file_of(found.unit).log, days, marks)

    return with_index(cache, memory, lambda index: list(work(index)))


def notice_repeats(home: HomeBranch, wrote: Collection[str], scope: str | None = None) -> None:
    """Raises the repeated lessons, if a file that was just written may have gained one."""
    if not wrote:
        return
    memory = latest(home)
    config = memory.config_or_default()
    logs = (path for path in wrote if config.kind_of(path) == "log")
    if any(may_have_lessons(config, path, memory.text_if_any(path) or "") for path in logs):
        _raise_repeats(home, scope)


def _raise_repeats(home: HomeBranch, scope: str | None) -> None:
    """Puts each repeated lesson that was never raised in the inbox, and tells the owner."""

    def unraised(memory: Snapshot) -> list[RepeatedLesson]:
        entries = memory.log(INBOX).entries() if found else []
        raised = {mark for each in entries for mark in fields_in(each).get("lessons", "").split()}
        return [each for each in found if raised.isdisjoint(each.marks)]

    def plan(transaction: Transaction) -> set[str]:
        transaction.message = "Raise a lesson that repeats"
        new = {derive_id(REPEAT, each.marks[0]): each for each in unraised(transaction.tip)}
        for item_id, each in new.items():
            days = ", ".join(map(str, each.days))
            words = clipped(normalize_whitespace(each.text), _QUOTED)
            text = f"Written in {each.path} on {days}:\n{words}"
            add_item(transaction, item_id, REPEAT, text, {"lessons": " ".join(each.marks[-20:])})
        return set(new)

    try:
        found = repeated_lessons(home.repo.state_dir, within(memory := latest(home), scope))
        if unraised(memory):
            saved = save(home, plan, WritePolicy(scope=scope))
            items = [e for e in read_inbox(saved.snapshot) if e.id in saved.value]
            announce(home.repo, items)
    except MdmemError as error:  # What was saved before is safe, and the next lesson tries again.
        home.reporter.warn(f"The lessons were not checked for repeats. {error}")
