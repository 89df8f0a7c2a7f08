"""Builds a run's prompt again, from the commit that it read and its entry in the ledger."""

from collections.abc import Callable
from dataclasses import dataclass

from mdmem.audit.moments import cache_for_the_past, snapshot_of
from mdmem.errors import MdmemError
from mdmem.recall.context import build_context
from mdmem.run.consolidation import task_of
from mdmem.run.ledger import Run
from mdmem.run.packs import load_pack
from mdmem.run.prompt import Given, act_prompt, briefed_reading, hash_of
from mdmem.run.routine_file import load_routine
from mdmem.run.task import NothingNewError
from mdmem.store.config_file import pack_names
from mdmem.store.repo import Repo

MISMATCH = (
    "This does not match the hash in the ledger, so the run's prompt was not exactly this. It may "
    "have come from another version of mdmem or another embedding model, or held a secret that "
    "the ledger does not."
)


@dataclass(frozen=True, slots=True)
class Rebuilt:
    prompt: str
    matches: bool


def rebuild_prompt(repo: Repo, run: Run, progress: Callable[[str], None]) -> Rebuilt:
    if not (run.base and run.prompt_hash and run.started):
        reason = f" {run.detail}" * bool(run.detail)
        raise MdmemError(f"Run {run.id} got no prompt.{reason}")
    memory, cache = snapshot_of(repo, run.base), cache_for_the_past(repo.private)
    facts, recipe = Given.decode(run.given)
    made = (
        recipe
        and recipe[0] in pack_names()
        and load_pack(recipe[0]).task(memory, run.routine, recipe[1])
    )
    routine, task = made or (found := load_routine(memory, run.routine), task_of(found))
    try:
        brief = task.brief(memory, cache)
    except NothingNewError as error:
        raise MdmemError(f"The prompt of run {run.id} can't be built again. {error}") from None
    context = build_context(
        cache, memory, briefed_reading(routine, memory.config.budget, brief), progress
    )
    now = run.started.astimezone(memory.config.timezone)
    # The ledger names a self-started agent by its harness, if a hook ended the run.
    prompts = [
        act_prompt(context, routine, now, facts, begun, brief.texts) for begun in (None, run.id)
    ]
    prompt = next((each for each in prompts if hash_of(each) == run.prompt_hash), prompts[0])
    return Rebuilt(prompt, hash_of(prompt) == run.prompt_hash)
