"""Checks what a scheduled run will need on this machine. It starts no agent, and saves nothing."""

import datetime as dt
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mdmem import clock
from mdmem.config.model import CONFIG
from mdmem.errors import MdmemError
from mdmem.health.heartbeat import heartbeat_url, send_heartbeat
from mdmem.routines.routine import Routine
from mdmem.run.act_phase import choose_agent
from mdmem.run.notify.send import addresses, refusal_of, send
from mdmem.run.packs.base import Pack, packs_of
from mdmem.slots.timetable import read_timetable
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.checkout import unseen_work
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.transaction import new_id

_Level = Literal["ok", "warning", "problem"]
_Result = tuple[_Level, str, str]  # A check's level, code and message.


@dataclass(frozen=True, slots=True)
class DoctorCheck:
    """Holds one result of `doctor`."""

    name: str
    """What was checked."""
    level: _Level
    """A problem will fail a run. A warning may be as the owner meant it."""
    code: str
    """The cause, for programs. It is `ok` if the check passed."""
    message: str


def run_checks(home: HomeBranch, send_test: bool) -> list[DoctorCheck]:
    """Runs every check. With `send_test`, it also sends a message and a heartbeat."""
    home.fetch()
    memory = latest(home)
    checks = _collect("identity", _identity(home)) + _collect("push", _push(home))
    try:
        everything, broken = read_timetable(memory)
    except MdmemError as error:
        checks.append(DoctorCheck("config", "problem", error.code, str(error)))
    else:
        routines = [each for each in everything if each.schedule] or everything
        checks += _collect("routines", _routines(home, memory, broken.values()))
        checks += _collect("harness", _harness(memory, routines))
        checks += _collect("variables", _variables(routines))
        checks += _collect("time zone", _time_zone(memory, routines))
        checks += _collect("git's rules", _git_rules(home, memory))
        for pack in packs_of(memory.config):
            checks += _collect(pack.command, _pack(home, pack))
    return checks + _collect("notifier", _notifier(send_test))


def _collect(name: str, results: Iterator[_Result]) -> list[DoctorCheck]:
    """Runs one check, and gives each of its results once. An error is a problem."""
    try:
        return [DoctorCheck(name, *each) for each in dict.fromkeys(results)]
    except MdmemError as error:
        return [DoctorCheck(name, "problem", error.code, str(error))]


def _ok(message: str) -> _Result:
    return "ok", "ok", message


def _identity(home: HomeBranch) -> Iterator[_Result]:
    repo, variable = home.repo, os.environ.get
    name = variable("GIT_AUTHOR_NAME") or repo.settings.get("user.name")
    email = variable("GIT_AUTHOR_EMAIL") or repo.settings.get("user.email") or variable("EMAIL")
    repo.commit(repo.objects.write_tree(None, {}), None, "A test of signing, which no ref keeps")
    if name and email:
        yield _ok(f"Commits are by {name} <{email}>.")
    else:
        why = "Git has no identity, and some hosts refuse commits by mdmem@localhost."
        yield "problem", "no-identity", f"{why} Set user.name and user.email with `git config`."


def _push(home: HomeBranch) -> Iterator[_Result]:
    if not (remote := home.remote):
        yield "warning", "no-remote", "There is no remote, so the memory is only on this machine."
    elif home.fetch_error:
        yield "problem", "unreachable", f"Nothing can be saved, because {home.fetch_error}."
    elif not (tried := remote.try_push(home.tip() or "", home.local_ref)).ok:
        yield "problem", "push-refused", f"{remote.name} does not take a push: {tried.stderr}"
    elif _takes_leases(home):
        limit = f"A rule that protects {home.branch} shows only at the first save."
        yield _ok(f"{remote.name} took a test ref. {limit}")
    else:
        risk = "so saves may be refused too, and locks won't hold across machines. Check its rules."
        yield "problem", "lease-refused", f"{remote.name} refused a test ref, {risk}"


