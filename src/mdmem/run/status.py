"""How the memory's operation stands, as far as this clone can tell."""

from dataclasses import dataclass

from mdmem.run.recovery import dead_runs
from mdmem.store import pending
from mdmem.store.conflicts import open_conflicts
from mdmem.store.home import Home
from mdmem.store.locks import held_locks


@dataclass(frozen=True, slots=True)
class Remark:
    kind: str
    message: str


@dataclass(frozen=True, slots=True)
class Status:
    branch: str
    commit: str | None
    findings: tuple[Remark, ...]
    """What needs someone's attention."""
    notes: tuple[Remark, ...]


def read_status(home: Home) -> Status:
    """Asks the remote, and changes nothing."""
    tip = home.fetch()
    findings = [Remark("remote", f"{_sentence(home.obstacle)}.")] if home.obstacle else []
    if waiting := pending.waiting(home.repo, tip):
        message = (
            f"Commits saved here that are not on {home.name}: {len(waiting)}. Run `mdmem sync`."
        )
        findings.append(Remark("undelivered", message))
    for entry in open_conflicts(pending.latest(home)):
        quoted = "".join(f"\n    {line}".rstrip() for line in entry.text.splitlines()[2:40] if line)
        message = (
            f"{entry.title}{quoted}\n  Make the file right, then settle it: "
            f'`mdmem amend {entry.id} "how"`.'
        )
        findings.append(Remark("conflict", message))
    for run_id in dead_runs(home):
        findings.append(Remark("dead-run", f"Run {run_id} never ended. `mdmem sync` ends it."))
    notes = [
        Remark("lock", f"{claim.lock} is locked by {claim.holder.description}.")
        for claim in held_locks(home)
    ]
    if remark := _checkout(home, tip):
        (findings if remark.kind == "diverged" else notes).append(remark)
    return Status(home.name, tip, tuple(findings), tuple(notes))


def _checkout(home: Home, tip: str | None) -> Remark | None:
    """Why the checkout does not show the home branch, if it doesn't."""
    repo = home.repo
    head, branch = repo.resolve("HEAD"), repo.target_of("HEAD")
    left = "The checkout is left alone, because"
    if operation := home.checkout.operation():
        return Remark("checkout", f"{left} {operation}.")
    if branch != home.local_ref:
        where = f"is on {branch.removeprefix('refs/heads/')}" if branch else "has a detached HEAD"
        return Remark("checkout", f"{left} it {where}. Saves go to {home.name}.")
    if head == tip:
        return None
    if repo.contains(tip, head):
        return Remark("checkout", f"The checkout is behind {home.name}. Run `mdmem sync`.")
    if repo.contains(head, tip):
        return Remark("checkout", "The checkout has commits that runs won't see. Run `git push`.")
    return Remark(
        "diverged",
        f"{left} it has diverged from {home.name}. Run `git pull --rebase`, then `git push`.",
    )


def _sentence(clause: str) -> str:
    return clause[0].upper() + clause[1:]
