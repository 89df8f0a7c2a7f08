"""Builds a run's prompt again, from the commit that it read and the entries that it was shown."""

from dataclasses import dataclass

from mdmem import clock
from mdmem.audit.as_of import cache_for_the_past, snapshot_of
from mdmem.audit.changes import transcript_of
from mdmem.config.parse import pack_names
from mdmem.errors import MdmemError
from mdmem.recall.context.build import build_context
from mdmem.routines.parse import load_routine
from mdmem.run.consolidation import task_of
from mdmem.run.ledger.entries import Run
from mdmem.run.ledger.given import Given
from mdmem.run.packs.base import load_pack
from mdmem.run.packs.task import NothingNewError
from mdmem.run.prompt import act_prompt, briefed_reading, hash_of
from mdmem.store.files.tombstones import Tombstones
from mdmem.store.git.repo import Repo
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.forgotten_past import without_forgotten

MISMATCH = (
    "This does not match the hash in the ledger, so the run's prompt was not exactly this. Another "
    "version of mdmem may have worded it, or it held a secret that has been redacted, or "
    "text that has been forgotten."
)


@dataclass(frozen=True, slots=True)
class RunPrompt:
    """Holds the prompt that a run got."""

    prompt: str
    matches: bool
    """Whether the text has the hash that the ledger recorded."""


def rebuild_prompt(repo: Repo, memory: Snapshot, run: Run) -> RunPrompt:
    """Gives a run's prompt: as this machine has stored it, or else as the ledger describes it."""
    if not (run.base and run.prompt_hash):
        raise MdmemError(
            f"Run {run.id} got no prompt. {run.detail or ''}".rstrip(), code="no-prompt"
        )
    files = (each for each in transcript_of(repo, run.id) if each.name == "act.prompt")
    stored = next((each.read_bytes().decode("utf-8", "replace") for each in files), None)
    if stored is not None and (hash_of(stored) == run.prompt_hash or not run.picked):
        return RunPrompt(stored, hash_of(stored) == run.prompt_hash)
    if not (run.picked and run.started):
        raise MdmemError(
            f"Run {run.id} is from before the ledger recorded each entry that was shown, and only "
            f"the machine that ran it has its prompt. `mdmem runs {run.id}` lists the files.",
            code="no-prompt",
        )
    read = within(without_forgotten(repo, snapshot_of(repo, run.base), memory.whole), run.scope)
    with clock.replaying(run.started):  # What is due and what is current go by that day.
        return _from_the_ledger(repo, run, read, bool(Tombstones(memory).all))


def _from_the_ledger(repo: Repo, run: Run, memory: Snapshot, may_lack: bool) -> RunPrompt:
    """Builds a prompt from the run's picks. With `may_lack`, some may have been forgotten."""
    cache = cache_for_the_past(repo.state_dir)
    facts, recipe = Given.parse(run.given, f"The ledger's entry of run {run.id}")
    made = (
        recipe
        and recipe[0] in pack_names()
        and load_pack(recipe[0]).task(memory, run.routine, recipe[1])
    )
    routine, task = made or (found := load_routine(memory, run.routine), task_of(found))
    try:
        brief = task.brief(memory, cache)
    except NothingNewError as error:
        raise MdmemError(
            f"The prompt of run {run.id} can't be built again. {error}", code="no-prompt"
        ) from None
    reading = briefed_reading(repo, memory, routine, brief)
    reading = reading._replace(may_lack_picks=may_lack)
    context = build_context(cache, memory, reading, repo.reporter.progress, run.picked).context
    now = clock.now(memory.config.timezone)
    # The ledger names a self-started agent by its harness, if a hook ended the run.
    prompts = [
        act_prompt(context, routine, now, facts, run_id, brief.texts) for run_id in (None, run.id)
    ]
    prompt = next((each for each in prompts if hash_of(each) == run.prompt_hash), prompts[0])
    return RunPrompt(prompt, hash_of(prompt) == run.prompt_hash)
