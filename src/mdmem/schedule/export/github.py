"""Writes a GitHub Actions workflow. It names no routine: each wake-up is just a tick."""

import json
import math
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from mdmem.document.entry import derive_id
from mdmem.errors import UsageError, listed
from mdmem.schedule.export.cron_lines import catch_up_lines, cron_lines
from mdmem.schedule.export.minutes import agent_minutes, jobs_a_month
from mdmem.schedule.export.requirements import Export, Needs, filled
from mdmem.store.git.filters import LFS
from mdmem.store.git.repo import Repo

_GIT_CRYPT = "git-crypt"
_WATCH = "41 */3 * * *"
_LONGEST_JOB = 360  # Minutes, by GitHub's rule.
_TICK_MINUTES = 2  # To clone and to install. GitHub rounds each job up to a whole minute.
_SAFE_GRACE = 3 * 3600


def export_github(needs: Needs, repo: Repo, into: Path | None, source: str | None) -> Export:
    """Builds the workflow, with a job that ticks and one that is the watchdog."""
    crons = {
        (each, needs.zone_of(routine))
        for routine in needs.routines
        for line in cron_lines(routine, needs.memory.config.timezone, "GitHub")
        for each in (line, *catch_up_lines(line, routine.grace))
    }
    watch = next(
        each for each in (_WATCH, *(f"{m} */4 * * *" for m in range(60))) if each not in dict(crons)
    )
    stores = {
        name: "vars" if name in needs.plain else "secrets"
        for name in (*needs.model_keys, *needs.variables)
        if name.isascii()
    }
    extras = ["mcp", *needs.extras]
    if needs.memory.config.embeddings:
        extras.append("embeddings")
    installs = " && ".join(needs.installs)
    seconds = sum((each.retries + 1) * (2 * each.timeout + 600) for each in needs.routines)
    workflow = filled(
        "workflow.yml",
        **clone_blanks(needs, repo, source),
        schedule="".join(
            f'    - cron: "{cron}"\n      timezone: {json.dumps(zone)}\n'
            for cron, zone in sorted(crons)
        ),
        watch=watch,
        extras=",".join(extras),
        minutes=str(min(math.ceil(seconds / 60) + 10, _LONGEST_JOB)),
        harness=filled("harness.yml", installs=installs) if installs else "",
        sandbox=filled("user-namespaces.yml") if needs.needs_user_namespaces else "",
        variables="".join(
            f"          {name}: ${{{{ {store}.{name} }}}}\n" for name, store in stores.items()
        ),
    )
    file = workflow_file(repo, into, "mdmem")
    ticks, watches = jobs_a_month(line for line, _ in crons), jobs_a_month([watch])
    limits = filled(
        "github.md",
        jobs=f"{ticks + watches:,}",
        minutes=f"{ticks * _TICK_MINUTES + watches:,}",
        agents=f"{agent_minutes(needs):,}",
        workflow=file.name,
    )
    advice = [*_variables_advice(stores), *clone_advice(needs, source), *_run_advice(needs), limits]
    return Export({file: workflow}, advice="\n".join(advice))


def workflow_file(repo: Repo, into: Path | None, stem: str) -> Path:
    """Names a workflow. Several memories can share a repo, and GitHub reads only at its top."""
    name = f"{stem}-{derive_id(repo.prefix)[:6]}.yml" if repo.prefix else f"{stem}.yml"
    return (into or repo.top / ".github/workflows") / name


def clone_blanks(needs: Needs, repo: Repo, source: str | None) -> dict[str, str]:
    """Gives the blanks with which a workflow's job gets the memory and mdmem."""
    if "${{" in repo.prefix:
        raise UsageError(f"GitHub would take the name {repo.prefix!r} for code. Rename the folder.")
    url = json.dumps(source.replace("${{", "$ {{")) if source else "${{ vars.MDMEM_SOURCE }}"
    return {
        "folder": json.dumps(repo.prefix or ".", ensure_ascii=False),
        "lfs": json.dumps(LFS in needs.filters),
        "unlock": filled("git-crypt.yml") if _GIT_CRYPT in needs.filters else "",
        "source": url,
    }


def clone_advice(needs: Needs, source: str | None) -> Iterator[str]:
    """Yields what the owner has to do before a job can get the memory and mdmem."""
    if not source:
        yield (
            "Set the repo's variable MDMEM_SOURCE to mdmem's git URL, as in git+https://HOST/mdmem@COMMIT."
        )
    if _GIT_CRYPT in needs.filters:
        yield (
            "Add the secret GIT_CRYPT_KEY, with the output of `git-crypt export-key - | base64`. "
            "Whoever can run a workflow in the repo can then read the memory."
        )
    if others := sorted(set(needs.filters) - {LFS, _GIT_CRYPT}):
        yield f"Add a step to each job that sets up git's filters: {', '.join(others)}."


def _variables_advice(stores: dict[str, str]) -> Iterator[str]:
    secrets = ", ".join(name for name, store in stores.items() if store == "secrets")
    yield f"Commit it, push it, and add the secrets that you use to the repo: {secrets}."
    if settings := ", ".join(name for name, store in stores.items() if store == "vars"):
        yield f"Add these as the repo's variables, and not as secrets: {settings}."


def _run_advice(needs: Needs) -> Iterator[str]:
    if not needs.installs and not needs.extras:
        yield "Add a step that installs your agent, or set `harness` and export again."
    if short := [each.name for each in needs.routines if each.grace < _SAFE_GRACE]:
        yield (
            "GitHub can start every job hours late, and a slot is then missed. These have a "
            f"`grace` of under 3h: {listed(short)}. Lengthen it where a late run is better than "
            "none, and export again."
        )


def own_source() -> str | None:
    """Finds where this mdmem was installed from, if another machine could get it there too."""
    origin = json.loads(distribution("mdmem").read_text("direct_url.json") or "{}")
    commit, url = origin.get("vcs_info", {}).get("commit_id"), origin.get("url", "")
    is_public = url.startswith("https://") and "@" not in url
    return f"git+{url}@{commit}" if commit and is_public else None
