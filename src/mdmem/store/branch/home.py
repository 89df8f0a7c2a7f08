"""Finds the home branch, fetches it, and moves it by compare-and-swap."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, NamedTuple

from mdmem.config.model import CONFIG
from mdmem.errors import MdmemError, UsageError
from mdmem.store.branch import naming, rewinds
from mdmem.store.branch.checkout import Checkout, CheckoutBusyError
from mdmem.store.git.command import GitError, GitResult
from mdmem.store.git.remote import (
    RefMove,
    Remote,
    UnreachableError,
    has_answer,
    has_moved,
    was_outrun,
    was_refused,
)
from mdmem.store.git.repo import Repo
from mdmem.system import write_cache

if TYPE_CHECKING:
    from mdmem.store.branch.following import DefaultBranch, Merge

_HEADS = "refs/heads/"
LEASES = "refs/mdmem/locks/"
_PUSH_TRIES = 3
_LISTING_LASTS = 3600
"""Seconds for which a save takes the remote's default branch to be the one that it was."""
_DEEPENING = (50, 1000, 1_000_000)
"""How many more commits a shallow clone fetches at each try."""


class BlockedError(Exception):
    """Reports that the home branch can't be moved for now. The message is a clause on why."""


class PushRefusedError(BlockedError):
    """Reports that the remote can be read, but that it or a hook does not take a push."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"a hook or the remote refused the push ({reason})")
        self.reason = reason


class FurtherRefs(NamedTuple):
    """Holds refs that are to move in a save's own push, and without which it must not land."""

    moves: list[RefMove]
    on_landed: Callable[[], None]
    on_failed: Callable[[GitResult], None]
    """Is called if they may be why the push failed. The save is then planned again."""


