"""Chooses the remote that `git push` would use, and talks to it."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mdmem.paths import slug
from mdmem.store.git.command import Git, GitResult
from mdmem.store.git.repo import Repo
from mdmem.system import replace_file

_TIMEOUT, _SHORT_TIMEOUT = 120, 20
_REST = 120
"""Seconds for which a remote that was silent is not asked again."""
_PROBE, _SUSPECT = 10, 3600
"""Seconds to wait for a remote that was silent, and for how long after that."""
_PAUSES = (0.1, 0.5)
"""Seconds before each further try of a read that has failed."""
_FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"),
    *("--recurse-submodules=no", "--refmap="),
)
_CONTENTION = (
    *("cannot lock ref", "failed to update ref", "unable to update local ref", "File exists"),
    *("incorrect old value", "reference already exists", "not our ref", "stale info"),
)
_UNCHOSEN = "REMOTE"
_SHORTEST_TOKEN = 8


class UnreachableError(Exception):
    """Reports that the remote did not answer, or would not let us read."""


class RefMove(NamedTuple):
    """Describes one ref of a push."""

    ref: str
    new: str | None
    """None deletes it."""
    expecting: str | None = None
    """The commit at which the remote must have it, or nothing if it must be absent.

    With None, it takes any fast-forward.
    """


class Remote:
    """Pushes to one place, and reads there too, even if git fetches from somewhere else."""

    def __init__(self, repo: Repo, target: str) -> None:
        """Takes a `target` as `git push` does: a remote's name or a URL. Empty is none chosen."""
        self._repo, self.target = repo, target
        self._is_named = target in _names(repo)
        self.name = target if self._is_named else slug(_bare(target)) if target else _UNCHOSEN
        self._fails_fast = False
        self._seconds_failing = 0.0
        """Seconds spent on the reads that have failed since the last answer."""
        self._cached_failure: tuple[float, GitResult] | None = None
        """Until when no request is made, and what stands for the answer to each."""
        self._first_failure: GitResult | None = None

    @classmethod
    def of(cls, repo: Repo, home: str | None = None) -> "Remote | None":
        """Finds where `git push` sends the home branch. None if that is nowhere, or this repo."""
        settings, names = repo.settings, _names(repo)
        branch = _local_branch(repo, home, names)
        keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
        if target := next(filter(None, map(settings.get, keys)), None):
            return None if target == "." else cls(repo, target)
        if "origin" in names:
            return cls(repo, "origin")
        return cls(repo, names[0] if len(names) == 1 else "") if names else None

    @cached_property
    def url(self) -> str:
        """Gives the URL at which the remote is read."""
        named = self._repo.settings.get(f"remote.{self.target}.url", self.target)
        return self._push_url or named

    @property
    def is_split(self) -> bool:
        """Tells whether `git fetch` reads from another URL than `git push` writes to."""
        return self._push_url is not None

    @cached_property
    def on_disk(self) -> Git | None:
        """Gives a git for the remote's own folder, if it is on this machine and so free to ask."""
        folder = self._repo.top / self.url.removeprefix("file://")
        return Git(folder) if self.target and os.path.isdir(folder) else None  # noqa: PTH112

    @property
    def is_silent(self) -> bool:
        """Tells whether the remote has just kept us waiting in vain, so that requests fail."""
        return self._cached_failure is not None and time.monotonic() < self._cached_failure[0]

    @property
    def was_silent(self) -> bool:
        """Tells whether the remote has lately kept some command of this clone waiting in vain."""
        with suppress(OSError):
            return time.time() - self._silence_mark.stat().st_mtime < _SUSPECT
        return False

    @property
    def _silence_mark(self) -> Path:
        return self._repo.state_dir / "silent-remote"

    @contextmanager
    def fail_fast(self) -> Iterator[None]:
        """Waits only briefly for each answer, and asks no more once a read has failed."""
        self._fails_fast = True
        try:
            yield
        finally:
            self._fails_fast, self._first_failure = False, None

    def refs(self, *patterns: str) -> dict[str, str]:
        """Lists the refs that match. A symbolic ref has its target in place of a commit."""
        done = self._read(("ls-remote", "--symref"), patterns)
        if not done.ok:
            self._first_failure = done if self._fails_fast else None
            raise self._unreachable(done)
        rows = [line.split("\t") for line in os.fsdecode(done.output).splitlines()]
        return {ref: value.removeprefix("ref: ") for value, ref in reversed(rows)}

    def fetch(self, ref: str, into: str) -> str | None:
        """Copies a ref of the remote, and gives its commit. None if the remote has no such ref."""
        for _ in range(3):
            done = self._read((*_FETCH, "--no-prune"), [f"+{ref}:{into}"], _lacks_ref)
            if done.ok:
                return self._repo.resolve(into)
            if _lacks_ref(done):
                return None
            if not is_contention(done):
                break
        raise self._unreachable(done)

    def mirror(self, into: str) -> None:
        """Copies every branch to refs under `into`, and drops those that are gone."""
        if not (done := self._read((*_FETCH, "--prune"), [f"+refs/heads/*:{into}*"])).ok:
            raise self._unreachable(done)

    def deepen(self, ref: str, commits: int) -> None:
        """Gets that much more of a ref's history, in a shallow clone."""
        if not (done := self._read((*_FETCH, "--no-prune", f"--deepen={commits}"), [ref])).ok:
            raise self._unreachable(done)

    def download(self, *refs: str) -> None:
        """Gets the objects of these refs, if they are still there, and keeps no ref to them."""
        self._read((*_FETCH, "--no-prune"), refs, _lacks_ref)

    def push(self, commit: str | None, ref: str, *, expecting: str | None = None) -> GitResult:
        """Fast-forwards a ref of the remote to `commit`, or deletes it. It is tried once.

        With `expecting`, only if it is at exactly that commit, or is absent if that is empty.
        """
        return self.push_all([RefMove(ref, commit, expecting)], runs_hook=expecting is None)

    def push_all(
        self, moves: Sequence[RefMove], *, runs_hook: bool = False, is_atomic: bool = True
    ) -> GitResult:
        """Moves several refs of the remote in one push: all of them, or none. It is tried once."""
        options = ["--porcelain", "--no-progress", "--no-follow-tags", "--recurse-submodules=no"]
        options += ["--atomic"] * (is_atomic and len(moves) > 1) + ["--no-verify"] * (not runs_hook)
        exact = (each for each in moves if each.expecting is not None)
        options += [f"--force-with-lease={each.ref}:{each.expecting}" for each in exact]
        specs = (f"{each.new or ''}:{each.ref}" for each in moves)
        return self._request("push", *options, "--", self.target, *specs)

    def try_push(self, commit: str, ref: str) -> GitResult:
        """Goes as far with a push as can be done without changing anything."""
        return self._request(
            "push", "--quiet", "--dry-run", "--no-verify", "--", self.target, f"{commit}:{ref}"
        )

    @cached_property
    def _push_url(self) -> str | None:
        """Finds the URL that pushes go to, if fetches don't go there."""
        repo, own = self._repo, f"remote.{self.target}.pushurl"
        if not any(key == own or key.endswith(".pushinsteadof") for key in repo.settings):
            return None
        # `git remote` knows only the remotes of the repo's own config, but lists any.
        name = self.target if self._is_named else self.name
        extra = [] if self._is_named else ["-c", f"remote.{name}.url={self.target}"]
        rows = re.findall(
            rf"(?m)^{re.escape(name)}\t(.*) \((fetch|push)\)", repo.git(*extra, "remote", "-v")
        )
        pushed = [url for url, use in rows if use == "push"]
        return None if any((url, "fetch") in rows for url in pushed) else next(iter(pushed), None)

    def _read(
        self,
        command: Iterable[str],
        refs: Iterable[str],
        is_answer: Callable[[GitResult], bool] = lambda done: False,
    ) -> GitResult:
        """Makes a request that changes nothing there, and repeats it if it fails quickly."""
        args = (*command, "--", self._push_url or self.target, *refs)
        pauses = [0.0] if self._seconds_failing else [*_PAUSES]  # It is known to be down.
        while True:
            began = time.monotonic()
            done = self._request(*args)
            if done.ok or is_answer(done):
                self._seconds_failing = 0
                return done
            if self.is_silent or self._first_failure or not self.target:
                return done
            self._seconds_failing += time.monotonic() - began
            if self._seconds_failing > _SHORT_TIMEOUT:  # Ssh or a proxy has a time-out of its own.
                self._cache_failure(done)
            if not pauses or self.is_silent:
                return done
            time.sleep(pauses.pop(0))

    def _request(self, *args: str) -> GitResult:
        if self._cached_failure and self.is_silent:
            return self._cached_failure[1]
        if self._first_failure or not self.target:
            return self._first_failure or GitResult(False, b"", "no remote is chosen")
        timeout, began = _SHORT_TIMEOUT if self._fails_fast else _TIMEOUT, time.monotonic()
        # Each command of a run's agent is a process of its own, and must not wait it out again.
        mark, was_silent = self._silence_mark, self.was_silent
        if was_silent and args[0] == "ls-remote":
            timeout = min(timeout, _PROBE)
        done = self._repo.git.run(*args, timeout=timeout, may_prompt=True)
        if done.ok:
            if was_silent:
                mark.unlink(missing_ok=True)
            return done
        reason = " ".join([*_rejections(done), done.stderr])
        done = done._replace(stderr=self._without_secrets(reason))
        if time.monotonic() - began >= timeout:
            self._cache_failure(done)
            if timeout == _TIMEOUT:
                with suppress(OSError):
                    replace_file(mark, b"")
        return done

    def _cache_failure(self, done: GitResult) -> None:
        self._cached_failure, self._seconds_failing = (time.monotonic() + _REST, done), 0

    def _without_secrets(self, text: str) -> str:
        """Removes the login of each URL, ours wherever it is quoted, and any other secret."""
        from urllib.parse import unquote

        from mdmem.redaction.redact import REDACTED, redact

        places = (self.target, *self._repo.settings, *self._repo.settings.values())
        logins = {found[1] for each in places if (found := re.search(r"://(\S+)@", each))}
        parts = {part for login in logins for part in (login, *login.split(":", 1))}
        tokens = {form for part in parts for form in (part, unquote(part))}
        for login in logins:  # A password can hold a slash, which ends a well-formed one.
            text = text.replace(f"://{login}@", "://")
        text = _bare(text)
        for token in sorted(tokens, key=len, reverse=True):
            if len(token) >= _SHORTEST_TOKEN:
                text = text.replace(token, REDACTED)
        return redact(re.sub(r"://[^/\s'\"]*$", "://", text))  # Stderr is cut off anywhere.

    def _unreachable(self, done: GitResult) -> UnreachableError:
        if not self.target:
            return UnreachableError(
                f"git has no remote to push it to: it could be {' or '.join(_names(self._repo))}. "
                f"Choose one with `git config remote.pushDefault {_UNCHOSEN}`"
            )
        return UnreachableError(f"the remote {self.name} can't be reached ({done.stderr})")


