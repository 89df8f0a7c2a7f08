"""Makes the pages of the memory itself: its files, their history, and search."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from markupsafe import Markup, escape

from mdmem.audit.as_of import snapshot_of
from mdmem.document.entry import Entry
from mdmem.document.markdown.citations import with_marks
from mdmem.document.markdown.links import links_in
from mdmem.errors import printable
from mdmem.recall.index.database import Index
from mdmem.recall.index.evidence import judged, outdated_at, outdated_in
from mdmem.recall.search.find import search_index
from mdmem.recall.search.matching import SearchFilter
from mdmem.recall.search.snippet import snippet
from mdmem.recall.text.passages import passages_of
from mdmem.run.ledger.entries import Run
from mdmem.store.files.base import FileSet
from mdmem.store.git.history import Commit
from mdmem.store.write.forgotten_past import without_forgotten
from mdmem.web.markdown import rendered
from mdmem.web.pagination import Pager
from mdmem.web.places import ENTRIES, Places
from mdmem.web.site import MemoryView, NotFoundError, Page, Params

_HITS, _ROWS, _COMMITS = 10, 100, 50  # On one page.
_MOST_HITS = 500
_SNIPPET = 280  # Characters.
_DATA_SHOWN = 200_000  # Characters.
_KINDS = ("state", "log", "page", "source", "data")
_ON, _OFF = "\x01", "\x02"  # No text that is shown has control characters.


class FileRow(NamedTuple):
    """Describes a file in the list of files."""

    path: str
    kind: str
    entries: int
    changed: Commit | None


class RenderedEntry(NamedTuple):
    """Holds an entry as a page shows it, with the commit that wrote it."""

    entry: Entry
    html: Markup
    origin: Commit | None
    url: str = ""
    """Of its place in its file."""


def memory_page(view: MemoryView, path: str, query: Params) -> Page:
    """Shows one file, or with no `path` the list of files."""
    if not path:
        files = view.cached("files", lambda: view.indexed(partial(_listing, view)))
        pager = Pager.of(query, len(files), _ROWS)
        return Page("files", "Memory", {"files": files[pager.span], "pager": pager})
    _require_served(view, path)
    kind = view.memory.config.kind_of(path)
    values = {"path": path, "kind": kind, "backlinks": _backlinks(view).get(path, [])}
    run = view.known_run(query["at"]) if query.get("at") else None
    if kind == "log" and not run:
        return Page("log", path, values | view.indexed(partial(_entries, view, path, query)))
    text = (_as_read_by(view, run, path) if run else view.memory).text_if_any(path)

    def as_html(index: Index) -> Markup:
        outdated = outdated_in(index, text or "") if kind in ("page", "state") and not run else ()
        return rendered(with_marks(text or "", outdated), path, Places(view, index))

    html = text and (_as_written(text) if kind == "data" else view.indexed(as_html))
    content = {"html": html, "is_text": text is not None, "changed": _changed(view, path)}
    return Page("file", path, values | content | {"run": run})


def _as_read_by(view: MemoryView, run: Run, path: str) -> FileSet:
    """Gives the memory as a run read it, less what has been forgotten of this file since."""
    then = snapshot_of(view.home.repo, run.base) if run.base else None
    if not (then and (node := then.node(path)) and node.is_file):
        raise NotFoundError(f"Run {run.id} read no such file.")
    return without_forgotten(view.home.repo, then, view.memory, [path])


def _as_written(text: str) -> Markup:
    """Shows the start of a data file, as it is."""
    more = "It goes on: `mdmem show` has all of it." if len(text) > _DATA_SHOWN else ""
    return Markup("<pre><code>{}</code></pre>{}").format(text[:_DATA_SHOWN], more)


def history_page(view: MemoryView, path: str, query: Params) -> Page:
    """Lists the commits that changed a file."""
    _require_served(view, path)
    commits = view.history.of_file.get(path, [])
    pager = Pager.of(query, len(commits), _COMMITS)
    values = {"path": path, "commits": commits[pager.span], "pager": pager}
    return Page("history", f"History of {path}", values)


def search_page(view: MemoryView, subject: str, query: Params) -> Page:
    """Shows the hits for the words in `q`."""
    words = query.get("q", "").strip()[:1000]
    cache, config = view.home.repo.state_dir, view.memory.config

    asked = Pager.of(query, _MOST_HITS, _HITS)

    def work(index: Index) -> tuple[list[list[RenderedEntry]], int, bool]:
        found = search_index(cache, index, config, words, SearchFilter(), asked.span.stop)

        def hit(unit: int) -> RenderedEntry:
            return _hit(view, index, unit, words, found.passages.get(unit, []))

        served = (u for u in found.units[asked.span] if view.serves(index.file_of(u).path))
        hits = [list(map(hit, reversed(index.thread(unit)))) for unit in served]
        return hits, len(found.units) + found.more, bool(hits) and found.is_loosened

    hits, total, is_loosened = view.indexed(work) if words else ([], 0, False)
    pager = Pager.of(query, min(total, _MOST_HITS), _HITS)
    values = {"words": words, "hits": hits, "total": total, "is_loosened": is_loosened}
    return Page("search", f"Search: {words}" if words else "Search", values | {"pager": pager})


def _require_served(view: MemoryView, path: str) -> None:
    if not view.serves(path):
        raise NotFoundError("The memory has no such file.")


def _listing(view: MemoryView, index: Index) -> list[FileRow]:
    counts: Counter[tuple[str, str]] = Counter()
    for file in (each for each in index.files.values() if view.serves(each.log)):
        counts[file.kind, file.log] += file.entries
    data = (path for path in view.files.paths() if view.files.config.kind_of(path) == "data")
    counts.update({("data", path): 0 for path in data if view.serves(path)})  # It has no index.
    found = (FileRow(path, kind, n, _changed(view, path)) for (kind, path), n in counts.items())
    return sorted(found, key=lambda each: (_KINDS.index(each.kind), each.path))


def _changed(view: MemoryView, path: str) -> Commit | None:
    return next(iter(view.history.of_file.get(path, [])), None)


def _entries(view: MemoryView, log: str, query: Params, index: Index) -> dict[str, object]:
    """Gives one page of a log, or of its entries whose headings have the word `about`."""
    places, about = Places(view, index), query.get("about", "")[:100]
    parts, chosen = places.parts_of(log), places.naming(log, about) if about else None
    total = sum(each.entries for each in parts) if chosen is None else len(chosen)
    pager = Pager.of(query, sum(e.units for e in parts) if chosen is None else total, ENTRIES)

    def units() -> Iterator[int]:
        start, stop = pager.span.start, pager.span.stop
        for file in parts:
            if stop > 0 and start < file.units:
                yield from index.in_order(file)[::-1][max(start, 0) : stop]
            start, stop = start - file.units, stop - file.units

    def shown(unit: int) -> RenderedEntry:
        entry = judged(index, unit, index.entry(unit))
        html = rendered(index.lead_of(unit) + entry.text, log, places)
        return RenderedEntry(entry, html, view.origin(entry) if index.is_entry(unit) else None)

    wanted = units() if chosen is None else chosen[pager.span]
    distinct = dict.fromkeys(tuple(index.thread(unit, whole=True)) for unit in wanted)
    threads = [list(map(shown, reversed(thread))) for thread in distinct]
    return {"threads": threads, "pager": pager, "total": total, "about": about}


def _hit(
    view: MemoryView, index: Index, unit: int, words: str, passages: list[int]
) -> RenderedEntry:
    entry = index.entry(unit)
    start, end, _ = passages_of(entry.text)[passages[0]] if passages else (0, None, "")
    text = with_marks(entry.text[start:end], outdated_at(index, unit))
    text = text.partition("\n")[2] if not start and text.startswith("#") else text
    text = re.sub(r"(?m)^\s*(?:[-*+]|#+) ", "· ", printable(text)).lstrip("·")
    marked = snippet(text, words, _SNIPPET, lambda match: f"{_ON}{match}{_OFF}")
    html = Markup(str(escape(marked)).replace(_ON, "<mark>").replace(_OFF, "</mark>"))
    return RenderedEntry(entry, html, view.origin(entry), Places(view, index).of_unit(unit))


def _backlinks(view: MemoryView) -> dict[str, list[str]]:
    """Finds, for each file, the pages and state files that link to it."""

    def work() -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        known, now = view.site.links_by_blob, {}
        for path, blob in sorted(view.files.fingerprints().items()):
            if view.memory.config.kind_of(path) in ("page", "state") and view.serves(path):
                if blob not in known:
                    known[blob] = list(links_in(view.memory.text_if_any(path) or ""))
                now[blob] = known[blob]
                for target in {view.links.follow(path, each) for each in now[blob]} - {path}:
                    found.setdefault(target or "", []).append(path)
        view.site.links_by_blob = now
        return found

    return view.cached("backlinks", work)
