"""Tells the owner how a run went, through Apprise."""

import os
import re

from mdmem.run.ledger import Run


def notification(run: Run) -> tuple[str, str]:
    """The title and body. They come from the ledger's text, which is already redacted."""
    title = f"{run.routine}: {run.outcome}" + (f" ({run.reason})" if run.reason else "")
    # A message that reports work would be false comfort while that work is not delivered.
    message = "" if run.reason == "undelivered" else run.message
    kept_out = [f"Not saved: {line}" for line in run.kept_out]
    paragraphs = [run.detail or "", message, "\n".join([*kept_out, *run.notes])]
    return title, "\n\n".join(filter(None, paragraphs)) or "The agent left no message."


def addresses() -> list[str]:
    """The Apprise URLs in `MDMEM_NOTIFY`."""
    setting = os.environ.get("MDMEM_NOTIFY", "").strip(", \t\r\n")
    return re.split(r"[\s,]+(?=[A-Za-z][\w+.-]*://)", setting) if setting else []


def send(address: str, title: str, body: str, failed: bool) -> str | None:
    """Sends one notification. If that fails, gives a warning that keeps the URL secret."""
    import apprise

    service = address.partition("://")[0][:20] if "://" in address else "an address"
    notifier = apprise.Apprise()
    if not notifier.add(address):
        return f"MDMEM_NOTIFY has a URL that Apprise does not accept ({service}). Correct it."
    kind = apprise.NotifyType.FAILURE if failed else apprise.NotifyType.SUCCESS
    if not notifier.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        return f"The notification could not be sent ({service})."
    return None


def notify(run: Run) -> list[str]:
    """Notifies every address, and gives warnings. A notifier that is down never fails a run."""
    title, body = notification(run)
    failed = run.outcome == "failed"
    return [warning for each in addresses() if (warning := send(each, title, body, failed))]