def is_contention(done: GitResult) -> bool:
    """Says whether git failed only because another process was moving the same ref."""
    return any(sign in done.stderr for sign in _CONTENTION)


def has_moved(done: GitResult, ref: str) -> bool:
    """Says whether the remote itself has reported that it moved a ref."""
    return _verdict(done, ref)[0] in (" ", "*", "-")


def was_outrun(done: GitResult, ref: str) -> bool:
    """Says whether a push surely changed nothing, because another had moved the ref before it."""
    flag, why = _verdict(done, ref)
    return flag == "!" and bool(re.search(r"stale info|fetch first|non-fast-forward", why))


def has_answer(done: GitResult) -> bool:
    """Tells whether a push is known to be over. After a time-out it may still land."""
    return done.ok or lacks_atomic(done) or bool(_rejections(done))


def lacks_atomic(done: GitResult) -> bool:
    return "does not support --atomic" in done.stderr


def _verdict(done: GitResult, ref: str) -> tuple[str, str]:
    """Gives the flag and the words for a ref in a push's `--porcelain` output, if it is there."""
    rows = (line.split("\t") for line in done.output.decode("utf-8", "replace").splitlines())
    return next(((r[0], r[2]) for r in rows if r[2:] and r[1].endswith(f":{ref}")), ("", ""))


