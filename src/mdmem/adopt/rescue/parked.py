"""Picks what may be taken from parked saves when no person looks at them first.

Anyone who can push a branch can make a commit look like a save. So such a save counts only if a
run could have made it.
"""

from collections.abc import Sequence

from mdmem.config.model import FORGOTTEN, INBOX, LEDGER, OWN_LOGS, Config
from mdmem.document.entry import Entry
from mdmem.run.inbox.items import EXPIRED, fields_in
from mdmem.run.ledger.entries import UNDELIVERED, dismissed_by
from mdmem.store.branch.unmerged import Branch
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.pending.backups import backups_on

OWNERS_SAVE = "its save does what only the owner may. Read `mdmem rescue` before you apply that"


def with_parked_saves(repo: Repo, tip: str, branches: Sequence[Branch]) -> list[Branch]:
    """Keeps the branches to which mdmem has copied saves that `tip` lacks."""
    found = backups_on(repo, {each.name: each.commit for each in branches}, tip)
    return [each for each in branches if any(each.name == backup.branch for backup in found)]


def changed_as_owner(config: Config, old: Snapshot, new: Snapshot) -> str | None:
    """Names a file in which a save does what no run can: change the rules, or decide something."""
    for path, _, now in new.changes_since(old):
        if not path.startswith(OWN_LOGS):
            if config.kind_of(path) == "rules":
                return path
        elif now and (log := config.log_of(path)) in (FORGOTTEN, INBOX, LEDGER):
            known = {record.entry.id for record in old.log(log).records}
            added = (each.entry for each in new.log(path).records if each.entry.id not in known)
            if any(_is_decision(log, entry) for entry in added):
                return path
    return None


def says_undelivered(log: str, entry: Entry) -> bool:
    """Tells whether an entry fails a run only because the save that has it was parked."""
    return bool(log == LEDGER and entry.amends) and fields_in(entry).get("reason") == UNDELIVERED


def _is_decision(log: str, entry: Entry) -> bool:
    if log == INBOX:
        return bool(entry.amends) and entry.status != EXPIRED
    return log == FORGOTTEN or bool(dismissed_by(entry.text))
