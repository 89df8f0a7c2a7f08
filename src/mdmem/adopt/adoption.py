"""Adopts a memory: commits a config for it as it is. Only a pack that takes over changes more."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mdmem.adopt.examine import Adoption, examine, worth_granting
from mdmem.adopt.grants import Grants, with_grants
from mdmem.adopt.survey import Skipped
from mdmem.adopt.takeover import PackRequest, taken_over
from mdmem.config.model import CONFIG, LEDGER
from mdmem.config.parse import parse_config
from mdmem.errors import UndeliveredError, UsageError
from mdmem.redaction.redact import redact, secrets_in
from mdmem.run.packs.base import Takeover
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.checkout import AGENTS_EDIT, rules_edited_by_agents, unseen_work
from mdmem.store.changes.views import CheckoutView
from mdmem.store.files.base import FileSet, WithChanges, as_text
from mdmem.store.files.folder import Folder
from mdmem.store.git.command import Git
from mdmem.store.git.ignored import ignored_once_in_git, ignored_paths
from mdmem.store.git.repo import Repo
from mdmem.store.setup.create import init_git
from mdmem.store.setup.memory_branch import (
    advice_if_refused,
    check_branch_name,
    choose_branch,
    publish_branch,
)
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.save import save
from mdmem.store.write.transaction import Transaction

_NO_GRANTS = Grants()
_HAS_SECRET = "it holds a secret, so it is not committed. See `mdmem check`"
_NOT_TEXT = "it is a link or not text. Commit it with git if you want it"


def adopt_folder(
    root: Path,
    dry_run: bool,
    grants: Grants = _NO_GRANTS,
    branch: str | None = None,
    request: PackRequest | None = None,
) -> Adoption:
    """Adopts a folder that is not under git, and makes it a repo."""
    if root == Path.home() or root == root.parent:
        raise UsageError(f"{root} is too much to adopt. Name your notes' folder with `-C DIR`.")
    check_branch_name(branch, Git(root))
    ignored = ignored_once_in_git(root)
    files = Folder(root, without=ignored)
    found = examine(files, root, None, grants, ignored, request)
    if request:  # It may refuse, and then the folder must not have become a repo.
        found = _with_takeover(found, request.plan(files, found.config.encode(), root))
    if dry_run:
        return found
    init_git(root, branch or parse_config(found.config.encode()).branch)
    with Repo(root) as repo:
        return adopt_repo(HomeBranch(repo), dry_run, grants, branch, request)


def adopt_repo(
    home: HomeBranch,
    dry_run: bool,
    grants: Grants = _NO_GRANTS,
    branch: str | None = None,
    request: PackRequest | None = None,
) -> Adoption:
    """Commits a config if the repo has none, on `branch` if given, and adds `grants` to it."""
    with home.fail_fast():
        is_beside = choose_branch(home, branch)
        if not (home.tip() if home.remote else home.fetch()):
            home.remote = None  # The first push is the person's.
        ignored = ignored_paths(home.repo.git, "*.md")
        if is_beside and _lacks_own_config(home):
            found = _examine_for_branch(home, grants, ignored, request)
            if request and dry_run:
                found = _preview(home, found, request, found.config.encode())
            found = found if dry_run else _commit_to_branch(home, found, request)
        else:
            found = examine(CheckoutView(home), home.repo.root, home, grants, ignored, request)
            saved = latest(home).read(CONFIG)
            if request and saved is not None:
                request.require_saved_table(saved, found.config.encode())
            if request and dry_run:
                config = found.config.encode() if saved is None else with_grants(saved, grants)
                found = _preview(home, found, request, config)
            elif found.is_new and not dry_run:
                found = _commit(home, found, grants, request)
            elif (grants or request) and not dry_run:
                found = _grant(home, found, grants, request)
            if branch and is_beside and not dry_run:
                publish_branch(home, None)
    if is_beside and (source := home.source()):
        note = f"The memory's branch is {home.name}. Runs take code and rules from {source.name}."
        found = replace(found, notes=[*found.notes, note])
    if not dry_run:
        home.reporter.warn(*unseen_work(home, latest(home)))
    return found


def _preview(home: HomeBranch, found: Adoption, request: PackRequest, config: bytes) -> Adoption:
    """Adds what the pack would change in the saved memory, or in the files of a first commit."""
    files = latest(home) if home.tip() else CheckoutView(home)
    return _with_takeover(found, request.plan(files, config, home.repo.root))


def _with_takeover(found: Adoption, takeover: Takeover) -> Adoption:
    data = takeover.changes.get(CONFIG, found.config.encode())
    config = parse_config(data)
    return replace(
        found,
        config=as_text(CONFIG, data).text,
        granted=Grants.of(config),
        suggested=worth_granting(found.suggested, config),
        takeover=taken_over(takeover),
    )


def _lacks_own_config(home: HomeBranch) -> bool:
    """Tells whether the memory's branch is new, or has no more than a config that names it."""
    stored = home.repo.snapshot(home.stored_tip())
    return not stored.config.branch or not (stored.config.files or stored.node(LEDGER))


