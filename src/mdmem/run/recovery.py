"""Finishes the runs whose runner died."""

import datetime as dt

from mdmem.errors import MdmemError
from mdmem.harness import last_message
from mdmem.harness.turn import Failure
from mdmem.run.ending import clear_up, end_run
from mdmem.run.ledger import Run
from mdmem.run.notify import send_owed
from mdmem.run.record import Record
from mdmem.run.session import Session
from mdmem.store.home import Home
from mdmem.system import end_orphans

_CRASHED = Failure("crashed", "Its runner died. What the agent had written by then is saved.")


def dead_runs(home: Home) -> list[str]:
    """The ids of the runs that began in this clone, and whose runner is gone."""
    ids = sorted(path.name for path in home.repo.private.glob("live/*"))
    return [run_id for run_id in ids if not Record(home.repo, run_id).alive.is_held()]


def recover(home: Home) -> None:
    """Saves each dead run as a failed one, and sends the notifications that are owed."""
    for run_id in dead_runs(home):
        _recover(home, run_id)
    home.warnings += send_owed(home.repo)


def is_unrecovered(home: Home, run_id: str) -> bool:
    """For a waiter that finds a lock's holder dead: recovers it, unless another command is."""
    alive = Record(home.repo, run_id).alive
    if alive.path.exists():
        _recover(home, run_id)
    return alive.path.exists()


def _recover(home: Home, run_id: str) -> None:
    record = Record(home.repo, run_id)
    with home.repo.writing():  # A run that is just beginning holds this.
        if not record.alive.acquire():
            return
    try:
        if not record.exists():
            record.close()
            return
        session = Session(home, record.terms())
        run = _save(session)
        clear_up(session, run)
        if run.reason == _CRASHED.reason:
            home.warnings.append(f"Recovered run {run.id} of {run.routine}, whose runner had died.")
    except (MdmemError, OSError) as error:
        home.warnings.append(f"Run {run_id} died, and could not be recovered yet: {error}")
    finally:
        record.alive.release()


def _save(session: Session) -> Run:
    terms, folder = session.terms, session.record.folder
    for pid_file in folder.glob("*.pid"):
        end_orphans(pid_file, session.workspace.root)
        pid_file.unlink()
    said = (last_message(terms.harness, folder / f"{turn}.stdout") for turn in ("act", "repair"))
    run = Run(
        terms.id,
        terms.routine,
        started=dt.datetime.fromisoformat(terms.started),
        harness=terms.harness,
        base=terms.base,
        repairs=int(terms.phase == "repair"),
        message="\n\n".join(filter(None, said)),
    )
    return end_run(session, run, lambda report: _CRASHED, crashed=True)
