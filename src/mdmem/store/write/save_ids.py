"""Tells one save from another, whichever commit it has been copied to."""

import re

from mdmem.document.entry import MARKER
from mdmem.store.git.history import LEASED
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.archive_ids import archive_with

SAVE = "Mdmem-Save"
"""The trailer that names a save to a remote. It stays when the commit is rebased or squashed."""

_ID_LENGTH = 12


def trailer(repo: Repo, commit: str, key: str) -> str | None:
    """Gives the value of one of mdmem's trailers in a commit."""
    trailers = repo.objects.content(commit).rstrip().rpartition(b"\n\n")[2]
    found = re.search(rf"(?m)^{key}: (.*)$", trailers.decode("utf-8", "replace"))
    return found[1] if found else None


def save_id(repo: Repo, commit: str) -> str:
    """Gives a save's id. For one that was made with no id, it is the start of the commit's."""
    return trailer(repo, commit, SAVE) or commit[:_ID_LENGTH]


def delivered(repo: Repo, tip: str | None, since: str | None = None) -> set[str]:
    """Lists the ids of the saves in the history of `tip`, leaving out that of `since`."""
    if not tip or tip == since:
        return set()
    commits = [tip, f"^{since}"] if since else [tip]
    messages = repo.git("log", "--no-show-signature", "--format=%B", *commits, "--")
    return ids_in(messages)


def ids_in(messages: str) -> set[str]:
    """Lists the saves that commit messages name. A rescue names those that it brought in, too."""
    return set(re.findall(rf"(?m)^\s*{SAVE}: (\w+)\s*$", messages))


def has_entry(repo: Repo, memory: Snapshot, log: str, entry_id: str) -> bool:
    """Says whether a log or its archive has the entry that mdmem wrote with this id."""
    if entry_id in _entry_ids(memory, log):
        return True
    return bool(archive_with(memory, log, entry_id, repo.state_dir / "markers"))


def seems_merged(repo: Repo, commit: str, memory: Snapshot) -> bool:
    """Says whether `memory` has a save's content, for where its history lacks the save's id."""
    old, new = repo.before(commit), repo.snapshot(commit)
    config, paths = memory.config_or_default(), repo.changed_in(commit)
    logs = (path for path in paths if config.kind_of(path) == "log" and config.log_of(path) == path)
    added = [(log, each) for log in logs for each in _entry_ids(new, log) - _entry_ids(old, log)]
    if added:
        return all(has_entry(repo, memory, log, entry_id) for log, entry_id in added)
    is_same = all(new.node(path) == memory.node(path) for path in paths)
    return is_same and not trailer(repo, commit, LEASED)


def _entry_ids(memory: Snapshot, log: str) -> set[str]:
    return {found[1] for found in MARKER.finditer(memory.text_if_any(log) or "")}
