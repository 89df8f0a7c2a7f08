"""Lets a pack take over the memory that is being adopted, in the same commit."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mdmem.adopt.grants import Grants
from mdmem.config.model import CONFIG
from mdmem.config.parse import parse_config
from mdmem.errors import UsageError
from mdmem.paths import is_safe
from mdmem.run.packs.base import Takeover, check_packs, load_pack
from mdmem.store.files.base import FileSet, WithChanges, WithConfig, as_text
from mdmem.store.write.policy import is_blocked
from mdmem.store.write.transaction import Transaction


@dataclass(frozen=True, slots=True)
class TakenOver:
    """Says what a pack has changed, or in a dry run would change."""

    changed: list[str]
    details: object
    text: str


class PackRequest(NamedTuple):
    """Names the pack that is to take over, with its options."""

    pack: str
    options: dict[str, str]
    grants: Grants

    @classmethod
    def from_options(
        cls, trading: bool, broker: str | None, grants: Grants
    ) -> "PackRequest | None":
        """Checks `--trading` and `--broker`."""
        if trading and not broker:
            problem = "--trading needs the broker that holds the account, as in `--broker alpaca`."
        elif broker is not None and not trading:
            problem = "--broker goes with --trading, which puts a desk under the guardrails."
        else:
            return cls("trading", {"broker": broker}, grants) if broker else None
        raise UsageError(problem, code="bad-arguments")

    def plan(self, files: FileSet, config: bytes, root: Path) -> Takeover:
        """Asks the pack what it would change in `files`, once they have this config."""
        files = WithConfig(WithChanges(files, {CONFIG: config}), parse_config(config))
        found = load_pack(self.pack).take_over(files, self.options, self.grants.pass_env)
        check_packs(parse_config(found.changes.get(CONFIG, config)))
        changes = {_followed(root, path): data for path, data in found.changes.items()}
        for path in changes:
            if files.read(path) is None and (root / path).exists():
                raise _uncommitted(f"{path} is not committed. Commit it with git")
        return found._replace(changes=changes)

    def require_saved_table(self, saved: bytes, written: bytes) -> None:
        """Raises if the pack's table has edits, which would be neither heeded nor saved."""
        if parse_config(saved).packs.get(self.pack) != parse_config(written).packs.get(self.pack):
            raise _uncommitted(
                f"[{self.pack}] in your {CONFIG} has edits that the home branch lacks. Take them "
                "out, or commit and push them with git"
            )

    def apply(self, transaction: Transaction, root: Path) -> Takeover:
        """Adds the pack's changes to a commit. They start from what is saved, and from no edit."""
        files = WithChanges(transaction.tip, dict(transaction.files))
        found = self.plan(files, files.read(CONFIG) or b"", root)
        config = parse_config(found.changes.get(CONFIG) or files.read(CONFIG))
        for path, data in found.changes.items():
            if is_blocked(transaction.tip, path):
                raise UsageError(
                    f"Nothing was changed, because {path} is a folder or a link. Make it a file.",
                    code="not-a-file",
                )
            if why := transaction.tip.why_not_stored(path):
                raise UsageError(f"Nothing was changed. {path}: {why}.", code="not-stored")
            stored, before = as_text(path, data), files.text_if_any(path) or ""
            transaction.put(path, stored.encode(transaction.redacted(path, stored.text, before)))
        if found.changes:
            transaction.config = config
            transaction.message, transaction.rolls_over = found.message, False
        return found


def taken_over(found: Takeover) -> TakenOver:
    return TakenOver(sorted(found.changes), found.details, found.text)


def _followed(root: Path, path: str) -> str:
    """Gives the file that a link leads to, as where AGENTS.md is a link to CLAUDE.md."""
    if not (root / path).is_symlink():
        return path
    target = Path(os.path.relpath((root / path).resolve(), root.resolve())).as_posix()
    return target if is_safe(target) else path


def _uncommitted(problem: str) -> UsageError:
    return UsageError(f"Nothing was changed. {problem}, and run this again.", code="not-committed")