def _examine_for_branch(
    home: HomeBranch, grants: Grants, ignored: list[str], request: PackRequest | None
) -> Adoption:
    """Examines the repo under the config that the memory's branch is to get.

    That is the owner's. If theirs gives no file a kind, it is laid over the one that is proposed.
    """
    from mdmem.store.files.merge_config import merge_config, with_branch

    files, root = CheckoutView(home), home.repo.root
    data, notes = latest(home).read(CONFIG) or b"", list[str]()
    if (written := _written_config(home)) is not None:
        data = merge_config(home.repo.head().read(CONFIG), data, written) if data else written
    if not (parse_config(data).files or latest(home).node(LEDGER)):
        try:
            guess = examine(WithChanges(files, {CONFIG: None}), root, home, _NO_GRANTS, ignored)
            data, notes = merge_config(None, guess.config.encode(), data), guess.notes
        except UsageError as error:
            if error.code != "nothing-to-adopt":
                raise
            notes = [str(error)]
    files_with_config = WithChanges(files, {CONFIG: with_branch(data, home.branch)})
    found = examine(files_with_config, root, home, grants, ignored, request)
    is_new = not home.stored_tip() or latest(home).read(CONFIG) != found.config.encode()
    return replace(found, notes=list(dict.fromkeys([*notes, *found.notes])), is_new=is_new)


def _written_config(home: HomeBranch) -> bytes | None:
    """Reads the working copy's config, unless that could bring in edits that were not meant."""
    committed = home.repo.head().read(CONFIG)
    written = home.checkout.files.read(CONFIG, committed)
    is_meant = parse_config(written).branch or not latest(home).node(CONFIG)
    return written if is_meant else None


def _commit_to_branch(home: HomeBranch, found: Adoption, request: PackRequest | None) -> Adoption:
    """Saves the config on the memory's own branch, which that may create."""
    if CONFIG in rules_edited_by_agents(home):
        raise UsageError(f"Nothing was adopted, because of {CONFIG}: {AGENTS_EDIT}.")
    data, before, written = found.config.encode(), latest(home).read(CONFIG), _written_config(home)

    def plan(transaction: Transaction) -> Takeover | None:
        if transaction.read(CONFIG) == before:  # Or another clone has just adopted it.
            transaction.put(CONFIG, data)
            transaction.message, transaction.rolls_over = "Adopt this memory", False
        return request.apply(transaction, home.repo.root) if request else None

    saved = save(home, plan, WritePolicy(config=parse_config(data)), queue_if_blocked=False)
    publish_branch(home, written)
    found = _with_takeover(found, saved.value) if saved.value else found
    return replace(found, commit=saved.commit or (home.tip() if found.is_new else None))


def _commit(
    home: HomeBranch, found: Adoption, grants: Grants, request: PackRequest | None
) -> Adoption:
    """Saves a repo's first config."""
    files, own = CheckoutView(home), home.repo.snapshot(home.repo.resolve(home.local_ref))
    if home.remote and own.node(CONFIG):  # A second one would be in the way of their push.
        raise UsageError(
            f"Your {home.branch} has an {CONFIG} that {home.name} lacks, so it needs no adopting. "
            "Run `git pull --rebase`, then `git push`.",
            code="config-not-pushed",
        )
    if home.repo.ignores(CONFIG):
        raise UsageError(
            f"Git ignores {CONFIG}, so it can't be committed. Add the line `!{CONFIG}` to "
            ".gitignore, and run `mdmem adopt` again.",
            code="config-ignored",
        )
    by_agent = [path for path in rules_edited_by_agents(home) if path == CONFIG or not home.tip()]
    if by_agent:
        raise UsageError(f"Nothing was adopted, because of {by_agent[0]}: {AGENTS_EDIT}.")
    data = with_grants(files.read(CONFIG) or found.config.encode(), grants)
    if home.configured:
        from mdmem.store.files.merge_config import with_branch

        data = with_branch(data, home.branch)
    first, left_out = _first_commit(files, found, home.repo.root) if not home.tip() else ({}, [])

    def plan(transaction: Transaction) -> None:
        if not transaction.tip.node(CONFIG):
            transaction.files.update({**first, CONFIG: data})
            transaction.message, transaction.rolls_over = "Adopt this memory", False

    found = replace(found, skipped=[*found.skipped, *left_out])
    return _save(home, plan, WritePolicy(config=parse_config(data)), found, request)


def _grant(
    home: HomeBranch, found: Adoption, grants: Grants, request: PackRequest | None
) -> Adoption:
    """Adds grants to the saved config. Edits that the owner has not committed stay out."""

    def plan(transaction: Transaction) -> None:
        saved = transaction.read(CONFIG) or b""
        if (granted := with_grants(saved, grants)) != saved:
            transaction.put(CONFIG, granted)
            transaction.message, transaction.rolls_over = f"Grant {grants.as_options()}", False

    return _save(home, plan, WritePolicy(), found, request)


def _save(
    home: HomeBranch,
    plan: Callable[[Transaction], None],
    policy: WritePolicy,
    found: Adoption,
    request: PackRequest | None,
) -> Adoption:
    def whole_plan(transaction: Transaction) -> Takeover | None:
        plan(transaction)
        return request.apply(transaction, home.repo.root) if request else None

    saved = save(home, whole_plan, policy)
    found = _with_takeover(found, saved.value) if saved.value else found
    found = replace(found, commit=saved.commit)
    if saved.undelivered:
        raise UndeliveredError(saved.undelivered + advice_if_refused(home), found)
    return found


def _first_commit(
    files: FileSet, found: Adoption, root: Path
) -> tuple[dict[str, bytes | None], list[Skipped]]:
    """Gathers the memory itself for a repo's first commit, since no run would see it otherwise."""
    first, left_out = {}, []
    secrets = secrets_in(os.environ, parse_config(found.config.encode()))
    for path in (each.path for each in found.files):
        text = files.text_if_any(path)
        if text and redact(text, secrets) != text:
            left_out.append(Skipped(path, _HAS_SECRET))
        elif (root / path).is_symlink() or text is None:
            left_out.append(Skipped(path, _NOT_TEXT))
        else:
            first[path] = files.read(path)
    return first, left_out
