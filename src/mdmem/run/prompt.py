"""Writes a run's prompts. The same memory, routine and time give the same bytes."""

import datetime as dt
import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path
from string import Template

from mdmem.document.conflict import Conflict
from mdmem.harness.turn import Reply
from mdmem.recall.context.build import Context
from mdmem.recall.context.request import ContextRequest
from mdmem.recall.text.quoting import escaped, tagged
from mdmem.recall.text.tokens import count_tokens
from mdmem.routines.routine import Routine
from mdmem.run.context_request import reading_for, with_hand_off
from mdmem.run.packs.task import TaskInput
from mdmem.store.changes.workspace import Workspace
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.report import Report

_PROMPTS = Path(__file__).parent / "prompts"
_SHOWN = 4000  # Characters of each thing that a repair turn is shown again.
_FILES = 10  # Files whose text it is shown.
_COMPARED = 2**23  # Bytes of a file in which its new lines are still looked for.
_LISTED = 50  # Problems of one sort that it is told of.


def hash_of(prompt: str) -> str:
    """Gives the digest by which the ledger names a prompt."""
    return hashlib.sha256(prompt.encode("utf-8", "replace")).hexdigest()


def briefed_reading(
    repo: Repo, memory: Snapshot, routine: Routine, brief: TaskInput
) -> ContextRequest:
    """Says what a run reads. Its context gets what the brief's texts leave of the budget."""
    left = memory.config.budget - count_tokens(shown_whole(brief.texts))
    reading = reading_for(routine, left, brief.query)._replace(without=brief.without)
    return with_hand_off(reading, repo, memory, routine)


def act_prompt(
    context: Context,
    routine: Routine,
    now: dt.datetime,
    facts: Mapping[str, str] | None = None,
    self_started_id: str | None = None,
    texts: Mapping[str, str] | None = None,
) -> str:
    """Writes the act phase's prompt, with the context first so that a model can cache it.

    A self-started run gets its task first: a harness may show only the start of a command's output.
    """
    task = task_prompt(routine, now, facts, self_started_id, texts)
    return f"{task}\n{context.text}" if self_started_id else f"{context.text.rstrip()}\n\n{task}"


def task_prompt(
    routine: Routine,
    now: dt.datetime,
    facts: Mapping[str, str] | None,
    self_started_id: str | None,
    texts: Mapping[str, str] | None,
) -> str:
    """Writes the part of a prompt that is not its context."""
    sentences = []
    if routine.writes is None:
        sentences.append("The run fails unless you change at least one of them.")
    elif routine.writes:
        sentences.append(f"The run fails unless you change each of: {', '.join(routine.writes)}.")
    if routine.writable is not None:
        allowed = dict.fromkeys([*routine.writable, *routine.proposes])
        sentences.append(f"You may change only: {', '.join(allowed) or 'nothing'}.")
    if routine.proposes:
        sentences.append(
            f"A change to {', '.join(routine.proposes)} is only a proposal, which takes effect "
            "once the owner approves it. Make it by editing the file, leave any frontmatter alone, "
            "and say why in your last message."
        )
    if routine.scope:
        sentences.append(
            f"Your memory is the folder {routine.scope}. Read and write no other memory file, even "
            "if the rules name one."
        )
    if routine.deny:
        sentences.append(f"This routine may not use: {', '.join(routine.deny)}.")
    data = "".join(_data(about, text) for about, text in (facts or {}).items())
    data += shown_whole(texts or {})
    writes = " ".join(sentences)
    if self_started_id is None:
        return _filled("act.md", routine, now, writes=writes, facts=data)
    preface = fill("begun.md", mark=begin_marker(self_started_id), seconds=f"{routine.timeout:g}")
    return (
        f"{preface}\n{_filled('act.md', routine, now, writes=writes, facts='')}\n{data}".rstrip()
        + "\n"
    )


def shown_whole(texts: Mapping[str, str]) -> str:
    """Wraps each of a brief's texts in a tag that marks it as data."""
    return "".join(tagged("data", escaped(text), about=about) for about, text in texts.items())


def begin_marker(run_id: str) -> str:
    """Gives words that only the conversation which began a run has seen."""
    return f"You have begun run {run_id}"


