"""Plugs the wiki into the core. Each run loads this module, so it imports little."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mdmem.run.packs.base import Pack, Tool, Verdict

if TYPE_CHECKING:
    from mdmem.config.model import Config
    from mdmem.routines.routine import Routine
    from mdmem.run.packs.page_parts import PackPage
    from mdmem.run.packs.task import Task
    from mdmem.store.branch.home import HomeBranch
    from mdmem.store.git.snapshot import Snapshot
    from mdmem.store.write.derived_files import DerivedFiles


def wiki_lint(folder: Path) -> str:
    """List the wiki's broken links, orphans, and pages that lack a source or are behind one."""
    from mdmem.wiki.lint import lint_folder

    found = lint_folder(folder)
    return "\n".join([*map(str, found[:200]), f"Findings: {len(found)}."])


class _WikiPack(Pack):
    description = "a wiki"
    template = Path(__file__).parent / "template"
    first_steps = (
        "wiki ingest PATH_OR_URL --harness claude",
        'wiki query "A QUESTION" --harness claude',
    )
    command, title = "wiki", "Wiki"

    def tools(self) -> list[Tool]:
        return [Tool(wiki_lint, "reads")]

    def check(self, config: Config) -> None:
        from mdmem.wiki.layout import named_folders

        named_folders(config)

    def derived_files(self) -> DerivedFiles:
        from mdmem.wiki.index_page import IndexPage

        return IndexPage()

    def doctor(self, home: HomeBranch) -> list[Verdict]:
        from mdmem.store.write.pending.queue import latest
        from mdmem.wiki.layout import Wiki

        (wiki := Wiki.of(memory := latest(home))).check_writable(memory.paths())
        return [("ok", f"Pages: {sum(map(wiki.is_page, memory.paths())):,}.")]

    def task(self, memory: Snapshot, name: str, argument: str) -> tuple[Routine, Task] | None:
        from mdmem.wiki.ingest import IngestTask
        from mdmem.wiki.layout import Wiki
        from mdmem.wiki.model_lint import lint_tasks
        from mdmem.wiki.query import QueryTask

        wiki = Wiki.of(memory)
        if name == "lint":
            tasks = (each for each in lint_tasks(memory, wiki) if each.recipe == ("wiki", argument))
            return next(((each.routine, each) for each in tasks), None)
        if name == "ingest":
            return (ingest := IngestTask(memory, wiki, argument)).routine, ingest
        return ((query := QueryTask(wiki, argument)).routine, query) if name == "query" else None

    def web_page(self, home: HomeBranch, memory: Snapshot) -> PackPage:
        from mdmem.wiki.web_page import web_page

        return web_page(memory)


PACK = _WikiPack()
