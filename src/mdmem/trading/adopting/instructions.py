"""Tells the agent, in the rules that it reads, to trade through the desk."""

import re
from pathlib import Path
from string import Template

from mdmem.document.encoding import newline_of, with_newline
from mdmem.harness_index import INSTRUCTIONS
from mdmem.store.files.base import FileSet, as_text
from mdmem.trading.settings import TradingSettings

_TOLD = "Trade only through `mdmem trade`"  # The template's rules have these words too.


def instructed(files: FileSet, settings: TradingSettings) -> dict[str, bytes]:
    """Gives each rules file that lacks the section on trading, with that added."""
    section = Template((Path(__file__).parent / "rules.md").read_text("utf-8")).substitute(
        trade_log=settings.trade_log,
        positions=settings.positions,
        research_log=settings.research_log,
    )
    found = {path: data for path in INSTRUCTIONS if (data := files.read(path)) is not None}
    stored = {path: as_text(path, data) for path, data in found.items()}
    own = [path for path in stored if not _imports_any(stored[path].text, set(stored) - {path})]
    if not stored:
        return {INSTRUCTIONS[-1]: section.encode()}
    return {
        path: stored[path].encode(with_section(stored[path].text, section))
        for path in own or stored
        if _TOLD not in stored[path].text
    }


def with_section(text: str, section: str) -> str:
    """Adds a section after a blank line, with the line ends that the text has."""
    end = with_newline(text[-4:], "\n")
    gap = "" if not text or end.endswith("\n\n") else "\n" if end.endswith("\n") else "\n\n"
    return text + with_newline(gap + section, newline_of(text))


def _imports_any(text: str, paths: set[str]) -> bool:
    return not paths.isdisjoint(re.findall(r"(?m)^\ufeff?@(?:\./)?(\S+)\s*$", text))
