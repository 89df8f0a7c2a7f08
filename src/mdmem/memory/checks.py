"""Chooses the version of the files that `check` looks at: the working copy, or git's index."""

from contextlib import suppress
from pathlib import Path

from mdmem.check import checking
from mdmem.check.finding import Finding
from mdmem.memory.access import access
from mdmem.memory.reading import reading
from mdmem.reporting import Progress
from mdmem.store.git.location import NoRepoError


def check_files(folder: Path) -> list[Finding]:
    """Checks the working copy, and in a checkout its history too."""
    with reading(folder) as reader:
        opened = reader.opened
        repo = opened.home.repo if opened and not opened.in_workspace else None
        return checking.check(reader.files(), repo, reader.cache)


def check_staged(folder: Path) -> list[Finding]:
    """Finds the damage that git's index has and HEAD has not."""
    with access(folder) as opened, reading(folder) as reader:
        repo = opened.home.repo
        versions = (repo.staged(), repo.snapshot(repo.resolve("HEAD")))
        now, before = (reader._replace(found=each).files() for each in versions)
        found = checking.check(now, repo, reader.cache)
        return found and checking.new_findings(found, checking.check(before, repo, reader.cache))


def check_and_fix(folder: Path, progress: Progress) -> list[Finding]:
    """Repairs what can be repaired with no loss, and gives the findings that are left."""
    with suppress(NoRepoError), access(folder) as opened:  # A plain folder can be checked.
        opened.require_owner("mend the logs")
    found = check_files(folder)
    if fixable := sum(each.fixable for each in found):
        with access(folder) as opened, reading(folder) as reader:
            checking.fix(opened.home, reader.files(), found)
        found = check_files(folder)
        progress(f"Fixed {fixable - sum(each.fixable for each in found)} of {fixable}.")
    return found
