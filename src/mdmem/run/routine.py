"""A routine: a prompt under `routines/`, with its settings in frontmatter."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from mdmem.document.encoding import BOM, readable, with_newline
from mdmem.errors import UsageError, did_you_mean
from mdmem.store.config import CONFIG, checked_allow
from mdmem.store.files import Files
from mdmem.store.paths import clean_pattern, is_glob, matches

_KEYS = (
    *("description", "schedule", "calendar", "reads", "skills"),
    *("writes", "may_write", "needs", "timeout"),
    *("harness", "model", "args", "allow", "pass_env"),
)
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_DURATION = r"(\d+(?:\.\d+)?) ?(?:(h)(?:ours?|rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?|$) ?"


@dataclass(frozen=True, slots=True)
class Routine:
    """A routine's prompt and settings. Where a tuple is None, all of the memory is meant."""

    name: str
    prompt: str
    reads: tuple[str, ...] | None = None
    skills: tuple[str, ...] = ()
    """The paths of its skills."""
    writes: tuple[str, ...] | None = None
    may_write: tuple[str, ...] | None = None
    needs: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    """Those of a pack's keys that its agent is given."""
    timeout: float = 1800
    schedule: str | None = None
    calendar: str | None = None
    description: str | None = None
    harness: str | None = None
    model: str | None = None
    args: tuple[str, ...] | None = None
    allow: tuple[str, ...] | None = None
    """None, like `args`, where the repo's setting holds."""

    @property
    def writable(self) -> tuple[str, ...] | None:
        return None if self.may_write is None else (*(self.writes or ()), *self.may_write)

    def locks(self, files: Files) -> list[str]:
        """Its own, and that of each state file that it names as one to write."""
        named = [*(self.writes or ()), *(self.may_write or ())]
        known = {*named, *files.config.files, *files.paths()}
        paths = (path for path in known if not is_glob(path) and matches(path, named))
        state = (path for path in paths if files.config.kind_of(path) == "state")
        return sorted([f"routines/{self.name}.md", *state])

    def unwritten(self, wrote: set[str]) -> list[str]:
        """The writes that are still owed."""
        if self.writes is None:
            return [] if wrote else ["any memory file"]
        return [each for each in self.writes if not any(matches(path, [each]) for path in wrote)]


def routine_names(files: Files) -> list[str]:
    paths = (
        path for path in files.paths() if path.startswith("routines/") and path.endswith(".md")
    )
    return [path[9:-3] for path in paths if path != "routines/README.md"]


def load_routine(files: Files, name: str) -> Routine:
    """Reads a routine, and checks all that it names."""
    name = name.removeprefix("routines/").removesuffix(".md")
    path = f"routines/{name}.md"
    if clean_pattern(path) != path or files.read(path) is None:
        raise UsageError(
            f"There is no routine {name!r}. {did_you_mean(name, routine_names(files))} "
            "A routine is a committed file under routines/."
        )
    text = readable(with_newline(files.text(path).removeprefix(BOM), "\n"))
    settings, prompt = _split(path, text)
    for key in settings:
        if key not in _KEYS:
            raise UsageError(f"{path} has an unknown key {key!r}. {did_you_mean(key, _KEYS)}")
    if not prompt.strip():
        raise UsageError(f"{path} has no prompt. Write what the agent is to do below the settings.")
    allow = _words(path, settings, "allow")
    return Routine(
        name,
        prompt.strip(),
        reads=_paths(path, settings, "reads"),
        skills=tuple(_skill(files, path, each) for each in _words(path, settings, "skills") or ()),
        writes=_memory(files, path, settings, "writes"),
        may_write=_memory(files, path, settings, "may_write"),
        needs=_variables(path, settings, "needs"),
        pass_env=_variables(path, settings, "pass_env"),
        schedule=_name(path, settings, "schedule"),
        calendar=_name(path, settings, "calendar"),
        timeout=_seconds(path, settings.get("timeout", "30m")),
        description=str(settings.get("description") or "").strip() or None,
        harness=_name(path, settings, "harness"),
        model=_name(path, settings, "model"),
        args=_arguments(path, settings.get("args")),
        allow=None if allow is None else checked_allow(path, allow),
    )