class HomeBranch:
    """Stands for the remote's default branch, or without a remote the local main branch.

    If a config names another branch, it stands for that one, which follows the default branch.
    """

    def __init__(self, repo: Repo) -> None:
        self.repo, self.reporter = repo, repo.reporter
        self.remote = Remote.of(repo)
        self.checkout = Checkout(repo)
        """The working copy that the command was run in, whichever branch it is on."""
        self.fetch_error: str | None = None
        """Why the remote's branch could not be read, when it was last tried."""
        self.is_unreachable = False
        """Whether that was because the remote did not answer."""
        self.asks_remote = True
        """False for a look that can't wait for the network."""
        self._default = self._default_branch()
        self.configured = self._configured_branch()
        """The branch that a config names, if one does."""
        self.branch = self.configured or self._default
        self._is_set_up = False
        self._followed: dict[str | None, str | None] = {}
        """For each merge that `tip` gave before the branch had it, the commit that it is on."""
        self.remote = Remote.of(repo, self.branch)  # Each depends on the other.
        self.remote_branches: dict[str, str] = {}
        """The commit of each branch of the remote, when that was last asked."""
        self.remote_refs: dict[str, str] = {}
        """The same for its leases too, by their full names."""
        self.further_refs: dict[str, FurtherRefs] = {}
        """What the plan of the save in hand has asked for, by who has."""
        self.lost_race = False
        """Whether the last compare-and-swap failed because another writer was first."""
        self.push_seconds = 0.0

    @property
    def name(self) -> str:
        return f"{self.remote.name}/{self.branch}" if self.remote else self.branch

    @property
    def local_ref(self) -> str:
        return _HEADS + self.branch

    def tip(self) -> str | None:
        """Gives the commit to read and to save on, as far as this clone knows.

        It is the branch's newest, or a merge on top of that with the default branch's news.
        """
        stored = self.stored_tip()
        if not (source := self.source()):
            return stored
        from mdmem.store.branch.following import follow

        commit = follow(self.repo, self.branch, stored, source, is_asked=self._is_set_up)
        self._followed[commit] = stored
        return commit

    def source(self) -> DefaultBranch | None:
        """Gives the default branch, if the memory has a branch of its own beside it."""
        if not self.configured or (self.remote and self.branch == self._default):
            return None
        from mdmem.store.branch.following import DefaultBranch, last_followed

        name: str | None = self._default
        if not self._is_sure_of_default():
            last = (stored := self.stored_tip()) and last_followed(self.repo, stored)
            name = last.source.name if last else name if self._is_set_up else None
        folder = f"refs/remotes/{self.remote.name}/" if self.remote else _HEADS
        commit = self.repo.resolve(folder + name) if name and name != self.branch else None
        return DefaultBranch(name, commit) if name and commit else None

    def merge(self) -> Merge | None:
        """Compares the branch with the default branch, if it lies beside that."""
        if not (source := self.source()) or not (stored := self.stored_tip()):
            return None
        from mdmem.store.branch.following import Merge

        return Merge(self.repo, self.branch, stored, source)

    def set_up(self, branch: str) -> None:
        """Makes `branch` the home branch, and fetches it. If it is new, a save will create it."""
        is_known, self._is_set_up = branch == self.branch, True
        self.configured = self.branch = branch
        if self.remote and not self.is_unreachable and (self.fetch_error or not is_known):
            self.fetch()

    def fetch_if_left_out(self) -> None:
        """Fetches the memory's branch in a clone that was made without it, as by `--depth`."""
        if not self.remote:
            return
        if self.configured:
            is_wanted = not self.stored_tip()
        else:
            is_wanted = naming.is_first_look(self.repo, self.remote.name)
        if is_wanted:
            with self.fail_fast():
                self.fetch()

    def has(self, tip: str | None) -> bool:
        """Tells whether the branch itself has a commit that `tip` gave."""
        return self._followed.get(tip, tip) == tip

    def stored_tip(self) -> str | None:
        """Gives the branch's own newest commit."""
        known = self.repo.resolve(f"refs/remotes/{self.name}") if self.remote else None
        if self.remote and self.remote.is_split:  # `git fetch` puts another repo's tip there.
            seen = rewinds.last_seen(self.repo, self.name)
            known = known if self.repo.contains(known, seen) else seen
        local = None if known else self.repo.resolve(self.local_ref)
        if local and self.remote and self._is_set_up and (source := self.source()):
            return None if self.repo.contains(source.commit, local) else local
        return known or local

    def fetch(self) -> str | None:
        """Asks the remote, and gives the tip. If it can't be asked, `fetch_error` says why."""
        if self.remote and self.asks_remote:
            self._fetch_and_compare(self.remote, trusts_git=not self.remote.is_split)
        elif not self.remote and self.configured and not self.tip() and self.repo.resolve("HEAD"):
            raise UsageError(
                f"{CONFIG} names the branch {self.branch!r}, which does not exist. "
                "Create it with `mdmem init` or `mdmem adopt`, or remove that line.",
                code="no-branch",
            )
        return self.tip()

    def can_assume_tip(self) -> bool:
        """Tells whether a save may build on the known tip, which its push then checks."""
        repo, remote = self.repo, self.remote
        if not remote or not self.asks_remote or self.fetch_error or remote.was_silent:
            return False
        if self.source() or self._is_set_up or not repo.resolve(f"refs/remotes/{self.name}"):
            return False
        tip = self.stored_tip()
        if not repo.contains(tip, rewinds.last_seen(repo, self.name)):
            return False
        if repo.is_shallow and not repo.contains(tip, repo.resolve(self.local_ref)):
            return False
        if remote.on_disk:
            return remote.on_disk.run("symbolic-ref", "HEAD").text == _HEADS + self._default
        # A push does not show which branch is the default. `git clone` has seen that, too.
        for mark in (
            repo.state_dir / "listed",
            repo.common_dir / f"refs/remotes/{remote.name}/HEAD",
        ):
            with suppress(OSError):
                if 0 <= time.time() - mark.stat().st_mtime < _LISTING_LASTS:
                    return True
        return False

    def fetch_moved(self) -> str | None:
        """Does as `fetch` does when the branch is known to have moved, in fewer requests."""
        if not (self.remote and self.can_assume_tip()):
            return self.fetch()
        self._fetch_and_compare(self.remote, trusts_git=not self.remote.is_split, lists=False)
        return self.tip()

    def fail_fast(self) -> AbstractContextManager[None]:
        """Makes all the saves in a block go on at once if the remote is down."""
        return self.remote.fail_fast() if self.remote else nullcontext()

    def compare_and_swap(self, old: str | None, new: str) -> bool:
        """Moves the home branch from `old` to `new`. Returns False if it has moved meanwhile."""
        old, self.lost_race = self._followed.get(old, old), True
        if self.remote:
            return self._push(self.remote, old, new)
        try:
            return self._move_local_branch(old, new)
        except (CheckoutBusyError, GitError) as error:
            if self.stored_tip() == new:
                raise
            raise BlockedError(str(error)) from None

    def refresh_checkout(self) -> None:
        """Moves a person's checkout to the remote's tip, if it has no commit to lose by that."""
        if not self.remote:
            return  # It moved with the branch.
        local, tip = self.repo.resolve(self.local_ref), self.stored_tip()
        if not tip or local == tip:
            return
        if self.repo.contains(tip, local) or (
            local and rewinds.holds_only_settled_saves(self.repo, tip, local)
        ):
            try:
                self._move_local_branch(local, tip, only_if_checked_out=True)
            except (CheckoutBusyError, MdmemError, OSError) as error:
                self.reporter.warn(f"Your checkout was not updated: {error}.")

    def recover_checkout(self) -> None:
        """Finishes moving a checkout, if a crash cut that short."""
        with suppress(CheckoutBusyError), self.checkout.checkout_of(self.local_ref) as checkout:
            (checkout or self.checkout).recover()

    def _move_local_branch(
        self, old: str | None, new: str, only_if_checked_out: bool = False
    ) -> bool:
        with self.checkout.checkout_of(self.local_ref) as checkout:
            if checkout:
                return checkout.advance(self.local_ref, old, new)
        return only_if_checked_out or self.repo.compare_and_swap(self.local_ref, old, new)

    def _push(self, remote: Remote, old: str | None, new: str) -> bool:
        if self.fetch_error:
            raise BlockedError(self.fetch_error)
        # A plain fast-forward could bring back the commits that a rewind has just taken out.
        is_known = old and self.repo.resolve(f"refs/remotes/{self.name}") and not self._is_set_up
        further = list(self.further_refs.values())
        moves = [RefMove(self.local_ref, new, old if is_known else None)]
        moves += [move for each in further for move in each.moves]
        if not self.repo.contains(new, old):
            raise BlockedError("the save is not on top of it")  # Nothing is ever forced.
        for number in range(1, _PUSH_TRIES + 1):
            began, pushed = time.monotonic(), remote.push_all(moves, runs_hook=True)
            self.push_seconds = time.monotonic() - began
            # A try that got no answer may have landed since, and be what is in this one's way.
            if number == 1 and was_outrun(pushed, self.local_ref):
                return False
            if self._has_landed(remote, pushed, new):
                for each in further:
                    each.on_landed()
                return True
            if self.stored_tip() != old:
                return False
            if further and (has_answer(pushed) or number == _PUSH_TRIES):
                self.lost_race = False
                for each in further:
                    each.on_failed(pushed)
                return False
            if pushed.ok or was_refused(pushed):
                break
        if pushed.ok:
            raise BlockedError(f"the push was accepted, but {self.name} does not have the commit")
        raise PushRefusedError(pushed.stderr)

    def _has_landed(self, remote: Remote, pushed: GitResult, new: str) -> bool:
        """Takes the remote's word for the branch. If there is none, as when it is lost, looks."""
        has_it = ("merge-base", "--is-ancestor", new, self.local_ref)
        is_reported = has_moved(pushed, self.local_ref)
        if not is_reported or (remote.on_disk and not remote.on_disk.run(*has_it).ok):
            self._fetch_and_compare(remote, trusts_git=False)
            if self.fetch_error:
                raise BlockedError(self.fetch_error)
            return self.repo.contains(self.stored_tip(), new)
        repo, tracking = self.repo, f"refs/remotes/{self.name}"
        if not repo.contains(repo.resolve(tracking), new):  # Git moves it only for some remotes.
            repo.set_private_ref(tracking, new)
        local = None if remote.is_split else repo.resolve(self.local_ref)
        self._compare(self.name, new, [], local)
        return True

    def _fetch_and_compare(self, remote: Remote, trusts_git: bool, lists: bool = True) -> None:
        """Fetches the branch, and notes any commits that have left it.

        With `trusts_git`, all that git's own tracking ref has pointed to was once on the remote.
        """
        repo, name, tracking = self.repo, self.name, f"refs/remotes/{self.name}"
        # These are read first, or another process's newer push would seem to have been lost.
        earlier = [rewinds.last_seen(repo, name), repo.resolve(tracking) if trusts_git else None]
        local = repo.resolve(self.local_ref) if trusts_git else None
        try:
            self.is_unreachable = False
            is_there = not lists and bool(remote.fetch(self.local_ref, tracking))
            if not is_there or self._configured_branch() != self.configured:
                is_there = self._fetch(remote) or bool(self._is_set_up and self.source())
            self.fetch_error = None if is_there else self._missing(remote)
            if not self.fetch_error and repo.is_shallow:
                self._close_gap(remote, [*earlier, local])
                self._reach_fork(remote)
        except UnreachableError as error:
            self.fetch_error, self.is_unreachable = str(error), True
        if not self.fetch_error and (tip := repo.resolve(f"refs/remotes/{self.name}")):
            self._compare(name, tip, earlier, local)

    def _compare(self, name: str, tip: str, earlier: list[str | None], local: str | None) -> None:
        """Notes the tip, and which of the `earlier` commits of the branch `name` it lacks."""
        repo = self.repo
        if local and not repo.contains(tip, local):  # `git pull` may have got what has since left.
            pulled = repo.git.run("merge-base", "--fork-point", f"refs/remotes/{name}", local)
            earlier.append(pulled.text)
        if rewinds.note_tip(repo, self.name, tip, earlier if self.name == name else []):
            self.reporter.warn(f"{name} was rewound. `mdmem rescue` lists any memory that left.")

    def _close_gap(self, remote: Remote, earlier: list[str | None]) -> None:
        """Fetches the commits that `git fetch --depth` skipped, or `earlier` would seem lost."""
        repo, tip = self.repo, self.stored_tip()
        for depth in _DEEPENING:
            apart = (each for each in earlier if not repo.contains(tip, each))
            is_apart = tip and any(not repo.merge_base(tip, each) for each in apart)
            if not (tip and is_apart and repo.is_cut_off(tip)):
                return
            remote.deepen(self.local_ref, depth)
            repo.top_git.close()  # Its batch commands know the former depth.

    def _reach_fork(self, remote: Remote) -> None:
        """Deepens a shallow clone until it shows what the default branch has changed."""
        for depth in _DEEPENING:
            merge, source, tip = self.merge(), self.source(), self.stored_tip()
            if not (merge and source and tip) or (merge.last and merge.base.commit):
                return
            ends = {self.local_ref: tip, _HEADS + source.name: source.commit}
            cut = [ref for ref, commit in ends.items() if self.repo.is_cut_off(commit)]
            if not cut or (merge.base.commit and self.local_ref not in cut):
                return
            for ref in cut:
                remote.deepen(ref, depth)
            self.repo.top_git.close()

    def _fetch(self, remote: Remote) -> bool:
        """Fetches the branch, and tells whether the remote has it. Its default can change."""
        refs = remote.refs("HEAD", _HEADS + "*", naming.SIGNPOSTS + "*", LEASES + "*")
        self.remote_refs = refs
        write_cache(self.repo.state_dir / "listed", b"")
        self.remote_branches = {
            ref.removeprefix(_HEADS): commit
            for ref, commit in refs.items()
            if ref.startswith(_HEADS) and not commit.startswith("refs/")
        }
        may_guess = self._is_set_up or not self.configured or self._is_sure_of_default()
        guess = [self._default] if may_guess else []
        usual = [_HEADS + name for name in (*guess, "main", "master")]
        found = [refs.get("HEAD", ""), *filter(refs.__contains__, usual)]
        default = next((each for each in found if each.startswith(_HEADS)), None)
        if default:
            self._default = default.removeprefix(_HEADS)
        if default and self._copy(remote, self._default, refs.get(default, "")):
            folder = f"refs/remotes/{remote.name}/"
            if self.repo.target_of(folder + "HEAD") != folder + self._default:
                # This is for the commands that don't ask the remote.
                self.repo.git.run("symbolic-ref", folder + "HEAD", folder + self._default)
            if not self._is_set_up:  # The fetch may have changed it.
                self.configured = self._configured_branch() or self._discover(remote, refs)
        elif not self.configured:
            self.branch = self._default
            return False
        self.branch = self.configured or self._default
        if self.branch == self._default and default:
            return True
        return self._copy(remote, self.branch, refs.get(self.local_ref))

    def _discover(self, remote: Remote, refs: dict[str, str]) -> str | None:
        """Looks for the memory on the branches that this clone may not have fetched."""
        if not (names := naming.likely_branches(refs)):
            return None
        default = self.repo.resolve(f"refs/remotes/{remote.name}/{self._default}")
        if self.repo.snapshot(default).node(CONFIG):
            return None
        for name in names:
            self._copy(remote, name, refs[_HEADS + name])
        naming.note_branches(self.repo, names)
        return self._configured_branch()

    def _copy(self, remote: Remote, branch: str, commit: str | None) -> bool:
        """Fetches a branch, unless this clone is known to have `commit`, its tip, already."""
        tracking = f"refs/remotes/{remote.name}/{branch}"
        if commit is None or commit == self.repo.resolve(tracking):
            return commit is not None
        return remote.fetch(_HEADS + branch, tracking) is not None

    def _missing(self, remote: Remote) -> str:
        lacks = f"the remote {remote.name} has no branch {self.branch}"
        if self.source() and not self.stored_tip():
            return f"{lacks}. Create it with `mdmem init` or `mdmem adopt`"
        return (
            f"{lacks}, and mdmem never pushes your "
            f"own commits. Run `git push -u {remote.name} {self.branch}` once"
        )

    def _configured_branch(self) -> str | None:
        remote = self.remote.name if self.remote else None
        return naming.configured_branch(self.repo, remote, self._default)

    def _is_sure_of_default(self) -> bool:
        """Tells whether the default branch is known, and is not just what is checked out."""
        folder = f"refs/remotes/{self.remote.name}/" if self.remote else None
        is_remotes = folder and self.repo.target_of(folder + "HEAD") == folder + self._default
        return bool(is_remotes) or self._default in ("main", "master")

    def _default_branch(self) -> str:
        folders = [_HEADS]
        if self.remote:
            folders.insert(0, f"refs/remotes/{self.remote.name}/")
            if target := self.repo.target_of(folders[0] + "HEAD"):
                return target.removeprefix(folders[0])
        for folder in folders:
            for name in ("main", "master"):
                if self.repo.resolve(folder + name):
                    return name
        if current := self.repo.target_of("HEAD"):
            return current.removeprefix(_HEADS)
        if self.remote:
            return "main"  # Until the remote is asked.
        raise UsageError(
            f"{self.repo.root} has a detached HEAD, and no main or master branch to save to. "
            "Run `git switch BRANCH`.",
            code="no-branch",
        )
