"""The objects that mdmem writes are git's own, and they are packed as they pile up."""

import os

import pytest

from support.repos import LOG


def loose(repo):
    return int(repo.git("count-objects").split()[0])


def test_git_finds_no_fault_in_what_a_save_writes(repo):
    repo.write({"memory/a/b.md": "One.\n", "memory/a.md": "Two.\n", "memory/a-é/数.md": "Three.\n"})
    repo.memory.save("Añadir\n\nA body.")
    repo.memory.append(LOG, "Text.", title="A <title>")
    assert repo.git("fsck", "--strict", "--no-dangling", "--no-progress") == ""
    assert repo.git("write-tree") == repo.git("rev-parse", "HEAD^{tree}")
    assert repo.git("log", "-1", "--format=%s", "HEAD~").strip() == "Añadir"


@pytest.mark.parametrize(("setting", "is_packed"), [("6700", True), ("0", False)])
def test_loose_objects_are_packed_unless_the_user_has_turned_that_off(repo, setting, is_packed):
    repo.git("config", "gc.auto", setting)
    repo.write({f"memory/notes/{n}.md": f"Note {n}.\n" for n in range(1500)})
    repo.git("add", ".")
    repo.git("-c", "gc.auto=0", "commit", "-qm", "Add notes")
    assert loose(repo) > 1500
    repo.memory.append(LOG, "Text.")
    assert (loose(repo) < 50) == is_packed
    assert repo.memory.entries(LOG)[-1].body == "Text."


@pytest.mark.parametrize(("shared", "umask", "others"), [(None, 0o077, 0), ("0660", 0o022, 0o040)])
def test_new_objects_are_no_more_open_than_gits_own(repo, shared, umask, others):
    if shared:
        repo.git("config", "core.sharedRepository", shared)
    before = os.umask(umask)
    try:
        repo.memory.append(LOG, "Text.")
    finally:
        os.umask(before)
    commit = repo.git("rev-parse", "HEAD").strip()
    assert (repo.root / ".git/objects" / commit[:2] / commit[2:]).stat().st_mode & 0o077 == others
