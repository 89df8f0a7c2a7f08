"""Defines `Memory`. Each method imports what it needs, since agents start the CLI in loops."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mdmem.config.scope import GivenScope, parse_scope
from mdmem.errors import MdmemError, UsageError, require_text
from mdmem.memory.access import access
from mdmem.memory.reading import reading, refuse_inner_folder
from mdmem.memory.scoping import SCOPE, confined_to, confining_its_methods
from mdmem.reporting import Progress, log_warnings, silent

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from mdmem.adopt.examine import Adoption
    from mdmem.adopt.rescue.apply import RescueResult
    from mdmem.audit.prompts import RunPrompt
    from mdmem.audit.undo import Undone
    from mdmem.audit.why import Why
    from mdmem.check.finding import Finding
    from mdmem.config.model import Kind
    from mdmem.document.entry import Entry
    from mdmem.forgetting.forget import Forgotten
    from mdmem.health.doctor import DoctorCheck
    from mdmem.health.status import Status
    from mdmem.memory.audits import RunDetails
    from mdmem.memory.editing import OpenFile
    from mdmem.memory.in_process.batch import EntryBatch
    from mdmem.memory.in_process.routine import RoutineBlock
    from mdmem.memory.inbox import Settled
    from mdmem.memory.notes import Told
    from mdmem.memory.saving import Save
    from mdmem.memory.standing import DueEntry
    from mdmem.memory.upcoming import Upcoming
    from mdmem.memory.upkeep import FreedLock, RefusedSaveDetails
    from mdmem.recall.context.build import Context
    from mdmem.recall.context.lessons import Lesson
    from mdmem.recall.search.find import Hits
    from mdmem.routines.pauses import Pause
    from mdmem.run.inbox.items import InboxItem
    from mdmem.run.ledger.entries import Run, Selection
    from mdmem.run.self_started import OpenRun
    from mdmem.schedule.export.requirements import Export
    from mdmem.schedule.tick import TickResult

AnyPath = str | os.PathLike[str]


@confining_its_methods
class Memory:
    """Reads, writes and runs a memory repo. It holds nothing open, so threads can share it.

    A method that writes returns once the commit is on the home branch. Warnings go to the `mdmem`
    logger. The owner's methods, such as `undo`, refuse a caller that is part of a run.
    """

    def __init__(
        self, folder: Path, progress: Progress | None = None, scope: str | None = None
    ) -> None:
        self._folder, self._scope = folder, scope
        self._progress = progress or silent

    @property
    def scope(self) -> str | None:
        """Gives the folder that it is confined to, if it is."""
        return self._scope

    @classmethod
    def open(
        cls,
        path: AnyPath = ".",
        *,
        scope: GivenScope | None = None,
        progress: Progress | None = None,
    ) -> Memory:
        """Opens the repo that `path` is in, or a plain folder to read.

        `scope` confines it to one folder: a path, or a pair such as ("memory/users", user_id).
        `progress` gets a line now and then in slow work.
        """
        folder = Path(path).expanduser().resolve()
        confined = None if scope is None else parse_scope(scope)
        if os.fspath(path) != ".":
            refuse_inner_folder(folder)
        with confined_to(confined), reading(folder, in_scope=True):
            return cls(folder, progress, confined)

    @classmethod
    def create(
        cls,
        path: AnyPath,
        *,
        template: str = "basic",
        files: Mapping[str, Kind] | None = None,
        exist_ok: bool = False,
    ) -> Memory:
        """Creates a memory repo from a template. `files` gives further paths and globs a kind.

        With `exist_ok`, a memory that is there already is opened as it is.
        """
        from mdmem.memory.templates import create_memory

        create_memory(folder := Path(path).expanduser().resolve(), template, files or {}, exist_ok)
        return cls(folder)

    def batch(self) -> AbstractContextManager[EntryBatch]:
        """Collects entries in a `with` block, and saves them in one commit as it ends."""
        from mdmem.memory.in_process.batch import batch

        return batch(self._folder)

    def routine(
        self, name: str, *, force: bool = False
    ) -> AbstractContextManager[RoutineBlock[Memory]]:
        """Runs a routine whose agent is the code in a `with` block.

        If the run is skipped, or fails before the block, `NotStartedError` is raised.
        """
        from mdmem.memory.in_process.routine import as_agent

        def open_memory(workspace: Path, scope: str | None) -> Memory:
            return Memory(workspace, self._progress, scope)

        return as_agent(self._folder, self._progress, name, force, open_memory)

    def tools(self) -> list[Callable[..., str]]:
        """Gives the agent's tools as typed functions for any framework. They return a refusal."""
        # The tools call `Memory`, so they can only be named here, and not imported.
        return list(import_module("mdmem.tools.serving").as_functions(self._folder))

    def append(
        self,
        path: AnyPath,
        text: str,
        *,
        title: str = "",
        key: str | None = None,
        date: dt.date | str | None = None,
        due: dt.date | str | None = None,
        every: str | None = None,
        about: str | None = None,
        until: dt.date | str | None = None,
        rule: str | None = None,
    ) -> Entry:
        """Adds an entry to a log and saves it, with any fields, and under an earlier `date`.

        A repeated `key` adds nothing: it gives the first entry again, and logs a warning.
        """
        from mdmem.memory.appending import Appended, NewEntry, append_entries
        from mdmem.memory.shared_commits import append_together

        def save(entries: list[NewEntry]) -> list[Appended]:
            with access(self._folder, in_scope=True) as opened:
                # The remote may refuse one thread's text, so only an entry by itself may wait.
                return append_entries(opened, entries, queue_if_blocked=not entries[1:])

        fields = {"due": due, "every": every, "about": about, "until": until, "rule": rule}
        new = NewEntry(path, text, title or "", key, date, fields)
        done = append_together((self._folder, SCOPE.get()), new, save).delivered()
        if done.repeat:
            log_warnings(done.repeat)
        return done.entry

    def amend(self, entry_id: str, text: str) -> Entry:
        """Corrects an entry of a log by adding an amendment, which is returned."""
        from mdmem.memory.amending import amend_entry

        require_text(text, "The text")
        with access(self._folder, self._progress, in_scope=True) as opened:
            return amend_entry(opened, entry_id, text)

    def done(self, entry_id: str, text: str = "") -> Entry:
        """Closes a follow-up, or moves one that repeats to its next date. Gives the amendment."""
        from mdmem.memory.amending import close_follow_up

        require_text(text := text or "", "The text")
        with access(self._folder, self._progress, in_scope=True) as opened:
            return close_follow_up(opened, entry_id, text)

    def withdraw(self, entry_id: str, text: str = "") -> Entry:
        """Stops an entry from being read, though it stays in its log. Gives the amendment."""
        from mdmem.memory.amending import withdraw_entry

        require_text(text := text or "", "The text")
        with access(self._folder, self._progress, in_scope=True) as opened:
            return withdraw_entry(opened, entry_id, text)

    def forget(self, *targets: AnyPath, dry_run: bool = False) -> Forgotten:
        """Takes entries, files or folders out of the memory and of each copy that mdmem made.

        It does not ask first. With `dry_run`, it only says what would go.
        """
        from mdmem.forgetting.forget import forget

        with access(self._folder, self._progress, in_scope=True) as opened:
            opened.require_owner("forget anything")
            if not dry_run:
                opened.recover()
            names = [os.fspath(each) for each in targets]
            return forget(opened.home, names, opened.path, dry_run, opened.scope)

    def tell(
        self, text: str, *, until: dt.date | str | None = None, routine: str | None = None
    ) -> Told:
        """Leaves a note that runs take as an instruction: all, or one routine's, up to a day."""
        from mdmem.memory.notes import tell

        require_text(text, "The text")
        with access(self._folder) as opened:
            return tell(opened, text, until, routine)

    def ask(self, text: str, *, forget: str | None = None) -> InboxItem:
        """Asks the owner a question or, giving why, to `forget` an entry or a file."""
        from mdmem.memory.inbox import ask

        require_text(text, "The text")
        with access(self._folder, self._progress, in_scope=True) as opened:
            return ask(opened, text, forget)

    def inbox(self, *, settled: bool = False) -> list[InboxItem]:
        """Lists what waits for the owner, oldest first, and with `settled` what has waited too."""
        from mdmem.memory.inbox import list_inbox

        with access(self._folder, in_scope=True) as opened:
            return list_inbox(opened, settled)

    def answer(self, item_id: str, text: str) -> Settled:
        """Answers a question. The next run of each routine is shown the answer."""
        return self._settle(item_id, "answered", text)

    def approve(self, item_id: str) -> Settled:
        """Applies a proposal to its file as that is now, places a held order, or forgets."""
        return self._settle(item_id, "approved", "")

    def reject(self, item_id: str, text: str = "") -> Settled:
        """Turns an item down. The next run of each routine is shown the reason."""
        return self._settle(item_id, "rejected", text or "")

    def _settle(self, item_id: str, state: str, text: str) -> Settled:
        from mdmem.memory.inbox import settle

        require_text(text, "The text")
        with access(self._folder, self._progress, in_scope=True) as opened:
            return settle(opened, item_id, state, text)

    def save(self, message: str | None = None, *, rules: bool = False) -> Save:
        """Saves the memory edits in the working copy, and with `rules` those to the rules too."""
        from mdmem.memory.saving import describe_save, save_working_copy

        with access(self._folder, in_scope=True) as opened:
            saved = save_working_copy(opened, message, rules)
            return opened.delivered(saved, describe_save(saved))

    def edit(self, path: AnyPath, *, wait: float = 600) -> AbstractContextManager[OpenFile]:
        """Locks a file and reads its latest version. Set `text`, and it is saved as the block ends.

        It takes turns with runs and with other edits, on any machine, waiting up to `wait` seconds.
        """
        from mdmem.memory.editing import edit

        return edit(self._folder, path, wait)

    def sync(self) -> str | None:
        """Catches up with the remote and delivers what waits. Gives the home branch's commit."""
        from mdmem.store.changes.checkout import unseen_commits

        with access(self._folder, in_scope=True) as opened:
            saved = opened.sync()
            commit = opened.delivered(saved, saved.snapshot.commit)
            if opened.home.fetch_error:
                raise MdmemError(
                    f"Nothing waits to be delivered, but {opened.home.fetch_error}.",
                    code="unreachable",
                )
            if not (opened.run or opened.scope):
                log_warnings(*unseen_commits(opened.home))
            return commit

    def archive(self) -> list[str]:
        """Rolls over the logs that are past their size. Gives the new archive files."""
        from mdmem.memory.upkeep import archive

        with access(self._folder) as opened:
            return archive(opened)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        file: AnyPath | None = None,
        since: dt.date | str | None = None,
        until: dt.date | str | None = None,
        at: dt.date | str | None = None,
        history: bool = False,
        plain: bool = False,
    ) -> Hits:
        """Finds the best entries, each after its amendments. `file` may be a folder or glob.

        With `history`, it also finds what is superseded, expired or withdrawn. With `plain`, as for
        a user's message, quotes demand no phrase.
        """
        from mdmem.recall.search.find import LOOSENED, search
        from mdmem.recall.search.query import without_quotes

        require_text(query, "A query")
        _check_limit(limit, "entry")
        limit, query = min(limit, 10**7), without_quotes(query) if plain else query
        with reading(self._folder, at, in_scope=True) as reader:
            within = (
                None if file in (None, ".") else reader.path(file or ""),
                _day(since),
                _day(until),
            )
            files = reader.files()
            hits = search(
                reader.cache, files, query, limit, within, self._progress, reader.day, history
            )
        if hits.is_loosened:
            log_warnings(LOOSENED)
        return hits

    def entries(self, path: AnyPath) -> list[Entry]:
        """Lists a file's entries in file order, with a log's archive at its old end."""
        with reading(self._folder, in_scope=True) as reader:
            files, name = reader.files(), reader.path(path)
            found = files.entries(name)
            if files.config.kind_of(name) == "log" and not all(each.date for each in found):
                for each in files.log(name).ambiguous_dates()[:1]:
                    log_warnings(
                        f"{name}, line {each.entry.line}: day and month could be either way round. "
                        "See `mdmem check`."
                    )
            return found

    def show(self, target: AnyPath, *, at: dt.date | str | None = None) -> Entry | str:
        """Gives the entry with this id and its amendments, or the text of this file."""
        with reading(self._folder, at, in_scope=True) as reader:
            name, path, files = os.fspath(target), reader.path(target), reader.files()
            if at and ("." in name or "/" in name) and files.read(path) is None:
                raise MdmemError(
                    f"There was no file {path} at {at}. `git log -- FILE` dates it.",
                    code="not-found",
                )
            if "." in name or "/" in name or files.read(path) is not None:
                return files.text(path)
            from mdmem.recall.search.find import find

            return find(reader.cache, files, name, self._progress, reader.day)

    def context(
        self,
        *,
        routine: str | None = None,
        query: str | None = None,
        budget: int | None = None,
        at: dt.date | str | None = None,
    ) -> Context:
        """Builds what a run would read. A `query` adds the lessons and entries that match it."""
        from mdmem.memory.contexts import read_context

        if budget is not None and budget < 1:
            raise UsageError(f"The budget is {budget}. Give a number of tokens, such as 4000.")
        return read_context(self._folder, self._progress, routine, query or "", budget, at)

    def lessons(self, query: str | None = None, *, limit: int | None = None) -> list[Lesson]:
        """Lists the lessons in force, newest first, or those that match `query`, best first."""
        from mdmem.memory.contexts import read_lessons

        _check_limit(limit, "lesson")
        return read_lessons(self._folder, self._progress, query or "", limit)

    def due(self) -> list[DueEntry]:
        """Lists the open follow-ups, later ones too, the earliest first."""
        from mdmem.memory.standing import read_due

        return read_due(self._folder, self._progress)

    def facts(self, subject: str | None = None) -> list[Entry]:
        """Lists the current fact on each subject, or on those that have the words of `subject`."""
        from mdmem.memory.standing import read_facts

        return read_facts(self._folder, self._progress, subject or "")

    def prompt(self, routine: str) -> str:
        """Builds the prompt that a run of `routine` would get now. Nothing is run or saved."""
        from mdmem.memory.contexts import dry_run

        return dry_run(self._folder, self._progress, routine)

    def run(
        self,
        routine: str,
        *,
        harness: str | None = None,
        command: str | None = None,
        model: str | None = None,
        force: bool = False,
    ) -> Run:
        """Runs a routine: read, act, write, then notify. A run that fails is returned too.

        It is skipped on a day that its calendar has closed, or with no work to do, unless `force`
        is set.
        """
        from mdmem.routines.parse import load_routine
        from mdmem.run.act_phase import choose_agent
        from mdmem.run.runner import run_routine
        from mdmem.run.start import RunRequest
        from mdmem.store.changes.checkout import unseen_work

        with access(self._folder, self._progress, in_scope=True) as opened:
            opened.require_owner("start another run of the same memory", scheduled=True)
            memory = opened.sync().snapshot
            if not (opened.run or opened.scope):
                log_warnings(*unseen_work(opened.home, memory))
            found = load_routine(memory, routine)
            agent = choose_agent(memory.config, found, harness, command, model)
            return run_routine(opened.home, memory, found, agent, RunRequest(force=force))

    def begin(
        self, routine: str, *, force: bool = False, resume: bool = False, fresh_clone: bool = False
    ) -> OpenRun | Run:
        """Begins a run in this checkout, for an agent that started itself, and gives its prompt.

        A `Run` is one that was skipped or failed at once. With `resume`, nothing is begun: the
        result is the run that is open. `fresh_clone` first takes in the saves that earlier runs
        parked, and moves the checked-out branch forward to the memory.
        """
        from mdmem.memory.self_started import begin

        with access(self._folder, self._progress, in_scope=True) as opened:
            return begin(opened, routine, force, resume, fresh_clone)

    def finish(self, message: str = "") -> OpenRun | Run:
        """Saves and ends the run that was begun in this checkout.

        The first time that a write is missing, the run stays open, and its `prompt` says which.
        """
        from mdmem.memory.self_started import finish

        with access(self._folder, in_scope=True) as opened:
            return finish(opened, message)

    def tick(self, *routines: str) -> TickResult:
        """Runs the routines that are due: all of them, or those that are named."""
        from mdmem.schedule.tick import tick

        with access(self._folder, self._progress) as opened:
            opened.require_owner("schedule other runs", scheduled=True)
            opened.recover()
            return tick(opened.home, routines)

    def schedule(self, count: int = 3) -> Upcoming:
        """Lists the next `count` slots of each routine."""
        from mdmem.memory.upcoming import upcoming

        _check_limit(count, "slot")
        with access(self._folder) as opened:
            return upcoming(opened.latest(), count)

    def pause(
        self, routine: str | None = None, *, until: dt.date | str | None = None
    ) -> list[Pause]:
        """Stops the slots of one routine or all, on every machine. Gives the pauses in force."""
        from mdmem.schedule.pause import pause

        with access(self._folder) as opened:
            opened.require_owner("pause a routine")
            return pause(opened.home, routine, until)

    def resume(self, routine: str | None = None) -> list[Pause]:
        """Starts the slots of one routine, or of all, again. Gives the pauses that are left."""
        from mdmem.schedule.pause import resume

        with access(self._folder) as opened:
            opened.require_owner("resume a routine")
            return resume(opened.home, routine)

    def export_schedule(
        self, target: str, *, into: AnyPath | None = None, source: str | None = None
    ) -> Export:
        """Writes what a scheduler needs. `source` is where another machine installs mdmem from."""
        from mdmem.schedule.export.write import export

        folder = (self._folder / Path(into).expanduser()).resolve() if into else None
        with access(self._folder) as opened:
            opened.require_owner("schedule other runs")
            return export(opened.home, target, folder, source)

    def status(self, *, notify: bool = False) -> Status:
        """Finds each routine's last and next run, and what needs attention.

        With `notify`, the owner is alerted once for each problem, and again when it is over.
        """
        from mdmem.health.status import read_status, send_alerts

        with access(self._folder) as opened:
            if not notify:
                return read_status(opened.home)
            opened.require_owner("send alerts", scheduled=True)
            return send_alerts(opened.home, read_status(opened.home, is_watchdog=True))

    def doctor(self, *, notify: bool = False) -> list[DoctorCheck]:
        """Checks what a scheduled run will need on this machine. `notify` sends a test message."""
        from mdmem.health.doctor import run_checks

        with access(self._folder) as opened:
            if notify:
                opened.require_owner("send a test message or a heartbeat")
            return run_checks(opened.home, notify)

    def check(self, *, fix: bool = False, staged: bool = False) -> list[Finding]:
        """Finds damage in the memory. `fix` first repairs what can be repaired with no loss.

        With `staged`, the findings are only those that `git commit` would bring in.
        """
        from mdmem.memory.checks import check_and_fix, check_files, check_staged

        if fix and staged:
            raise UsageError("--fix mends files and not the index. Leave out --staged.")
        if fix:
            return check_and_fix(self._folder, self._progress)
        return check_staged(self._folder) if staged else check_files(self._folder)

    def adopt(
        self,
        *,
        dry_run: bool = False,
        allow: Sequence[str] = (),
        pass_env: Sequence[str] = (),
        branch: str | None = None,
        trading: bool = False,
        broker: str | None = None,
    ) -> Adoption:
        """Takes on an existing memory: commits mdmem.toml, with these grants, and nothing else.

        With `trading` and a `broker`, the same commit puts a desk under the guardrails.
        """
        from mdmem.adopt.adoption import adopt_folder, adopt_repo
        from mdmem.adopt.grants import Grants
        from mdmem.adopt.takeover import PackRequest

        grants = Grants.from_options(_each(allow), _each(pass_env))
        request = PackRequest.from_options(trading, broker, grants)
        with reading(self._folder) as reader:
            if not reader.opened:
                return adopt_folder(self._folder, dry_run, grants, branch, request)
            reader.opened.require_owner("adopt a memory or grant permissions")
            return adopt_repo(reader.opened.home, dry_run, grants, branch, request)

    def rescue(
        self, *, apply: bool = False, history: bool = False, parked: bool = False
    ) -> RescueResult:
        """Finds the entries that are only on unmerged branches. `apply` saves them.

        With `history`, it also finds the entries that commits trimmed from logs. With `parked`, it
        takes only what runs saved on other branches because the home branch was closed.
        """
        from mdmem.adopt.rescue.apply import rescue

        with access(self._folder, self._progress) as opened:
            if apply or opened.in_workspace:
                opened.require_owner("rescue entries")
            if apply:
                opened.recover()
            return rescue(opened.home, apply, history, parked)

    def why(self, target: str) -> Why:
        """Names the run or the person that wrote a line, given as `FILE:LINE`, or an entry."""
        from mdmem.memory.audits import why

        with access(self._folder, self._progress) as opened:
            return why(opened, target)

    def undo(self, run_id: str) -> Undone:
        """Takes a run's changes to the memory back, in a new commit. Later work stays."""
        from mdmem.audit.undo import undo

        with access(self._folder) as opened:
            opened.require_owner("undo another run")
            opened.recover()
            return undo(opened.home, run_id)

    def runs(
        self,
        limit: int | None = None,
        *,
        routine: str | None = None,
        outcome: str | None = None,
        since: dt.date | str | None = None,
        until: dt.date | str | None = None,
        only_open: bool = False,
    ) -> list[Run]:
        """Lists the ledger, newest first. `only_open` keeps the runs that need attention."""
        from mdmem.run.ledger.entries import read_runs

        _check_limit(limit, "run")
        selection = _selection(routine, outcome, since, until)
        with access(self._folder, in_scope=True) as opened:
            if not only_open:
                return read_runs(opened.home.repo, opened.latest(), limit, selection)
            from mdmem.memory.audits import runs_needing_attention

            return runs_needing_attention(opened, selection)[:limit]

    def run_details(self, run_id: str) -> RunDetails:
        """Gives a run with its commits, its diff and the files of its transcript."""
        from mdmem.memory.audits import run_details

        with access(self._folder, in_scope=True) as opened:
            return run_details(opened, run_id)

    def run_prompt(self, run_id: str) -> RunPrompt:
        """Builds the prompt that a run got, and checks it against the hash in the ledger."""
        from mdmem.audit.as_of import known_run
        from mdmem.audit.prompts import rebuild_prompt

        with access(self._folder, self._progress, in_scope=True) as opened:
            run = known_run(memory := opened.latest(), run_id)
            opened.drop_forgotten()  # The stored prompt may still have it.
            return rebuild_prompt(opened.home.repo, memory, run)

    def dismiss(
        self,
        run_id: str | None = None,
        *,
        routine: str | None = None,
        outcome: str | None = None,
        since: dt.date | str | None = None,
        until: dt.date | str | None = None,
    ) -> list[Run]:
        """Marks a run as dealt with, or else all that need attention and pass the filters."""
        from mdmem.memory.audits import dismiss

        if run_id is not None and any((routine, outcome, since, until)):
            raise UsageError("Dismissing takes a run or else filters, and not both.")
        with access(self._folder) as opened:
            return dismiss(opened, run_id, _selection(routine, outcome, since, until))

    def refused_saves(self, save_id: str = "all") -> list[RefusedSaveDetails]:
        """Shows a save that the remote refused, or all of them, with the reason."""
        from mdmem.memory.upkeep import refused_saves

        with access(self._folder) as opened:
            return refused_saves(opened, save_id)

    def retry_refused(
        self, save_id: str, *, redact: Sequence[str] = (), omit: Sequence[str] = ()
    ) -> str | None:
        """Delivers a refused save without these texts and files. Gives the home branch's commit."""
        from mdmem.memory.upkeep import retry_refused

        with access(self._folder) as opened:
            return retry_refused(opened, save_id, _each(redact), _each(omit))

    def drop_refused(self, save_id: str) -> list[str]:
        """Gives a refused save up, or `all` of them. Gives their ids."""
        from mdmem.memory.upkeep import drop_refused

        with access(self._folder) as opened:
            return drop_refused(opened, save_id)

    def accept_rewind(self) -> list[str]:
        """Records that what has left the remote was meant to go. Gives the files that it left."""
        from mdmem.adopt.rescue.apply import accept_rewinds

        with access(self._folder) as opened:
            opened.require_owner("accept a rewind")
            return sorted(accept_rewinds(opened.home))

    def unlock(self, *names: str, everything: bool = False) -> list[FreedLock]:
        """Frees the locks of routines or files. A run that held one may not write state."""
        from mdmem.memory.upkeep import unlock

        with access(self._folder) as opened:
            return unlock(opened, names, everything)

    def set_merge_driver(self, installed: bool) -> None:
        """Makes git merge this clone's memory by entry, or go back to its own merge."""
        from mdmem.store.setup.merge_driver import install, uninstall

        with access(self._folder) as opened:
            opened.require_owner("change how git merges")
            (install if installed else uninstall)(opened.home.repo)


def _check_limit(limit: int | None, noun: str) -> None:
    if limit is not None and limit < 1:
        raise UsageError(f"The limit is {limit}. Ask for at least one {noun}.")


def _each(given: Sequence[str]) -> tuple[str, ...]:
    """Takes one text as a list of one, where it would otherwise count letter by letter."""
    return (given,) if isinstance(given, str) else tuple(given)


def _selection(
    routine: str | None,
    outcome: str | None,
    since: dt.date | str | None,
    until: dt.date | str | None,
) -> Selection:
    from mdmem.run.ledger.entries import Selection

    return Selection(routine, outcome, _day(since), _day(until))


def _day(given: dt.date | str | None) -> dt.date | None:
    if not isinstance(given, str):
        return given.date() if isinstance(given, dt.datetime) else given
    from mdmem.document.dates.parse import find_date

    found = find_date(given)
    if not found or not found.year or found.ambiguous:
        raise UsageError(
            f"{given!r} is not a date that reads one way. Write it like 2026-03-02.",
            code="bad-date",
        )
    return dt.date(found.year, found.month, found.day)
