"""Tells the owner how a run went, through Apprise.

A notification is queued on disk before it is sent, so one that a crash or an outage held up goes
out with a later command. A crash just after sending can make it arrive twice.
"""

import hashlib
import json
import os
import re
from pathlib import Path

from mdmem.run.ledger import Run
from mdmem.run.routine import Routine
from mdmem.store.repo import Repo
from mdmem.system import FileLock, replace_file


def notification(run: Run) -> tuple[str, str]:
    """The title and body. They come from the ledger's text, which is already redacted."""
    title = f"{run.routine}: {run.outcome}" + (f" ({run.reason})" if run.reason else "")
    # A message that reports work would be false comfort while that work is not delivered.
    message = "" if run.reason == "undelivered" else run.message
    kept_out = [f"Not saved: {line}" for line in run.kept_out]
    paragraphs = [run.detail or "", message, "\n".join([*kept_out, *run.notes])]
    return title, "\n\n".join(filter(None, paragraphs)) or "The agent left no message."


def outcomes_to_tell(routine: Routine) -> list[str]:
    return ["failed", *["ok"] * routine.notifies_always] if addresses() else []


def addresses() -> list[str]:
    """The Apprise URLs in `MDMEM_NOTIFY`."""
    setting = os.environ.get("MDMEM_NOTIFY", "").strip(", \t\r\n")
    return re.split(r"[\s,]+(?=[A-Za-z][\w+.-]*://)", setting) if setting else []


def owe(repo: Repo, run: Run) -> None:
    """Queues the notification for a run that is saved."""
    owe_message(repo, run.id, *notification(run), failed=run.outcome != "ok")


def owe_message(repo: Repo, name: str, title: str, body: str, *, failed: bool) -> None:
    note = {"title": title, "body": body, "failed": failed, "sent": []}
    replace_file(repo.private / "owed" / f"{name}.json", json.dumps(note).encode(), durable=True)


def is_owing(repo: Repo) -> bool:
    return any(repo.private.glob("owed/*.json"))


def send_owed(repo: Repo) -> list[str]:
    """Sends the queue, oldest first, and gives warnings. A notifier that is down fails nothing."""
    warnings: dict[str, str] = {}
    turn = FileLock(repo.private / "owed.lock")
    if addresses() and turn.acquire(timeout=30):
        try:
            queue = sorted(
                repo.private.glob("owed/*.json"), key=lambda file: file.stat().st_mtime_ns
            )
            for file in queue:
                _send_queued(file, warnings)
        finally:
            turn.release()
    return list(warnings.values())


def _send_queued(file: Path, warnings: dict[str, str]) -> None:
    try:
        note, queued = json.loads(file.read_bytes()), file.stat().st_mtime_ns
    except ValueError:
        warnings[file.name] = f"The notification {file.stem} was damaged, and is not sent."
        file.unlink()
        return
    digests = {hashlib.sha256(os.fsencode(url)).hexdigest(): url for url in addresses()}
    for digest, url in digests.items():
        if digest in note["sent"] or url in warnings:
            continue
        if warning := send(url, note["title"], note["body"], note["failed"]):
            warnings[url] = f"{warning} The next save or tick tries again."
        else:
            note["sent"].append(digest)
    if digests.keys() <= set(note["sent"]):
        file.unlink()
    else:
        replace_file(file, json.dumps(note).encode(), durable=True)
        os.utime(file, ns=(queued, queued))


def refusal_of(address: str) -> str | None:
    """A warning if Apprise does not accept a URL. Like `send`'s, it keeps the URL secret."""
    import apprise

    if apprise.Apprise().add(address):
        return None
    return f"MDMEM_NOTIFY has a URL that Apprise does not accept ({_service(address)}). Correct it."


def send(address: str, title: str, body: str, failed: bool) -> str | None:
    """Sends one notification, or gives a warning."""
    import apprise

    notifier = apprise.Apprise()
    if not notifier.add(address):
        return refusal_of(address)
    kind = apprise.NotifyType.FAILURE if failed else apprise.NotifyType.SUCCESS
    if not notifier.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        return f"The notification could not be sent ({_service(address)})."
    return None


def _service(address: str) -> str:
    return address.partition("://")[0][:20] if "://" in address else "an address"
