"""A person's uncommitted edits: saving them, and saying what a run will not see of them."""

from mdmem.errors import MdmemError
from mdmem.store import pending
from mdmem.store.apply import Edit, apply_edits
from mdmem.store.config import CONFIG, parse_config
from mdmem.store.files import ContentError
from mdmem.store.home import Home
from mdmem.store.paths import listed
from mdmem.store.permissions import Writer
from mdmem.store.snapshot import Snapshot
from mdmem.store.stage import Refusal, Stage
from mdmem.store.write import Saved, save

_UNMERGED = ("DD", "AU", "UD", "UA", "DU", "AA", "UU")


def save_edits(home: Home, message: str | None, rules: bool) -> Saved[None]:
    """Saves the memory edits in the working copy, and with `rules` those to the rules too."""
    repo, worktree = home.repo, home.checkout.worktree
    with repo.writing():
        home.recover_checkout()
        changed = worktree.changed_paths()
        if operation := home.checkout.operation():
            raise MdmemError(f"Nothing was saved, because {operation}. Then save again.")
        if unmerged := [path for path, status in changed.items() if status in _UNMERGED]:
            raise MdmemError(
                f"Nothing was saved, because git has an unresolved conflict in {unmerged[0]}. "
                "Resolve it, `git add` the file, and save again."
            )
        head = repo.snapshot(repo.resolve("HEAD"))
        writer = Writer()
        if rules:
            home.fetch()
            new_config = worktree.read(CONFIG, None) if CONFIG in changed else None
            config = parse_config(new_config) if new_config else pending.latest(home).config
            writer = Writer(config=config)
        found: dict[str, Edit | Refusal | None] = {}

        def plan(stage: Stage) -> None:
            for path in changed:
                if path not in found and stage.config.kind_of(path):
                    found[path] = _edit(home, head, path)
            edits = [each for each in found.values() if each]
            apply_edits(stage, edits)
            refused = {refusal.path for refusal in stage.report.refused}
            for edit in edits:
                if isinstance(edit, Edit) and edit.path not in refused:
                    worktree.note_saved(edit.path, head.node(edit.path), edit.after)
            stage.message = message or ""

        saved = save(home, plan, writer)
        if not saved.undelivered and repo.resolve("HEAD") == saved.snapshot.commit:
            _restore(home, saved.snapshot, list(found))
        worktree.remember()
    return saved


def _edit(home: Home, head: Snapshot, path: str) -> Edit | Refusal | None:
    worktree = home.checkout.worktree
    if (home.repo.root / path).is_symlink():
        return Refusal(path, "it is a link. Commit it with git if you want it")
    try:
        committed = head.read(path)
        after = worktree.read(path, committed)
    except ContentError as error:
        return Refusal(path, str(error).removesuffix("."))
    before = worktree.saved_version(path, head.node(path), default=committed)
    return None if after in (before, committed) else Edit(path, before, after)


def _restore(home: Home, head: Snapshot, paths: list[str]) -> None:
    """Puts back the files whose saved edit changed nothing, such as a log that was only trimmed."""
    worktree = home.checkout.worktree
    for path in paths:
        node = head.node(path)
        saved = worktree.saved_version(path, node, default=b"\0")
        if saved != b"\0" and worktree.read(path, head.read(path)) == saved:
            worktree.write(path, head.read(path), node)
            worktree.forget_saved([path])


def unseen_work(home: Home, memory: Snapshot) -> list[str]:
    """Warnings about memory and rules that are in this checkout, but not on the home branch."""
    repo, warnings = home.repo, []
    head = repo.snapshot(repo.resolve("HEAD"))
    config = memory.config_or_default()
    changed = filter(config.kind_of, home.checkout.worktree.changed_paths())
    if paths := [path for path in changed if _edit(home, head, path)]:
        flag = " --rules" if any(config.kind_of(path) == "rules" for path in paths) else ""
        warnings.append(
            f"A run reads what is committed, so it won't see the uncommitted edits to "
            f"{listed(paths)}. `mdmem save{flag}` saves them."
        )
    for commit in dict.fromkeys([head.commit, repo.resolve(home.local_ref)]):
        if commit and (tip := home.tip()) and not repo.contains(tip, commit):
            count = repo.git("rev-list", "--count", commit, f"^{tip}")
            on_branch = home.remote and commit == repo.resolve(home.local_ref)
            what, remedy = ("unpushed", "Push") if on_branch else ("unmerged", "Merge")
            warnings.append(
                f"A run reads {home.name}, so it won't see this checkout's {what} commits "
                f"({count}). {remedy} them with git."
            )
    return warnings
