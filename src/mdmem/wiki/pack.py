"""What the wiki pack offers the core."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mdmem.run.packs import Briefing, Pack, Tool
from mdmem.run.routine import Routine
from mdmem.store.config import Config
from mdmem.store.home import Home
from mdmem.store.pending import latest
from mdmem.store.permissions import Writer
from mdmem.wiki.layout import Wiki


def wiki_lint(folder: Path) -> str:
    """List the wiki's broken links, orphans, and pages that lack a source or are behind one."""
    from mdmem.wiki.lint import lint_folder

    found = lint_folder(folder)
    lines = [f"{each.path}:{each.line}: {each.kind}: {each.message}" for each in found[:200]]
    return "\n".join([*lines, f"Findings: {len(found)}."])


class _Wiki:
    template = Path(__file__).parent / "template"
    first_steps: Sequence[str] = (
        "wiki ingest PATH_OR_URL --harness claude",
        'wiki query "A QUESTION" --harness claude',
    )
    command = "wiki"

    def tools(self) -> Sequence[Tool]:
        return [Tool(wiki_lint, "reads")]

    def is_key(self, variable: str, config: Config) -> bool:
        return False

    def check(self, config: Config) -> None:
        Wiki.configured(config)

    def variables(self, config: Config) -> Sequence[str]:
        return []

    def examine(self, home: Home) -> str:
        (wiki := Wiki.of(memory := latest(home))).check_writable()
        return f"Pages: {sum(map(wiki.is_page, memory.paths())):,}."

    def read_only(self, config: Config, routine: Routine) -> Mapping[str, str]:
        return {}

    def prepare(self, home: Home, writer: Writer, routine: Routine) -> Briefing:
        return Briefing()


PACK: Pack = _Wiki()
