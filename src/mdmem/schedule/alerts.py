"""Tells the owner of each problem once, and again when it is over.

What has been told is kept in the repo, because a watchdog may start from a fresh clone each time.
"""

import json
import os
from contextlib import suppress

from mdmem.errors import MdmemError
from mdmem.run.notify import addresses, is_owing, owe_message, send_owed
from mdmem.schedule.heartbeat import beat
from mdmem.schedule.status import Status
from mdmem.store.config import ALERTS
from mdmem.store.home import Home
from mdmem.store.pending import latest
from mdmem.store.secrets import redact, secrets_in
from mdmem.store.stage import Stage, new_id
from mdmem.store.write import save_or_fail
from mdmem.system import replace_file

_OF_ONE_CLONE = ("remote", "undelivered", "dead-run", "diverged")


def alert(home: Home, status: Status) -> None:
    if not status.findings:
        home.warnings += beat()
    if not addresses():
        home.warnings.append("No one is alerted, because MDMEM_NOTIFY is not set.")
        return
    with home.repo.writing():
        _alert(home, status)


def _alert(home: Home, status: Status) -> None:
    file, own = home.repo.private / "alerts.json", {}
    with suppress(FileNotFoundError):
        own = _read(file.read_bytes())
    shared = _read(latest(home).read(ALERTS))
    is_ahead = own.pop("", None)  # The repo lacks some of what this clone has told or queued.
    told = own if is_ahead else shared | {key: own[key] for key in own if not _is_shared(key)}

    secrets = secrets_in(os.environ)
    now = {
        f"{each.kind} {each.about}".strip(): redact(each.message, secrets)
        for each in status.findings
    }
    if home.obstacle:  # What this clone knows of the rest is out of date.
        now = {k: v for k, v in now.items() if not _is_shared(k)} | {
            k: v for k, v in told.items() if _is_shared(k)
        }
    new = [message for key, message in now.items() if key not in told]
    over = [message for key, message in told.items() if key not in now]
    name = home.repo.root.name
    if new:
        owe_message(home.repo, new_id(), f"{name} needs attention", "\n\n".join(new), failed=True)
    if over:
        body = "\n\n".join(f"No longer: {each}" for each in over)
        owe_message(home.repo, new_id(), f"{name}: recovered", body, failed=False)
    told = {key: told.get(key, message.partition("\n")[0]) for key, message in now.items()}
    replace_file(file, _written(told | {"": "ahead"}))
    home.warnings += send_owed(home.repo)

    def plan(stage: Stage) -> None:
        stage.files[ALERTS] = _written({key: told[key] for key in told if _is_shared(key)})
        stage.message = "Note the alerts that were sent"

    # While a message is only in this clone's queue, another watchdog had better send it too.
    if not is_owing(home.repo):
        try:
            if shared.keys() != set(filter(_is_shared, told)):
                save_or_fail(home, plan)
            replace_file(file, _written(told))
        except MdmemError as error:
            home.warnings.append(f"Another clone may repeat these alerts. {error}")


def _is_shared(key: str) -> bool:
    return key.partition(" ")[0] not in _OF_ONE_CLONE


def _read(data: bytes | None) -> dict[str, str]:
    with suppress(ValueError, AttributeError):
        return {key: str(value) for key, value in json.loads(data or b"{}").items()}
    return {}


def _written(told: dict[str, str]) -> bytes:
    return (json.dumps(told, indent=2, sort_keys=True) + "\n").encode()
