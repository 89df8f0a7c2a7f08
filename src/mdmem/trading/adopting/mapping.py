"""Picks the five files of a desk, and its review routine, among those that a repo has."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from mdmem.adopt.prompts import prose_of
from mdmem.config.model import CONFIG, is_markdown
from mdmem.errors import UsageError, listed
from mdmem.paths import is_glob
from mdmem.routines.parse import routine_paths
from mdmem.store.files.base import FileSet
from mdmem.trading.adopting.statements import statements_in
from mdmem.trading.records.positions_file import stated_holdings
from mdmem.trading.settings import TradingSettings

# For each key: the names that are surely its file's, and those that may be.
_NAMES = {
    "trade_log": (r"trad(?:e|es|ing) ?(?:log|journal|history)|trades", r"trades?|orders|fills"),
    "positions": (r"(?:open |current )?(?:positions|portfolio|holdings)", r"positions|holdings"),
    "research_log": (r"research(?: ?(?:log|journal|notes))?", r"research"),
    "review_log": (r"weekly ?reviews?(?: log)?", r"reviews?|retrospectives?|weekly"),
    "strategy": (r"(?:trading ?)?strategy", r"strateg(?:y|ie)|estrategia|playbook|trading rules"),
}
_CONTENT: dict[str, Callable[[str], bool]] = {
    "trade_log": lambda text: any(statements_in(text)),
    "positions": lambda text: bool(stated_holdings(text)),
    "research_log": lambda text: bool(re.search(r"(?m)^\W*Decision\b", text)),
}
_NOT_CURRENT = re.compile(r"(?i)\d{4}|(?<![a-z])(?:archived?|backup|old|template|example|closed)")
FILE_KEYS = tuple(_NAMES)


@dataclass(frozen=True, slots=True)
class DeskFile:
    """Names the file for one key of `[trading]`, and says why it is that one."""

    key: str
    path: str
    reason: str
    is_new: bool = False
    others: tuple[str, ...] = ()
    """The files that could have been meant too."""


def map_files(files: FileSet, named: Mapping[str, str]) -> list[DeskFile]:
    """Finds a file for each key. Those that are `named` by the owner stay."""
    prose = prose_of(files, files.config.routines.folder)
    known = {*files.paths(), *(path for path in files.config.files if not is_glob(path))}
    free = sorted(path for path in known - set(named.values()) if _may_be_used(files, path))
    found: dict[str, DeskFile] = {}
    for is_by_name in (True, False):  # So that no file is taken by content from its name's key.
        for key in (each for each in FILE_KEYS if each not in found):
            if key in named:
                found[key] = _as_named(files, key, named[key], free)
            elif chosen := _choose(files, key, free, prose, is_by_name):
                found[key] = chosen
                free.remove(chosen.path)
    folder = next((posixpath.dirname(each.path) for each in found.values()), "memory")
    return [found.get(key) or _new_file(key, folder, known) for key in FILE_KEYS]


def review_routines(files: FileSet) -> list[str]:
    """Lists the routines that are named most like a weekly review."""
    for form in (r"week.*review|review.*week", r"week|friday", r"review|retro"):
        if found := [name for name in routine_paths(files) if re.search(form, name.lower())]:
            return sorted(found, key=len)
    return []


def _may_be_used(files: FileSet, path: str) -> bool:
    config = files.config
    is_own = config.kind_of(path) in ("log", "state", "page") and config.is_memory(path)
    is_own = is_own or (config.files.get(path) == "rules" and _name_rank("strategy", path) > 0)
    return is_own and is_markdown(path) and not _NOT_CURRENT.search(path)


def _name_rank(key: str, path: str) -> int:
    words = " ".join(re.findall(r"[a-z]+", posixpath.basename(path).lower())[:-1])
    sure, likely = _NAMES[key]
    if re.fullmatch(sure, words):
        return 2
    return 1 if re.search(rf"\b(?:{sure}|{likely})\b", words) else 0


def _as_named(files: FileSet, key: str, path: str, free: list[str]) -> DeskFile:
    is_new = files.read(path) is None
    if is_new and (like := [each for each in free if _name_rank(key, each) == 2]):
        raise UsageError(
            f"Nothing was changed. `{key}` under [trading] names {path}, which does not exist, "
            f"though {listed(like)} does. Correct that line or take it out, and commit it "
            "with git.",
            code="bad-config",
        )
    return DeskFile(key, path, f"{CONFIG} names it", is_new)


def _choose(
    files: FileSet, key: str, free: list[str], prose: str, is_by_name: bool
) -> DeskFile | None:
    """Ranks the files by name, by kind, and by whether the prompts name them. A tie raises."""
    ranks, wants_log = {}, key.endswith("_log")
    for path in free:
        name, fits = _name_rank(key, path), (files.config.kind_of(path) == "log") == wants_log
        if is_by_name:
            is_its_own = name == 2 or all(_name_rank(each, path) < 2 for each in FILE_KEYS)
            is_candidate = name > 0 and is_its_own and (fits or (wants_log and name == 2))
        else:
            is_candidate = fits and key in _CONTENT and _CONTENT[key](files.text_if_any(path) or "")
        if is_candidate:
            ranks[path] = (name, fits, path in prose, posixpath.basename(path) in prose)
    if not ranks:
        return None
    best, *others = sorted(ranks, key=ranks.__getitem__, reverse=True)
    if tied := [path for path in others if ranks[path] == ranks[best]]:
        first = "" if files.config.packs else " If you have none yet, `mdmem adopt` writes it."
        raise UsageError(
            f"Nothing was changed, because the desk's `{key}` could be any of "
            f'{listed([best, *tied])}. Name one, as in `{key} = "{best}"` under [trading] in '
            f"{CONFIG}.{first} Commit that with git, and run this again.",
            code="ambiguous-file",
        )
    reason = "by its name" if is_by_name else "by its content alone, so check it"
    return DeskFile(key, best, reason, files.read(best) is None, tuple(others))


def _new_file(key: str, folder: str, known: Collection[str]) -> DeskFile:
    name = posixpath.basename(getattr(TradingSettings(), key))
    taken = {path.lower() for path in known}
    while (path := posixpath.join(folder, name)).lower() in taken:
        name = f"desk_{name}"
    return DeskFile(key, path, "none was found", is_new=True)