def _split(path: str, text: str) -> tuple[dict[str, object], str]:
    if not re.match(r"\s*---[ \t]*\n", text):
        return {}, text
    found = re.match(r"(?ms)\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", text)
    if not found:
        raise UsageError(f"{path} opens its frontmatter with --- and never closes it. Add a ---.")
    from ruamel.yaml import YAML

    try:
        settings = YAML(typ="safe", pure=True).load(found[1])
    except Exception as error:  # Odd YAML also raises TypeError, IndexError and more.
        mark = getattr(error, "problem_mark", None)
        line = f", line {text.count(chr(10), 0, found.start(1)) + mark.line + 1}" if mark else ""
        raise UsageError(
            f"{path}{line}: the frontmatter is not valid YAML "
            f"({getattr(error, 'problem', error)}). Quote any value that has * or : in it."
        ) from None
    if not isinstance(settings or {}, dict):
        raise UsageError(
            f"{path}: the frontmatter must be `key: value` lines, as in `timeout: 15m`."
        )
    return {str(key): value for key, value in (settings or {}).items()}, text[found.end() :]


def _words(path: str, settings: Mapping[str, object], key: str) -> tuple[str, ...] | None:
    value = settings.get(key)
    if value is None:
        return None
    words = value.split(",") if isinstance(value, str) else value
    if not isinstance(words, list) or not all(isinstance(each, str) for each in words):
        raise UsageError(f"{path}: {key} must be a list of names, as in `{key}: [one, two]`.")
    return tuple(each.strip() for each in words if each.strip())


def _variables(path: str, settings: Mapping[str, object], key: str) -> tuple[str, ...]:
    names = _words(path, settings, key) or ()
    if bad := [each for each in names if not re.fullmatch(r"[A-Za-z_]\w*", each)]:
        raise UsageError(f"{path}: {key} lists {bad[0][:20]!r}, which is not a variable's name.")
    return names


def _name(path: str, settings: Mapping[str, object], key: str) -> str | None:
    value = settings.get(key)
    if value is not None and not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise UsageError(f"{path}: {key} is {value!r}. Give one name, as in `{key}: NAME`.")
    return value and str(value).strip()


def _arguments(path: str, value: object) -> tuple[str, ...] | None:
    if value is None:
        return None
    with suppress(ValueError):
        words = shlex.split(value) if isinstance(value, str) else value
        if isinstance(words, list) and all(type(each) in (str, int, float) for each in words):
            return tuple(str(each).replace("\0", "") for each in words)
    raise UsageError(f"{path}: args must be a list of words, as in `args: [--max-turns, 20]`.")


def _paths(path: str, settings: Mapping[str, object], key: str) -> tuple[str, ...] | None:
    if (words := _words(path, settings, key)) is None:
        return None
    if outside := [each for each in words if not clean_pattern(each)]:
        raise UsageError(f"{path}: {key} names {outside[0]}, which is outside the repo. Remove it.")
    return tuple(clean_pattern(each) or "" for each in words)


def _memory(
    files: Files, path: str, settings: Mapping[str, object], key: str
) -> tuple[str, ...] | None:
    """Paths that the routine is to write. One that no run could write is refused here, early."""
    patterns, is_memory = _paths(path, settings, key), files.config.is_memory
    for each in patterns or ():
        if not (
            is_glob(each) or is_memory(each) or ("." not in each and is_memory(f"{each}/a.md"))
        ):
            raise UsageError(
                f"{path}: {key} names {each}, which is not a memory file, so no run may change it. "
                f"Correct the name, or give the file a kind in {CONFIG}."
            )
    return patterns


def _skill(files: Files, path: str, name: str) -> str:
    name = name.removeprefix("skills/").removesuffix(".md")
    for candidate in (f"skills/{name}.md", f"skills/{name}/SKILL.md"):
        if files.read(candidate) is not None:
            return candidate
    found = (each[7:] for each in files.paths() if each.startswith("skills/"))
    known = (each.removesuffix("/SKILL.md").removesuffix(".md") for each in found)
    raise UsageError(
        f"{path} names the skill {name!r}, which is missing. {did_you_mean(name, known)}"
    )


def _seconds(path: str, value: object) -> float:
    text = str(value).strip().lower()
    if re.fullmatch(f"(?:{_DURATION})+", text[:40]):
        parts = re.findall(_DURATION, text)
        if seconds := sum(float(number) * _UNITS["".join(unit)] for number, *unit in parts):
            return seconds
    raise UsageError(f"{path}: timeout is {value!r}. Write it like 90s, 15m or 1h30m.")
