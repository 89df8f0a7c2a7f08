"""Words a run's notification: what mdmem knows, what to do about it, and then the agent's words."""

import shlex

from mdmem.config.model import CONFIG
from mdmem.run.ledger.entries import PRECHECK, SPENT, UNDELIVERED, VANISHED, Run
from mdmem.run.ledger.given import Given

NOTHING_TO_REPORT = "Nothing to report."
"""The last message by which an agent chooses to send none."""

# The details of the other failures say what to put right.
_CAUSES = {
    "agent-error": "`mdmem doctor` checks the agent's set-up.",
    "no-write": "If it happens again, say in the routine what the agent is to write.",
    "unsound": "The files that were refused are as they were before.",
    "crashed": "Check that the machine was not shut down or out of memory.",
    "not-ready": "`mdmem doctor` checks what it needs.",
    "unreadable": "`mdmem check` lists what is wrong with the files.",
    PRECHECK: "A precheck exits 0 for work, and for none 1, with nothing on stderr.",
    VANISHED: "Check that machine.",
    UNDELIVERED: "Don't run it again: `mdmem sync` on that machine delivers what it wrote.",
    SPENT: f"Raise the cap in {CONFIG}, or wait for the next day or month.",
}


def notification(run: Run) -> tuple[str, str]:
    """Gives a run's title and body. They come from the ledger's text, which is already redacted."""
    # A message that reports work would be false comfort while that work is not delivered.
    message = "" if run.reason == UNDELIVERED else run.message
    known = [*run.record, *(f"Not saved: {line}" for line in run.kept_out)]
    if run.cost is not None or run.input_tokens:
        known.append(f"Cost: {run.cost_in_words}.")
    paragraphs = [run.detail, "\n".join(known), what_next(run), _settling(run)]
    said = message and f"The agent says:\n{message}"
    body = "\n\n".join(filter(None, [*paragraphs, "\n".join(run.notes), said]))
    return f"{run.routine}: {run.verdict}", body or "The agent left no message."


def is_silent(run: Run) -> bool:
    """Tells whether a run has chosen to send nothing, and has nothing on its record either."""
    words = run.message.strip("*_`\"'. \n").lower()
    is_plain = run.outcome == "ok" and not (run.record or run.dropped or run.conflicts)
    return is_plain and words == NOTHING_TO_REPORT.removesuffix(".").lower()


def what_next(run: Run) -> str:
    """Says what the owner can do about a failure."""
    if run.outcome != "failed" or run.reason in (UNDELIVERED, SPENT):
        return what_to_check(run)
    again = f", and `{command}` tries again" if (command := how_to_run_again(run)) else ""
    return f"{what_to_check(run)} `mdmem runs {run.id}` shows more{again}.".lstrip()


def what_to_check(run: Run) -> str:
    return _CAUSES.get(run.reason or "", "") if run.outcome == "failed" else ""


def how_to_run_again(run: Run) -> str:
    """Gives the command that tries a failed run again, unless a pack or a program started it."""
    is_ours = not Given.decode(run.given).recipe and run.harness != "python"
    if run.outcome != "failed" or run.reason in (UNDELIVERED, SPENT) or not is_ours:
        return ""
    scope = ["--scope", run.scope] if run.scope else []
    return shlex.join(["mdmem", *scope, "run", run.routine])


def _settling(run: Run) -> str:
    advice = "`mdmem inbox` shows what waits for you, to `answer`, `approve` or `reject` by its id."
    return advice if run.asked else ""