def _takes_leases(home: HomeBranch) -> bool:
    locks = LockSet(home, LockOwner.here(new_id(), "`mdmem doctor`"), ["doctor"])
    try:
        locks.acquire(30, lambda run_id: False)
    finally:
        locks.release()
    return not locks.note


def _routines(home: HomeBranch, memory: Snapshot, problems: Iterable[str]) -> Iterator[_Result]:
    yield from (("problem", "routine", each) for each in problems)
    yield from (("warning", "unseen-work", each) for each in unseen_work(home, memory))


def _harness(memory: Snapshot, routines: list[Routine]) -> Iterator[_Result]:
    for routine in routines:
        harness, options = choose_agent(memory.config, routine, None, None, None)
        required = harness.requirements(options)
        program, install, keys = required.program, required.install, required.keys
        unset = f"{' or '.join(keys)} is not set"
        is_in_repo = memory.node(program.removeprefix("./"))
        if not (is_in_repo or shutil.which(Path(program).expanduser())):
            advice = f"Install it with `{install}`." if install else "Correct `command`."
            yield "problem", "not-installed", f"{program} is not on the PATH. {advice}"
        elif not keys or any(map(os.environ.get, keys)):
            yield _ok(f"{program if harness.name == 'command' else harness.name} can be started.")
        elif required.needs_key:
            yield "problem", "no-model-key", f"{unset}, and the harness {harness.name} needs it."
        else:
            advice = "It has to be logged in as this user."
            yield "warning", "no-model-key", f"{harness.name} is installed, but {unset}. {advice}"


def _variables(routines: list[Routine]) -> Iterator[_Result]:
    needed = sorted({name for each in routines for name in (*each.needs, *each.pass_env)})
    missing = [name for name in needed if not os.environ.get(name, "").strip()]
    for name in missing:
        users = ", ".join(each.name for each in routines if name in (*each.needs, *each.pass_env))
        yield "problem", "missing-variable", f"{name} is not set, and is needed by {users}."
    if not missing:
        yield _ok(f"These are set: {', '.join(needed)}." if needed else "No routine needs one.")


def _time_zone(memory: Snapshot, routines: list[Routine]) -> Iterator[_Result]:
    now = clock.now(zone := memory.config.timezone)
    if clock.is_set():
        message = f"MDMEM_NOW holds the clock at {now:%Y-%m-%d %H:%M}, so no later slot comes due."
        yield "warning", "clock-held", message
    message = f"Schedules are read in {zone}, where it is {now:%H:%M}."
    has_calendar = any(each.calendar and not each.timezone for each in routines)
    if zone is dt.UTC and (has_calendar or now.astimezone().utcoffset()):
        advice = f"If that is not what you mean, set `timezone` in {CONFIG}."
        yield "warning", "default-time-zone", f"{message} {advice}"
    else:
        yield _ok(message)


def _git_rules(home: HomeBranch, memory: Snapshot) -> Iterator[_Result]:
    home.repo.ensure_usable(memory)
    yield _ok("No filter is missing, and git does not ignore the ledger.")


def _pack(home: HomeBranch, pack: Pack) -> Iterator[_Result]:
    for level, message in pack.doctor(home):
        yield _ok(message) if level == "ok" else (level, "pack-not-ready", message)


def _notifier(send_test: bool) -> Iterator[_Result]:
    if not addresses():
        yield "warning", "no-notifier", "MDMEM_NOTIFY is not set, so no one hears of a failure."
    for address in addresses():
        if send_test:
            problem = send(address, "mdmem doctor", "This is a test.", False)
            yield ("problem", "unsent", problem) if problem else _ok("A test message was sent.")
        elif problem := refusal_of(address):
            yield "problem", "bad-notifier", problem
        else:
            yield _ok("MDMEM_NOTIFY can be read. `mdmem doctor --notify` sends a test.")
    if (url := heartbeat_url()) and not url.startswith(("https://", "http://")):
        yield "problem", "bad-heartbeat", "MDMEM_HEARTBEAT has to start with https:// or http://."
    elif send_test:
        yield from (("problem", "heartbeat-unsent", each) for each in send_heartbeat())
