"""Talks to the remote."""

import os
import time

from mdmem.store.git import Outcome
from mdmem.store.repo import Repo
from mdmem.store.secrets import redact

_TIMEOUT, _SHORT_TIMEOUT = 120, 20
_FETCH = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-prune")
_CONTENTION = (
    *("cannot lock ref", "failed to update ref", "unable to update local ref", "File exists"),
    *("incorrect old value", "reference already exists", "not our ref", "stale info"),
)


class UnreachableError(Exception):
    """The remote did not answer, or would not let us read."""


class Remote:
    """One of the repo's remotes."""

    def __init__(self, repo: Repo, name: str) -> None:
        self._repo = repo
        self.name = name
        self.is_impatient = False
        """Whether to wait only briefly, and once that has been in vain, not at all."""
        self.silence: Outcome | None = None

    @classmethod
    def of(cls, repo: Repo) -> "Remote | None":
        """`origin`, or else the remote that main or master tracks, or else the first."""
        keys = (key for key in repo.settings if key.startswith("remote.") and key.endswith(".url"))
        names = [key.removeprefix("remote.").removesuffix(".url") for key in keys]
        tracked = [repo.settings.get(f"branch.{branch}.remote") for branch in ("main", "master")]
        return next((cls(repo, n) for n in ("origin", *tracked, *names) if n and n in names), None)

    def refs(self, *patterns: str) -> dict[str, str]:
        """The remote's refs that match. A symbolic ref has its target in place of a commit."""
        done = self._talk("ls-remote", "--symref", "--", self.name, *patterns)
        if not done.ok:
            raise self._unreachable(done)
        rows = [line.split("\t") for line in os.fsdecode(done.output).splitlines()]
        return {ref: value.removeprefix("ref: ") for value, ref in reversed(rows)}

    def fetch(self, ref: str, into: str) -> str | None:
        """Copies a ref of the remote, and gives its commit. None if the remote has no such ref."""
        for _ in range(5):
            args = ("--recurse-submodules=no", "--refmap=", "--", self.name, f"+{ref}:{into}")
            done = self._talk("fetch", *_FETCH, *args)
            if done.ok:
                return self._repo.resolve(into)
            if "couldn't find remote ref" in done.complaint:
                return None
            if not is_contention(done):
                break
            time.sleep(0.05)
        raise self._unreachable(done)

    def mirror(self, into: str) -> None:
        """Copies every branch to refs under `into`, and drops those that are gone."""
        options = (*(each for each in _FETCH if each != "--no-prune"), "--prune", "--refmap=")
        done = self._talk(
            "fetch", *options, "--recurse-submodules=no", "--", self.name, f"+refs/heads/*:{into}*"
        )
        if not done.ok:
            raise self._unreachable(done)

    def download(self, ref: str) -> None:
        """Gets the objects of a ref, if it is still there, and keeps no ref to them."""
        self._talk("fetch", *_FETCH, "--recurse-submodules=no", "--refmap=", "--", self.name, ref)

    def push(self, commit: str | None, ref: str, *, expecting: str | None = None) -> Outcome:
        """Fast-forwards a ref of the remote to `commit`, or deletes it.

        With `expecting`, only if it is at exactly that commit, or is absent if that is empty.
        """
        options = ["--quiet", "--no-follow-tags", "--recurse-submodules=no"]
        if expecting is not None:
            options += [f"--force-with-lease={ref}:{expecting}", "--no-verify"]
        return self._talk("push", *options, "--", self.name, f"{commit or ''}:{ref}")

    def try_push(self, commit: str, ref: str) -> Outcome:
        """Goes as far with a push as can be done without changing anything."""
        return self._talk(
            "push", "--quiet", "--dry-run", "--no-verify", "--", self.name, f"{commit}:{ref}"
        )

    @property
    def url(self) -> str:
        return self._repo.settings[f"remote.{self.name}.url"]

    def _talk(self, *args: str) -> Outcome:
        timeout = _SHORT_TIMEOUT if self.is_impatient else _TIMEOUT
        done = self.silence or self._repo.git.attempt(*args, timeout=timeout, may_prompt=True)
        if self.is_impatient and not done.ok and args[0] == "ls-remote":
            self.silence = done
        return done._replace(complaint=redact(done.complaint))

    def _unreachable(self, done: Outcome) -> UnreachableError:
        return UnreachableError(f"the remote {self.name} can't be reached ({done.complaint})")


def is_contention(done: Outcome) -> bool:
    """Whether git failed only because another process was moving the same ref."""
    return any(sign in done.complaint for sign in _CONTENTION)


def was_refused(done: Outcome) -> bool:
    """Whether trying the same push again would be pointless."""
    return "rejected]" in done.complaint and not is_contention(done)
