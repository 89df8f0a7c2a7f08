"""Writes the set-up and the prompts for Claude's cloud routines, to paste into its web page."""

import json
import re
import shlex
from pathlib import Path

from mdmem.config.model import CONFIG
from mdmem.document.entry import derive_id
from mdmem.schedule.export.github import clone_advice, clone_blanks, workflow_file
from mdmem.schedule.export.minutes import jobs_a_month
from mdmem.schedule.export.requirements import Export, Needs, filled
from mdmem.store.branch.home import HomeBranch

_PUSHABLE = "claude/"
_RESCUE = "23 */3 * * *"  # No run waits for it, since each reads what the last one parked.


def export_claude(needs: Needs, home: HomeBranch, into: Path | None, source: str | None) -> Export:
    """Builds the set-up for each push rule, the workflow that one needs, and the prompts."""
    repo = home.repo
    enter = f"cd {shlex.quote('./' + repo.prefix)} && " if repo.prefix else ""
    routines = (
        filled(
            "claude-routine.md",
            name=json.dumps(routine.name, ensure_ascii=False),
            schedule=f"{' and '.join(routine.schedule)}, in {needs.zone_of(routine)}",
            command=_indented(
                f"{enter}mdmem begin --fresh-clone -- {shlex.quote(routine.name)}", 8
            ),
        )
        for routine in needs.routines
    )
    default = followed.name if (followed := home.source()) else home.branch
    file = workflow_file(repo, into, "mdmem-parked")
    workflow = filled("parked.yml", **clone_blanks(needs, repo, source), cron=_RESCUE)
    text = filled(
        "claude.md",
        install=shlex.quote(f"mdmem @ {source or 'git+https://HOST/mdmem@COMMIT'}"),
        variables=", ".join(needs.variables),
        default=default,
        home=_home_step(home, default),
        workflow=f".github/workflows/{file.name}",
        jobs=str(jobs_a_month([_RESCUE])),
    )
    advice = [f"For step B: {each}" for each in clone_advice(needs, source)]
    if b"hook claude stop" not in (needs.memory.read(".claude/settings.json") or b""):
        advice.append("Run `mdmem connect claude` first: its hooks save what a routine forgets to.")
    if needs.filters:
        advice.append(f"Have the setup script set up git's filters: {', '.join(needs.filters)}.")
    return Export({file: workflow}, "\n".join([text, *routines]), "\n".join(advice))


def _home_step(home: HomeBranch, default: str) -> str:
    """Says how to move the memory to a branch that a routine may push, with all that it has."""
    if home.branch.startswith(_PUSHABLE):
        return f"This is done: the memory is on {home.branch}. Don't protect that branch.\n"
    prefix, remote = home.repo.prefix, home.remote.name if home.remote else "origin"
    branch = f"{_PUSHABLE}memory" + (f"-{derive_id(prefix)[:6]}" if prefix else "")
    refspec = f"refs/remotes/{remote}/{home.branch}:refs/heads/{branch}"
    commands = f"mdmem sync\n{shlex.join(['git', 'push', remote, refspec])}"
    return filled(
        "claude-branch.md",
        commands=_indented(commands, 4),
        config=prefix + CONFIG,
        branch=branch,
        default=default,
    )


def _indented(text: str, spaces: int) -> str:
    return re.sub(r"(?m)^", " " * spaces, text)
