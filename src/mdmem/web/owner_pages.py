"""Makes the pages of what the owner deals with: the inbox, the follow-ups and the lessons."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from mdmem import clock
from mdmem.document.entry import Entry
from mdmem.memory.contexts import lessons_in
from mdmem.memory.standing import DueEntry, follow_ups_in
from mdmem.recall.context.from_the_owner import owner_notes
from mdmem.recall.index.database import Index
from mdmem.run.inbox.items import OPEN, InboxItem, current_items
from mdmem.web.markdown import rendered
from mdmem.web.pagination import Pager
from mdmem.web.places import Places
from mdmem.web.site import MemoryView, Page, Params

_ROWS = 20  # On one page.


class ListedEntry(NamedTuple):
    """Holds an entry that is shown away from its file."""

    entry: Entry
    html: Markup
    url: str | None


def inbox_page(view: MemoryView, subject: str, query: Params) -> Page:
    """Shows what waits, the owner's notes that are in force, and what was settled."""
    items, today = current_items(view.memory), clock.now(view.memory.config.timezone).date()
    settled = [each for each in reversed(items) if each.state != OPEN]
    pager = Pager.of(query, len(settled), _ROWS)
    notes = [
        note.text.strip().removeprefix("- ")
        for note in ([] if view.url.is_static else owner_notes(view.memory))
        if all((each.until or today) >= today for each in note.with_parents())
        if note.text.strip() and not note.text.startswith("#")
    ]

    def with_targets(index: Index) -> list[tuple[InboxItem, str | None]]:
        places = Places(view, index)
        return [(e, e.path and places.of_id(e.path)) for e in items if e.state == OPEN]

    values = {"waiting": view.indexed(with_targets), "settled": settled[pager.span], "notes": notes}
    routines = [each.name for each in view.status().routines]
    return Page("inbox", "Inbox", values | {"pager": pager, "routines": routines})


def follow_ups(view: MemoryView) -> list[DueEntry]:
    return view.indexed(partial(follow_ups_in, zone=view.memory.config.timezone))


def due_page(view: MemoryView, subject: str, query: Params) -> Page:
    """Shows the open follow-ups, the earliest first."""
    return Page("due", "Follow-ups", _listed(view, follow_ups(view), query))


def lessons_page(view: MemoryView, subject: str, query: Params) -> Page:
    """Shows the lessons in force, newest first."""
    found = view.indexed(partial(lessons_in, view.home.repo.state_dir, view.files, "", None))
    return Page("lessons", "Lessons", _listed(view, found, query))


def _listed(view: MemoryView, entries: Sequence[Entry], query: Params) -> dict[str, object]:
    served = [each for each in entries if view.serves(each.path)]
    pager = Pager.of(query, len(served), _ROWS)

    def work(index: Index) -> list[ListedEntry]:
        places = Places(view, index)

        def listed(entry: Entry) -> ListedEntry:
            texts = (each.text for each in (entry, *entry.amendments))
            html = Markup().join(rendered(each, entry.path, places) for each in texts)
            return ListedEntry(entry, html, places.of_id(entry.id))

        return list(map(listed, served[pager.span]))

    return {"rows": view.indexed(work), "total": len(served), "pager": pager}
