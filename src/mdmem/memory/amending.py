"""Adds an amendment to a log: a correction, or one that says `done` or `withdrawn`."""

from collections.abc import Callable

from mdmem.document.entry import DONE, WITHDRAWN, Entry, fields_of, in_force
from mdmem.document.fields.edits import with_only
from mdmem.document.fields.lines import fields_in
from mdmem.document.log.append_only import amendment
from mdmem.document.log.format import Draft
from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import Access
from mdmem.memory.appending import saved_entry
from mdmem.recall.search.find import find
from mdmem.store.files.base import FileSet
from mdmem.store.write.transaction import Transaction, new_id


def amend_entry(opened: Access, entry_id: str, text: str) -> Entry:
    """Corrects the entry that has this id."""
    memory, entry = _look_up(opened, entry_id)
    is_due = fields_of(entry).open_due
    if entry.history == "withdrawn" or (entry.history == "superseded" and not is_due):
        opened.reporter.warn(
            f"{entry.id} is {entry.history}, so no run will read this amendment. To say what holds "
            "now, add an entry."
        )
    return _save(opened, memory, entry, "Amend", lambda transaction: transaction.amend(entry, text))


def close_follow_up(opened: Access, entry_id: str, text: str) -> Entry:
    """Says that a follow-up is done. If it comes back, the amendment has its next date."""
    memory, entry = _look_up(opened, entry_id, to="closed")
    fields = fields_of(entry)
    if entry.history == "withdrawn" or not (fields.open_due or "due" in fields.problems):
        why = "is done already" if fields.is_done else "has no Due line"
        why = "is withdrawn" if entry.history == "withdrawn" else why
        raise MdmemError(
            f"Nothing was changed: {entry.id} {why}. `mdmem due` lists the open follow-ups.",
            code="not-due",
        )
    if problem := fields.problems.get("every"):
        raise UsageError(
            f"Nothing was changed, because {entry.id} is to come back, and {problem} To correct "
            f'it: `mdmem amend {entry.id} "Every: week"`.',
            code="bad-field",
        )

    def add(transaction: Transaction) -> str:
        due = fields.open_due and fields.next_due(transaction.today)
        body = _labelled(f"Done for {fields.values['due'][:10]}" if due else "Done", text)
        named = fields_in(f"\n{body}", transaction.today)
        if not any(e.name == "due" and e.value > (fields.open_due or "") for e in named):
            body = with_only([], body, transaction.today)  # A date that is past is no next date.
        draft = amendment(entry, new_id(), transaction.today, body, DONE)
        next_date = {"due": due.replace("T", " ")} if due else {}
        return _add(transaction, entry, draft._replace(fields=next_date))

    return _save(opened, memory, entry, "Close", add)


def withdraw_entry(opened: Access, entry_id: str, text: str) -> Entry:
    """Withdraws an entry with its amendments, or just the amendment that has this id."""
    memory, entry = _look_up(opened, entry_id, to="withdrawn")
    target = next((each for each in entry.amendments if each.id == entry_id), entry)
    if not target.status and target not in in_force(entry):
        raise MdmemError(
            f"Nothing was changed: {target.id} is withdrawn already.", code="withdrawn-already"
        )

    def add(transaction: Transaction) -> str:
        body = _labelled(f"Withdrawn, {target.id} alone" if target.amends else "Withdrawn", text)
        return _add(
            transaction, entry, amendment(target, new_id(), transaction.today, body, WITHDRAWN)
        )

    return _save(opened, memory, entry, "Withdraw", add)


def in_words(saved: Entry, entry_id: str) -> str:
    """Says what came of the amendment `saved`, which closes or withdraws `entry_id`."""
    where = f"Saved {saved.id} in {saved.path}."
    if saved.status == DONE:
        due = fields_of(saved).values.get("due", "").replace("T", " ")
        return f"{saved.amends} is done{f', and is next due {due}' if due else ''}. {where}"
    if entry_id != saved.amends:
        return f"Only the amendment {entry_id} is withdrawn, and not {saved.amends}. {where}"
    return f"{entry_id} is withdrawn. {where}"


def _labelled(status: str, text: str) -> str:
    """Words an amendment for a person, and for a release that knows no status."""
    text = text.strip()
    return f"{status}." + ("\n\n" if "\n" in text else " ") + text if text else f"{status}."


def _look_up(opened: Access, entry_id: str, to: str | None = None) -> tuple[FileSet, Entry]:
    """Finds an entry. One that is `to` be closed or withdrawn has to be in a log of the memory."""
    if not opened.run:
        opened.home.fetch()  # The entry may be another clone's.
    # In a run, it may be one that the agent has typed, which is then saved along with it.
    memory = opened.view if opened.run else opened.latest()
    try:
        entry = find(opened.cache, memory, entry_id, opened.reporter.progress)
    except MdmemError as error:
        if error.code != "no-such-entry" or opened.run:
            raise
        typed = find(opened.cache, opened.view, entry_id, opened.reporter.progress)
        raise MdmemError(
            f"Nothing was changed: {entry_id} is in {typed.path} here, but not on "
            f"{opened.home.name}. Run `mdmem save`, or push your commits, and try again.",
            code="not-saved",
        ) from None
    config = memory.config
    if to and not (config.is_memory(entry.path) and config.kind_of(entry.path) == "log"):
        advice = (
            " Edit the file instead." if config.kind_of(entry.path) in ("page", "state") else ""
        )
        raise UsageError(
            f"Nothing was changed: {entry_id} is in {entry.path}, and only an entry of one of the "
            f"memory's logs can be {to}.{advice}",
            code="not-a-log",
        )
    return memory, entry


def _add(transaction: Transaction, entry: Entry, draft: Draft) -> str:
    transaction.add(transaction.config.log_of(entry.path), draft)
    return draft.marker.id


def _save(
    opened: Access, memory: FileSet, entry: Entry, verb: str, add: Callable[[Transaction], str]
) -> Entry:
    log = memory.config.log_of(entry.path)

    def plan(transaction: Transaction) -> str:
        if transaction.tombstones.has(entry):
            raise MdmemError(f"The owner has had {entry.id} forgotten.", code="forgotten")
        transaction.message = f"{verb} {entry.id} in {log}"
        return add(transaction)

    saved = opened.save(plan, [log])
    return opened.delivered(saved, saved_entry(saved, log, saved.value))
