"""Keeps a clone small. Each save stores a whole new copy of its log, until git packs them."""

from mdmem.store.git.repo import Repo


def pack_if_due(repo: Repo, commit: str) -> None:
    if commit.startswith("00"):  # Now and then, as porcelain would after each commit.
        repo.git.run("gc", "--auto", "--quiet")
