"""Defines `MdmemStore`, which keeps each item as a page, in a folder for each namespace."""

import datetime as dt
import posixpath
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from mdmem import clock
from mdmem.config.scope import parse_scope, safe_name
from mdmem.errors import UsageError
from mdmem.langgraph.matching import meets, passes
from mdmem.langgraph.pages import from_page, to_page
from mdmem.memory.access import Access, access
from mdmem.memory.api import Memory
from mdmem.memory.in_process.asynchronous import on_a_thread
from mdmem.memory.scoping import confined_to
from mdmem.recall.search.find import search
from mdmem.recall.search.query import without_quotes
from mdmem.redaction.redact import redact
from mdmem.store.files.base import FileSet, WithConfig, as_text
from mdmem.store.git.scoped import within
from mdmem.store.write.policy import refusal_to_rewrite
from mdmem.store.write.transaction import Transaction

_ENDING = ".item.md"  # So that no key makes a name that a harness obeys.
_RANKED = 1000


class MdmemStore(BaseStore):
    """Keeps LangGraph's items in `folder`: memory/store, or `store` in the memory's scope.

    The puts of one batch are one commit, and its reads see the memory as it was before them.
    """

    def __init__(self, memory: Memory, *, folder: str | None = None) -> None:
        self._memory = memory
        given = parse_scope(folder or ("store" if memory.scope else "memory/store"))
        is_from_the_top = not memory.scope or given.split("/")[0] == memory.scope.split("/")[0]
        self._folder = given if is_from_the_top else f"{memory.scope}/{given}"

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        memory, ops = self._memory, list(ops)
        with confined_to(memory.scope), access(memory._folder, in_scope=True) as opened:
            results = [self._read(opened, each) for each in ops]
            puts = {self._path(e.namespace, e.key): e for e in ops if isinstance(e, PutOp)}
            if puts:
                opened.delivered(opened.save(partial(_stage, puts), puts), results)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await on_a_thread(partial(self.batch, list(ops)), on=self._memory)

    def _folder_of(self, namespace: tuple[str, ...]) -> str:
        return "/".join([self._folder, *map(safe_name, namespace)])

    def _path(self, namespace: tuple[str, ...], key: str) -> str:
        return f"{self._folder_of(namespace)}/{safe_name(key)}{_ENDING}"

    def _read(self, opened: Access, op: Op) -> Result:
        if isinstance(op, GetOp):
            path = self._path(op.namespace, op.key)
            return _item(path, opened.latest().read(path))
        if isinstance(op, SearchOp):
            return _search(
                opened, within(opened.latest(), self._folder_of(op.namespace_prefix)), op
            )
        if isinstance(op, ListNamespacesOp):
            return _namespaces(within(opened.latest(), self._folder), op)
        return None


def _item(path: str, data: bytes | None) -> Item | None:
    return None if data is None else from_page(path, as_text(path, data).text)


def _pages(files: FileSet) -> list[str]:
    return [p for p in files.paths() if p.endswith(_ENDING) and files.config.is_memory(p)]


class _Values(WithConfig):
    """Shows each item as the words of its value, without frontmatter or JSON's escapes."""

    def __init__(self, files: FileSet) -> None:
        super().__init__(files, files.config)
        self.scope = f"{files.scope}/*"  # No scope has this name, so it gets an index of its own.

    def read(self, path: str) -> bytes | None:
        item = _item(path, self._files.read(path)) if path.endswith(_ENDING) else None
        return " ".join(_words_in(item.value) if item else ()).encode(errors="replace")


def _words_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in chain(*value.items()) if isinstance(value, dict) else value:
            yield from _words_in(each)
    else:
        yield from str(value).replace("<!--", "").split()


def _search(opened: Access, files: FileSet, op: SearchOp) -> list[SearchItem]:
    """Lists the items by namespace and age. Those that match a query come first, best first."""
    items = {path: item for path in _pages(files) if (item := _item(path, files.read(path)))}
    wanted = (op.filter or {}).items()
    paths = [p for p, e in items.items() if all(passes(e.value.get(k), v) for k, v in wanted)]
    scores: dict[str, float] = {}
    if op.query and paths:
        query, progress = without_quotes(op.query), opened.reporter.progress
        for hit in search(
            opened.cache, _Values(files), query, _RANKED, (None, None, None), progress
        ):
            scores.setdefault(hit.path, 1 / (len(scores) + 1))
    paths.sort(key=lambda p: (-scores.get(p, 0), items[p].namespace, items[p].created_at, p))
    page = ((items[path], scores.get(path)) for path in paths[op.offset : op.offset + op.limit])
    return [SearchItem(e.namespace, e.key, e.value, e.created_at, e.updated_at, s) for e, s in page]


def _namespaces(files: FileSet, op: ListNamespacesOp) -> list[tuple[str, ...]]:
    one_of_each = {posixpath.dirname(path): path for path in _pages(files)}.values()
    every = (item.namespace for path in one_of_each if (item := _item(path, files.read(path))))
    found = (e for e in every if all(meets(e, each) for each in op.match_conditions or ()))
    return sorted({each[: op.max_depth] for each in found})[op.offset : op.offset + op.limit]


def _stage(puts: dict[str, PutOp], transaction: Transaction) -> None:
    """Writes or deletes each item's page. Of two writers of one item, the later one stays."""
    tip, config, now = transaction.tip, transaction.config, clock.now().astimezone(dt.UTC)
    for path, op in puts.items():
        if refusal := refusal_to_rewrite(tip, config, transaction.policy, path):
            raise UsageError(f"Can't write {path}: {refusal.reason}.", code=refusal.code)
        if config.kind_of(path) != "page":
            raise UsageError(f"{path} is no page in mdmem.toml. Give the store another `folder`.")
        before, data = tip.read(path), None
        if op.value is not None:
            created = earlier.created_at if (earlier := _item(path, before)) else now
            times = {"created_at": created, "updated_at": now}
            page = to_page(Item(value=dict(op.value), key=op.key, namespace=op.namespace, **times))
            head, end, fields = page.partition("\n---\n")
            for name in (*op.namespace, op.key):  # Redacted, it could not be found again.
                if redact(name, transaction.policy.secrets) != name:
                    message = "Nothing was saved: an item's key or namespace holds a secret."
                    raise UsageError(message, code="secret")
            data = f"{head}{end}{transaction.redacted(path, fields)}".encode()
        if data != before:
            transaction.put(path, data)
            transaction.report.wrote.add(path)
