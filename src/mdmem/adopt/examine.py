"""Examines a repo for `adopt`, and writes nothing: its files, their kinds, and what is amiss."""

from dataclasses import dataclass, field
from pathlib import Path

from mdmem.adopt.grants import Grants, with_grants
from mdmem.adopt.layout import is_foreign
from mdmem.adopt.past import no_past, past_in
from mdmem.adopt.proposal import propose
from mdmem.adopt.reasons import Difference, Reasons
from mdmem.adopt.rescue.branches import created_on
from mdmem.adopt.schedules import StatedSchedule, stated_schedules
from mdmem.adopt.survey import Skipped, Survey, SurveyedFile
from mdmem.adopt.takeover import PackRequest, TakenOver
from mdmem.config.model import CONFIG, Config, is_markdown
from mdmem.config.parse import parse_config
from mdmem.errors import UsageError, listed
from mdmem.run.packs.base import load_pack, packs_of
from mdmem.store.branch.home import HomeBranch
from mdmem.store.branch.unmerged import unmerged_branches
from mdmem.store.files.base import FileSet, WithConfig, WithExtraFiles, as_text
from mdmem.store.write.pending.queue import latest

_NO_GRANTS = Grants()
_IGNORED = "git ignores it, so it is not committed, and no run sees it"


@dataclass(frozen=True, slots=True)
class Adoption:
    """Says what `adopt` found, and the commit that it made, if any."""

    layout: list[str]
    files: list[SurveyedFile]
    routines: list[str]
    skipped: list[Skipped]
    notes: list[str]
    config: str
    is_new: bool
    """False if the repo was adopted already."""
    unmerged_branches: int = 0
    commit: str | None = None
    granted: Grants = _NO_GRANTS
    """What the config lets agents use."""
    suggested: Grants = _NO_GRANTS
    """What the prompts seem to need besides."""
    differences: list[Difference] = field(default_factory=list)
    """For a repo that has a config: where `adopt` would now choose otherwise."""
    schedules: list[StatedSchedule] = field(default_factory=list)
    takeover: TakenOver | None = None
    """What `--trading` changed, and what it found."""


def examine(
    files: FileSet,
    root: Path,
    home: HomeBranch | None,
    grants: Grants,
    ignored: list[str],
    request: PackRequest | None = None,
) -> Adoption:
    """Describes `files` under their own config, or else under the one that is proposed."""
    saved = latest(home) if home else None
    branches, stranded = [], {}
    if home and saved and saved.commit:
        home.asks_remote = False  # Fetching every branch is left to `rescue`.
        branches, home.asks_remote = unmerged_branches(home, saved.commit), True
        # An unrelated history may be another project altogether.
        stranded = created_on(home.repo, saved, [each for each in branches if each.fork])
    past_of = past_in(home.repo, home.tip()) if home else no_past
    proposal = propose(WithExtraFiles(files, stranded), past_of)
    own = files.read(CONFIG)
    data = with_grants(proposal.text.encode() if own is None else own, grants)
    config = parse_config(data)
    for name in (each for each in config.packs if not request or each != request.pack):
        load_pack(name).check(config)  # The pack that is to take over completes its own table.
    survey = Survey(WithConfig(files, config), root, saved)
    paths = [each.path for each in survey.files] + [each.path for each in survey.skipped]
    paths += stranded
    ignored = _would_be_memory(ignored, config)
    if own is None and not survey.routines and not any(map(config.is_memory, paths)):
        raise _nothing_to_adopt(root, files, ignored)
    reasons = Reasons(proposal)
    return Adoption(
        proposal.layout,
        [reasons.explained(each) for each in survey.files],
        survey.routines,
        [*survey.skipped, *(Skipped(path, _IGNORED) for path in ignored)],
        survey.notes,
        as_text(CONFIG, data).text,
        is_new=not (saved and saved.node(CONFIG)),
        unmerged_branches=len({each.commit for each in branches}),
        granted=Grants.of(config),
        suggested=worth_granting(proposal.needs, config),
        differences=reasons.differences(files.paths(), config),
        schedules=stated_schedules(WithConfig(files, config)),
    )


def worth_granting(needs: Grants, config: Config) -> Grants:
    """Leaves out what is granted, and the variables that a pack in use keeps for itself."""
    packs = packs_of(config)
    kept = (n for n in needs.pass_env if any(p.is_secret_variable(n, config) for p in packs))
    return needs - Grants.of(config) - Grants(pass_env=tuple(kept))


def _would_be_memory(ignored: list[str], config: Config) -> list[str]:
    """Lists the files and folders that would be memory if git did not ignore them."""
    found = (path for path in ignored if path.endswith(("/", ".md")))
    return [
        path
        for path in found
        if not is_foreign(path) and config.kind_of(f"{path}a.md" if path.endswith("/") else path)
    ]


def _nothing_to_adopt(root: Path, files: FileSet, ignored: list[str]) -> UsageError:
    why = ". `mdmem init` creates a new memory."
    if ignored:
        why = (
            f", since git ignores {listed(ignored)}. To keep that as memory, take it out of "
            ".gitignore."
        )
    elif documents := [path for path in files.paths() if is_markdown(path)]:
        why = (
            f", only a project's own documents: {listed(documents)}. Put the agent's notes in "
            "memory/ and run `mdmem adopt` again, or create a new memory with `mdmem init DIR`."
        )
    return UsageError(f"{root} has no markdown to adopt{why}", code="nothing-to-adopt")