def was_refused(done: GitResult) -> bool:
    """Says whether a push reached the remote, which would not have it."""
    return bool(_rejections(done)) and not is_contention(done)


def _rejections(done: GitResult) -> list[str]:
    """Gives the verdict on each ref that a push failed to move, from its `--porcelain` output."""
    return re.findall(r"(?m)^!\t.*\t(.*rejected\].*)$", done.output.decode("utf-8", "replace"))


def _lacks_ref(done: GitResult) -> bool:
    return "couldn't find remote ref" in done.stderr


def _bare(text: str) -> str:
    """Removes the user name and password from each URL in a text."""
    return re.sub(r"://[^/\s]*@", "://", text)


def _names(repo: Repo) -> list[str]:
    found = (re.fullmatch(r"remote\.(.+)\.(?:push)?url", key) for key in repo.settings)
    return list(dict.fromkeys(each[1] for each in found if each))


def _local_branch(repo: Repo, home: str | None, remotes: list[str]) -> str | None:
    """Finds the branch whose settings say where memory goes: `home`, or the likeliest one here."""
    defaults = [
        target.removeprefix(folder)
        for name in sorted(remotes, key=lambda each: each != "origin")
        if (target := repo.target_of((folder := f"refs/remotes/{name}/") + "HEAD"))
    ]
    current = (repo.target_of("HEAD") or "").removeprefix("refs/heads/")
    for name in filter(None, (home, *defaults, "main", "master", current)):
        keys = (f"branch.{name}.remote", f"branch.{name}.pushremote")
        if any(key in repo.settings for key in keys) or repo.resolve(f"refs/heads/{name}"):
            return name
    return None
