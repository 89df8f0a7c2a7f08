"""Saves the edits in a working copy, for the library, the CLI and the `save` tool."""

from dataclasses import dataclass

from mdmem.config.model import Config
from mdmem.errors import UsageError
from mdmem.memory.access import Access
from mdmem.run.conversations import note_unfinished_turns
from mdmem.run.inbox.repeats import notice_repeats
from mdmem.run.packs.base import check_packs, load_pack, packs_of
from mdmem.store.changes.checkout import save_edits
from mdmem.store.changes.views import CheckoutView
from mdmem.store.files.base import WithConfig
from mdmem.store.write.report import Refusal
from mdmem.store.write.save import SaveResult
from mdmem.store.write.transaction import Transaction


@dataclass(frozen=True, slots=True)
class SaveNote:
    """Tells of something that a save did beyond what was asked, such as redacting a key."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Save:
    """Describes what a save did."""

    commit: str | None
    """None if there was nothing to save."""
    wrote: tuple[str, ...]
    kept_out: tuple[str, ...]
    """Each change that was refused, as `path: reason`. It is still in the working copy."""
    conflicts: tuple[str, ...]
    """The files in which another writer's text stayed."""
    refusals: tuple[Refusal, ...] = ()
    """The changes of `kept_out`, each with a code."""
    notes: tuple[SaveNote, ...] = ()


def describe_save(saved: SaveResult[None]) -> Save:
    report = saved.report
    return Save(
        saved.commit,
        tuple(sorted(report.wrote)),
        tuple(map(str, report.refused)),
        tuple(report.conflicted_paths),
        tuple(report.refused),
        tuple(SaveNote(code, message) for message, code in report.notes.items()),
    )


def _refuse_gaps(opened: Access, config: Config) -> None:
    """Raises if a pack's table is being saved half-written. One that stays as it is passes."""
    saved = opened.latest().config_or_default().packs
    for pack in (load_pack(name) for name, new in config.packs.items() if new != saved.get(name)):
        if gaps := pack.gaps(WithConfig(CheckoutView(opened.home), config)):
            raise UsageError(
                " ".join(["Nothing was saved.", *gaps, pack.remedy]), code="bad-config"
            )


def save_working_copy(opened: Access, message: str | None, rules: bool) -> SaveResult[None]:
    """Saves the memory edits, and with `rules` the owner's edits to the rules too."""

    def plan(transaction: Transaction) -> None:
        transaction.message = message or ""

    consequences: list[str] = []

    def check(config: Config) -> None:
        check_packs(config)
        _refuse_gaps(opened, config)
        consequences.extend(
            e for p in packs_of(config) for e in p.consequences(opened.home, config)
        )

    if rules:
        opened.require_whole()
        opened.require_owner("change the rules")
    if opened.run:
        return opened.run.save(plan)
    opened.require_whole()
    opened.recover()
    with opened.home.repo.write_lock():
        note_unfinished_turns(opened.home, is_in_turn=opened.in_conversation)
        saved = save_edits(opened.home, message, rules, check)
    for each in consequences:
        saved.report.notes[each] = "consequence"
    notice_repeats(opened.home, saved.report.wrote)
    return saved
