"""Runs every check on one version of the files, and repairs what can be repaired."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mdmem.check.content import check_content
from mdmem.check.finding import Finding
from mdmem.check.kinds import check_kinds
from mdmem.check.notes import check_notes
from mdmem.check.rewrites import find_rewrites
from mdmem.check.routines import check_routines
from mdmem.check.standing import check_standing
from mdmem.config.model import CONFIG
from mdmem.document.log.insert import Addition
from mdmem.document.rescue.fix import conflict_lines, with_both_sides, without_duplicates
from mdmem.document.rescue.reinsert import reinsert
from mdmem.errors import UndeliveredError, UsageError, listed
from mdmem.run.packs.base import check_packs, packs_of
from mdmem.store.branch.home import HomeBranch
from mdmem.store.files.base import FileSet, WithChanges, WithConfig, as_text
from mdmem.store.files.tombstones import Tombstones
from mdmem.store.git.repo import Repo
from mdmem.store.write.erase import erase_entries
from mdmem.store.write.policy import WritePolicy, is_blocked
from mdmem.store.write.save import save
from mdmem.store.write.transaction import Transaction


def check(memory: FileSet, repo: Repo | None, cache: Path) -> list[Finding]:
    """Lists the findings by file and line. With a `repo`, its history is checked too."""
    try:
        check_packs(memory.config)
        memory = WithConfig(memory, memory.config)  # It lists the files once.
        found = [each.finding for each in find_rewrites(repo, memory)] if repo else []
    except UsageError as error:
        remedy = "Nothing else is checked until that is put right."
        return [Finding("config", CONFIG, error.line or 1, str(error), remedy)]
    found += [*check_content(memory), *check_standing(memory, cache), *check_notes(memory)]
    for pack in packs_of(memory.config):
        found += [Finding("config", CONFIG, 1, gap, pack.remedy) for gap in pack.gaps(memory)]
    found += check_kinds(memory, repo) if repo else ()
    found += check_routines(memory, repo.ignores if repo else lambda path: False)
    return sorted(found, key=lambda each: (each.path, each.line))


def new_findings(found: list[Finding], before: list[Finding]) -> list[Finding]:
    """Picks the findings that were not there before, wherever their lines have moved to."""

    def key(each: Finding) -> tuple[str, ...]:
        return each.kind, each.path, re.sub(r"\d+", "", each.message)

    old, new = Counter(map(key, before)), []
    for each in found:
        old[key(each)] -= 1
        if old[key(each)] < 0:
            new.append(each)
    return new


def fix(home: HomeBranch, memory: FileSet, findings: Sequence[Finding]) -> None:
    """Mends what is committed with a commit, and a person's unsaved file where it lies."""
    repo, checkout = home.repo, home.checkout.files
    paths = sorted({each.path for each in findings if each.fixable})
    if not paths:
        return
    with repo.write_lock():
        deleted: dict[str, list[Addition]] = {}
        for finding, entries in find_rewrites(repo, memory):
            deleted.setdefault(finding.path, []).extend(entries)
        head, tip = repo.snapshot(repo.resolve("HEAD")), repo.snapshot(home.fetch())
        # A checkout that is ahead has damage which only its owner can commit the repair of.
        is_ahead = home.checkout.operation() or not repo.contains(tip.commit, head.commit)
        edited = checkout.changed_paths()
        on_disk = [path for path in paths if is_ahead or path in edited]
        for path in (each for each in on_disk if not (repo.root / each).is_symlink()):
            data = checkout.read(path, head.read(path))
            checkout.write(
                path, _mended(memory, path, data, deleted.get(path, [])), head.node(path)
            )
        if on_disk:
            home.reporter.warn(
                f"Mended in your working copy, for you to commit: {listed(on_disk)}."
            )
        committed = [path for path in paths if path not in on_disk and not is_blocked(tip, path)]

        def plan(transaction: Transaction) -> None:
            for path in committed:
                transaction.put(
                    path, _mended(memory, path, transaction.read(path), deleted.get(path, []))
                )
            transaction.message, transaction.rolls_over = f"Mend {listed(committed)}", False

        if committed and (
            undelivered := save(home, plan, WritePolicy(config=memory.config)).undelivered
        ):
            raise UndeliveredError(undelivered)


def _mended(
    memory: FileSet, path: str, data: bytes | None, deleted: list[Addition]
) -> bytes | None:
    if deleted or (memory.config.kind_of(path) == "log" and memory.config.log_of(path) == path):
        data = _mended_log(memory, path, data, deleted)
    erased = erase_entries(WithChanges(memory, {path: data}), Tombstones(memory), [path])
    return erased.files.get(path, data)


def _mended_log(memory: FileSet, path: str, data: bytes | None, deleted: list[Addition]) -> bytes:
    stored = as_text(path, data)
    log = memory.log(path, stored.text)
    if conflict_lines(log.text):
        log = log.reparse(with_both_sides(log))
    log = log.reparse(reinsert(log, deleted))
    return stored.encode(without_duplicates(log))
