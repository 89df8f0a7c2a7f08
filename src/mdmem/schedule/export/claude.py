"""The set-up and the prompts for Claude's cloud routines, which are made on its web page."""

import json
import re
import shlex

from mdmem.schedule.export.needs import Export, Needs, filled


def export_claude(needs: Needs, source: str | None) -> Export:
    routines = (
        filled(
            "claude-routine.md",
            name=json.dumps(routine.name, ensure_ascii=False),
            schedule=f"{' and '.join(routine.schedule)}, in {needs.zone_of(routine)}",
            command=_indented(f"mdmem begin -- {shlex.quote(routine.name)}"),
        )
        for routine in needs.routines
    )
    requirement = f"mdmem @ {source or 'git+https://HOST/mdmem@COMMIT'}"
    text = filled(
        "claude.md", install=shlex.quote(requirement), variables=", ".join(needs.variables)
    )
    is_connected = b"hook claude stop" in (needs.memory.read(".claude/settings.json") or b"")
    advice = (
        ""
        if is_connected
        else "Run `mdmem connect claude` first: its hooks save what a routine forgets to."
    )
    return Export(text="\n".join([text, *routines]), advice=advice)


def _indented(text: str) -> str:
    return re.sub(r"(?m)^", " " * 8, text)
