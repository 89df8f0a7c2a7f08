"""Finds where on the site an entry is, and what a link leads to."""

import re
from collections import Counter

from mdmem.document.markdown.blocks import blocks
from mdmem.document.markdown.links import Link, heading_key
from mdmem.recall.index.database import File, Index, sql_list
from mdmem.web.site import MemoryView

ENTRIES = 20  # On one page of a log.


def heading_anchor(key: str, occurrence: int = 1) -> str:
    """Names the place of a heading on its page. Headings of the same words are numbered."""
    return f"h-{key}" if occurrence == 1 else f"h-{key}-{occurrence}"


class Places:
    """Gives the URLs of entries, on whichever page of their logs they are."""

    def __init__(self, view: MemoryView, index: Index) -> None:
        self._view, self._index = view, index
        self._headings: dict[str, dict[str, int]] = {}

    def of_unit(self, unit: int) -> str:
        view, entry, file = self._view, self._index.entry(unit), self._index.file_of(unit)
        if file.kind != "log":
            above = "\n".join(view.memory.text(file.path).split("\n")[: entry.line - 1])
            keys = [heading_key(each.text) for each in blocks(above) if each.shape == "heading"]
            key = heading_key(entry.title)
            return f"{view.url('memory', file.path)}#{heading_anchor(key, keys.count(key) + 1)}"
        newer = self._units_from()[file.path] - 1 - self._index.position_of(unit)
        return f"{view.url('memory', file.log, page=newer // ENTRIES + 1)}#e-{entry.id}"

    def of_id(self, entry_id: str) -> str | None:
        """Finds an entry or a run by its id."""
        if entry_id in self._view.history.by_id:
            return self._view.url("runs", entry_id)
        units = self._index.with_id(entry_id)
        served = (each for each in units if self._view.serves(self._index.file_of(each).path))
        return next(map(self.of_unit, served), None)

    def of_link(self, source: str, link: Link, is_source: bool = False) -> str | None:
        """Follows a link in the file `source`. One that `is_source` prefers a source to a page."""
        view = self._view
        if not (path := view.links.follow(source, link, is_source)) or not view.serves(path):
            return None
        if not (place := link.place.rpartition("#")[2]):
            return view.url("memory", path)
        if view.memory.config.kind_of(path) == "log":
            if unit := self._by_heading(path).get(heading_key(place)):
                return self.of_unit(unit)
            if url := self.of_id(place.removeprefix("e-")):
                return url
        return f"{view.url('memory', path)}#{heading_anchor(heading_key(place))}"

    def naming(self, log: str, word: str) -> list[int]:
        """Lists a log's entries whose first line has a word, newest first."""
        pattern = re.compile(rf"(?<![\w.]){re.escape(word)}(?!\.?\w)")
        return [unit for unit, line in self._first_lines(log) if pattern.search(line)]

    def parts_of(self, log: str) -> list[File]:
        """Lists a log's files, newest first."""
        files = (each for each in self._index.files.values() if log in (each.log, each.path))
        return sorted(files, key=lambda each: each.age, reverse=True)

    def _first_lines(self, log: str) -> list[tuple[int, str]]:
        files = sql_list(each.file for each in self.parts_of(log))
        rows = self._index.database.execute(
            "SELECT unit, substr(text, 1, 300) FROM units JOIN texts USING (unit) "
            f"WHERE file IN ({files}) ORDER BY day DESC, position DESC"
        )
        return [(unit, text.partition("\n")[0]) for unit, text in rows]

    def _by_heading(self, log: str) -> dict[str, int]:
        if log not in self._headings:
            self._headings[log] = {heading_key(line): u for u, line in self._first_lines(log)}
        return self._headings[log]

    def _units_from(self) -> dict[str, int]:
        """Counts, for each file of a log, the units that it and the newer ones have."""

        def work() -> dict[str, int]:
            found, totals = {}, Counter[str]()
            for file in sorted(self._index.files.values(), key=lambda e: e.age, reverse=True):
                totals[file.log] += file.units
                found[file.path] = totals[file.log]
            return found

        return self._view.cached("units", work)