def what_is_missing(routine: Routine, report: Report) -> str:
    """Writes the repair turn's prompt for a self-started agent, which remembers what it did."""
    return fill("unfinished.md", routine=routine.name, problems=_problems(routine, report))


def shown_again(paths: Collection[str], workspace: Workspace) -> dict[str, str]:
    """Reads as much of what the agent has written as a repair turn is shown."""

    def added(path: str) -> str:
        file = workspace.root / path
        if file.is_file() and file.stat().st_size > _COMPARED:
            return "(The file is too large to show.)"
        return workspace.added_lines(path)[: 2 * _SHOWN + 1]

    return {path: added(path) for path in sorted(paths)[:_FILES]}


def repair_prompt(
    context: Context,
    routine: Routine,
    now: dt.datetime,
    reply: Reply,
    report: Report,
    written: Mapping[str, str],
    texts: Mapping[str, str],
) -> str:
    """Says what is missing, and shows the agent what it did and said."""
    steps = "\n".join(action[:400] for action in reply.actions)
    history = [
        "" if written else "You changed no file.\n\n",
        *(_data(f"the lines that you added to {path}", text) for path, text in written.items()),
        _data("your steps", steps[-2 * _SHOWN :]) if steps else "",
        _data("your last message", reply.message[-_SHOWN:] or "None."),
        shown_whole(texts),
    ]
    values = {"problems": _problems(routine, report), "history": "".join(history)}
    return f"{context.text.rstrip()}\n\n{_filled('repair.md', routine, now, **values)}"


def _problems(routine: Routine, report: Report) -> str:
    problems = [
        f"- You still have to write to {each}."
        for each in routine.unwritten(report.wrote | report.proposed)
    ]
    refused = sorted(report.refused, key=lambda each: each.path not in report.repairable)
    problems += [
        f"- Your change to {each.path} was not saved: {each.reason}." for each in refused[:_LISTED]
    ]
    if more := sum(len(each[_LISTED:]) for each in (refused, report.conflicts)):
        problems.append(f"- {more:,} more changes were not saved. `mdmem save` lists them.")
    problems = [escaped(problem) for problem in (*problems, *(f"- {f}" for f in report.faults))]
    lost = [(path, text) for path, text in report.repairable.items() if text][:_FILES]
    problems += [_lost(path, text, 20 * _SHOWN // max(len(lost), 2)) for path, text in lost]
    conflicts = (_conflict(path, each) for path, each in report.conflicts[:_LISTED])
    return "\n".join([*problems, *conflicts]).rstrip()


def _lost(path: str, text: str, most: int) -> str:
    shown = _data(f"the text that {path} would lose", text, most)
    if len(text) <= most:
        return shown
    return shown + escaped(f"That is only its start. `git show HEAD:./{path}` has all of it.\n")


def _conflict(path: str, conflict: Conflict) -> str:
    if conflict.ours == conflict.theirs:
        return (
            f"- Another writer made the same change to {escaped(path)} as you, without seeing "
            "yours, and it was saved once. If both should count, as in a tally or a balance, "
            "edit the file so that they do.\n\n" + _data("what you both wrote", conflict.ours)
        )
    return (
        f"- Another writer changed the same part of {escaped(path)} as you. Their version "
        "was saved. Edit the file so that it is true to both.\n\n"
        + _data("their version", conflict.theirs or "(removed)")
        + _data("your version", conflict.ours or "(removed)")
    )


def _data(what: str, text: str, most: int = 2 * _SHOWN) -> str:
    shortened = text[:most] + ("\n[cut short]" if len(text) > most else "")
    return tagged("data", escaped(shortened), about=what)


def fill(name: str, /, **values: str) -> str:
    """Fills in a template from the folder `prompts`."""
    return Template((_PROMPTS / name).read_text("utf-8")).substitute(values)


def _filled(name: str, routine: Routine, now: dt.datetime, **values: str) -> str:
    return fill(
        name,
        now=f"{now:%A, %Y-%m-%d, %H:%M} ({now.tzinfo})",
        routine=routine.name,
        prompt=tagged("routine", routine.prompt).rstrip(),
        **values,
    )
