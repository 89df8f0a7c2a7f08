"""Holds what outlasts one request, and what a page is given to work with."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from mdmem.audit.blame import Blame
from mdmem.document.entry import Entry
from mdmem.document.markdown.links import Link
from mdmem.errors import MdmemError
from mdmem.health.finding import StatusFinding
from mdmem.health.status import Status, read_status
from mdmem.memory.templates import FIRST_STEPS
from mdmem.recall.index.database import Index
from mdmem.recall.index.open import with_index
from mdmem.recall.links import Links
from mdmem.run.inbox.items import OPEN, InboxItem, has_expired, read_inbox
from mdmem.run.ledger.entries import Run
from mdmem.run.packs.base import packs_of
from mdmem.store.branch.home import HomeBranch
from mdmem.store.files.base import FileSet, WithConfig
from mdmem.store.git.commits import is_cut_off
from mdmem.store.git.history import Commit
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.pending.queue import latest
from mdmem.web.history_cache import HistoryCache
from mdmem.web.urls import Urls

T = TypeVar("T")
Params = Mapping[str, str]
"""The query of a URL."""

_OF_THE_REMOTE = ("remote", "unended")  # The kinds of finding that only a fetch can give.


class Page(NamedTuple):
    """Names a page's template, with the values to fill it with."""

    template: str
    title: str
    values: Mapping[str, object]


class NotFoundError(MdmemError):
    """Reports that the site has no such page."""

    code = "no-such-page"


class Site:
    """Caches what pages need. They are made one at a time, and never wait for the remote."""

    def __init__(self, root: Path) -> None:
        self.root, self.history = root, HistoryCache()
        self.cache: dict[object, Any] = {}
        """What holds until the memory changes."""
        self.origins: dict[tuple[str, str], Commit | None] = {}
        self.links_by_blob: dict[str, list[Link]] = {}
        self.remote_findings: list[StatusFinding] = []
        self._tip: str | None = None
        self._lock = threading.Lock()

    @contextmanager
    def view(self, urls: Urls) -> Iterator["MemoryView"]:
        """Opens the memory as it is saved now, for one request."""
        with self._lock, Repo(self.root) as repo:
            home = HomeBranch(repo)
            home.asks_remote = False
            if (memory := latest(home)).commit != self._tip:
                self.history.follow(repo, memory)
                self._tip, self.cache = memory.commit, {}
            yield MemoryView(self, home, memory, urls)

    def refresh(self) -> None:
        """Fetches, and renews the status, which also changes as time passes."""
        with suppress(MdmemError, OSError), Repo(self.root) as repo:
            home = HomeBranch(repo)
            with home.fail_fast():
                status = read_status(home)
            with self._lock:
                self.remote_findings = [e for e in status.findings if e.kind in _OF_THE_REMOTE]
                if latest(home).commit == self._tip:
                    self.cache["status"] = status


@dataclass
class MemoryView:
    """Gives one page the memory at one commit, with the site's caches."""

    site: Site
    home: HomeBranch
    memory: Snapshot
    url: Urls

    @property
    def history(self) -> HistoryCache:
        return self.site.history

    def cached(self, key: object, work: Callable[[], T]) -> T:
        """Runs `work` once for each commit of the memory."""
        if key not in self.site.cache:
            self.site.cache[key] = work()
        found: T = self.site.cache[key]
        return found

    def status(self) -> Status:
        """Gives the status, with what the last fetch found out about the remote."""
        found = self.cached("status", lambda: read_status(self.home))
        known = {(each.kind, each.about) for each in found.findings}
        others = (e for e in self.site.remote_findings if (e.kind, e.about) not in known)
        more = (each for each in others if each.about not in self.history.by_id)
        return replace(found, findings=(*found.findings, *more))

    @cached_property
    def waiting(self) -> list[InboxItem]:
        """Lists the inbox's open items. An order can expire with no new commit."""
        items = self.cached("inbox", lambda: read_inbox(self.memory))
        return [each for each in items if each.state == OPEN and not has_expired(each)]

    @property
    def first_step(self) -> str:
        """Gives the command that `init` recommends for such a memory, or one that suits it."""
        config, names = self.memory.config, [each.name for each in self.status().routines]
        step = next((each.first_steps for each in packs_of(config)), FIRST_STEPS)[0]
        is_for_another = step.startswith("run ") and step.split()[1] not in names
        return step if not is_for_another else f"run {names[0]} --dry-run" if names else ""

    def known_run(self, run_id: str) -> Run:
        if run := self.history.by_id.get(run_id):
            return run
        raise NotFoundError(
            "The ledger has no such run. One that is still at work is not in it yet."
        )

    def serves(self, path: str) -> bool:
        """Tells whether a file may be shown: only memory, and no link, which leads anywhere."""
        node = self.cached("nodes", lambda: self.memory.nodes).get(path)
        return bool(node and node.is_file and self.files.config.is_memory(path))

    @cached_property
    def files(self) -> FileSet:
        """Gives the memory, with its files listed once for all requests."""
        config = self.cached("config", lambda: self.memory.config)
        return WithConfig(self.memory, config, self.cached("blobs", self.memory.fingerprints))

    def indexed(self, work: Callable[[Index], T]) -> T:
        return with_index(self.home.repo.state_dir, self.files, work)

    @cached_property
    def links(self) -> Links:
        return self.cached("links", lambda: Links(self.files)).reopened(self.files)

    def origin(self, entry: Entry) -> Commit | None:
        """Finds the commit that wrote an entry, if this clone has it."""
        if (key := (entry.path, entry.id)) not in self.site.origins:
            found = self._blame.of_entry(entry)
            self.site.origins[key] = None if found and is_cut_off(self.home.repo, found) else found
        return self.site.origins[key]

    @cached_property
    def _blame(self) -> Blame:
        return Blame(self.home.repo, self.memory, lambda path: self.history.of_file.get(path, []))
