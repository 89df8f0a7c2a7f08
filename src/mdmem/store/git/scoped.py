"""Shows one scope of a commit. Whatever reads through it can see nothing of the others."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from mdmem.config.model import FORGOTTEN, INBOX, LEDGER, OWN_LOGS, is_own_log
from mdmem.config.scope import SCOPE_FIELD, is_inside, is_shared, narrower, shared_places
from mdmem.document.entry import Entry
from mdmem.document.markdown.frontmatter import properties
from mdmem.store.git.objects import FOLDER, TreeEntry
from mdmem.store.git.snapshot import Snapshot

_ID = rb"(?:(?<=id=)|(?<=amends=))\w+"
_CONFLICTED_PATH = r"Conflict in (.*)"


def within(memory: Snapshot, scope: str | None) -> Snapshot:
    """Confines a version of the memory to a scope, if one is given."""
    scope = narrower(memory.scope, scope)
    return _ScopedSnapshot(memory.whole, scope) if scope and scope != memory.scope else memory


class _ScopedSnapshot(Snapshot):
    """Has a scope's files, the shared rules, and the scope's own entries of mdmem's logs."""

    def __init__(self, whole: Snapshot, scope: str) -> None:
        super().__init__(whole._storage, whole.commit, whole.prefix)
        self._whole, self.scope, self._folder = whole, scope, scope
        self.tree, self.top_tree = whole.tree, whole.top_tree
        self._ids: dict[str, set[str]] = {}

    @property
    def whole(self) -> Snapshot:
        return self._whole

    def _has(self, path: str) -> bool:
        is_own = is_inside(path, self._folder) or is_inside(path, OWN_LOGS[:-1])
        config = self.whole.config_or_default()
        return is_own or (is_shared(config, path) and not self._is_anothers_routine(path))

    def _is_anothers_routine(self, path: str) -> bool:
        """Tells whether a file is a routine whose own `scope` lies elsewhere."""
        if not is_inside(path, self.whole.config_or_default().routines.folder):
            return False
        named = (
            e.partition(" #")[0].strip("\"' ").removeprefix("./")
            for e in properties(self.whole.text_if_any(path) or "", "scope")
        )
        return any(not (is_inside(e, self._folder) or is_inside(self._folder, e)) for e in named)

    @cached_property
    def nodes(self) -> dict[str, TreeEntry]:
        """Lists what a workspace gets. It costs the same however many other scopes there are."""
        places = shared_places(self.whole.config_or_default(), self.whole.names_in(""))
        found = (self.whole.nodes_at(each).items() for each in sorted({self._folder, *places}))
        return {path: node for each in found for path, node in each if self._has(path)}

    def node(self, path: str) -> TreeEntry | None:
        node = self.whole.node(path)
        return node if node and (node.mode == FOLDER or self._has(path)) else None

    def fingerprints(self) -> Mapping[str, str]:
        logs = (OWN_LOGS + name for name in self.whole.names_in(OWN_LOGS[:-1]))
        return {**super().fingerprints(), **dict.fromkeys(filter(is_own_log, logs), "")}

    def changes_since(
        self, older: Snapshot
    ) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
        return (each for each in super().changes_since(older) if self._has(each[0]))

    def read(self, path: str) -> bytes | None:
        data, (target, _) = super().read(path), self._followed(path)
        if not data or not is_own_log(target) or target == FORGOTTEN:  # Which has only ids.
            return data
        own = self._own_ids(self.whole.config_or_default().log_of(target))
        if not any(found[0].decode() in own for found in re.finditer(_ID, data)):
            return b""
        entries = (each.entry for each in self.whole.log(target).records)
        texts = (each.text.rstrip() for each in entries if (each.amends or each.id) in own)
        return "".join(f"{text}\n\n" for text in texts).encode("utf-8", "surrogateescape")

    def _own_ids(self, log: str) -> set[str]:
        """Finds the scope's entries in one of mdmem's logs. An amendment can be in a later file."""
        if log not in self._ids:
            paths, name = (*self.whole.archives(log), log), self._folder.encode()
            parts = (self.whole.log(p) for p in paths if name in (self.whole.read(p) or b""))
            entries = (each.entry for part in parts for each in part.records)
            self._ids[log] = {e.id for e in entries if is_inside(_scope_of(e, log), self._folder)}
        return self._ids[log]


def _scope_of(entry: Entry, log: str) -> str | None:
    """Gives the scope that an entry of mdmem's was made in or, for a conflict, its file."""
    if log in (LEDGER, INBOX):
        found = re.search(SCOPE_FIELD, entry.text)
    else:
        found = re.match(_CONFLICTED_PATH, entry.title)
    return found[1] if found else None
