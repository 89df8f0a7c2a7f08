"""Finds and reads the routines, and checks all that they name."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from mdmem.config.model import CONFIG
from mdmem.config.parse import checked_allow, zone_named
from mdmem.config.scope import is_inside, narrower, parse_scope
from mdmem.config.writable import memory_matching
from mdmem.errors import UsageError, at_line, did_you_mean
from mdmem.paths import clean_pattern, is_glob
from mdmem.routines.calendars import CALENDARS
from mdmem.routines.frontmatter import read_frontmatter
from mdmem.routines.routine import Routine, place_of
from mdmem.store.files.base import FileSet

T = TypeVar("T")

KEYS = (
    *("description", "schedule", "cron", "calendar", "reads", "skills"),
    *("writes", "may_write", "needs", "timeout"),
    *("harness", "model", "args", "allow", "pass_env"),
    *("timezone", "grace", "retries", "notify", "consolidates"),
    *("proposes", "only_if", "precheck", "deny", "scope"),
)
_CONDITIONS = ("due", "new")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_LONGEST = 30 * 24 * 3600
_DURATION = r"(\d+(?:\.\d+)?) ?(?:(h)(?:ours?|rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?|$) ?"


def routine_paths(files: FileSet, folder: str | None = None) -> dict[str, str]:
    """Maps each routine's name to its file."""
    start = f"{folder or files.config_or_default().routines.folder}/"
    paths = (path for path in files.paths() if path.startswith(start) and path.endswith(".md"))
    return {
        path[len(start) : -3].removesuffix("/SKILL"): path
        for path in paths
        if path.rpartition("/")[2].lower() != "readme.md"
    }


def load_routine(files: FileSet, name: str) -> Routine:
    """Reads a routine, and checks all that it names."""
    shared = files.config.routines
    name = name.removeprefix(f"{shared.folder}/")
    name = name if files.read(f"{shared.folder}/{name}.md") else name.removesuffix(".md")
    places = (f"{shared.folder}/{name}{suffix}.md" for suffix in ("", "/SKILL"))
    path = next((p for p in places if clean_pattern(p) == p and files.read(p) is not None), None)
    if path is None:
        raise UsageError(
            f"There is no routine {name!r}. {did_you_mean(name, routine_paths(files))} "
            f"A routine is a committed file under {shared.folder}/.",
            code="unknown-routine",
        )
    try:
        return _parse(files, name, path)
    except UsageError as error:  # The checks that it shares with the config have the config's code.
        raise UsageError(str(error), code="bad-routine", line=error.line) from None


def _parse(files: FileSet, name: str, path: str) -> Routine:
    shared = files.config.routines
    settings, prompt, lines = read_frontmatter(path, files.text(path), shared.ignore_keys)

    def at(key: str, read: Callable[[str], T]) -> T:
        """Calls `read` with the place of a key, and gives any error that key's line."""
        with at_line(lines.get(key)):
            return read(place_of(path, lines, key))

    for key in settings:
        if key not in KEYS:
            problem = f"has an unknown key {key!r}. {did_you_mean(key, KEYS)}"
            raise UsageError(f"{place_of(path, lines, key)} {problem}", line=lines.get(key))
    if not prompt.strip():
        raise UsageError(f"{path} has no prompt. Write what the agent is to do below the settings.")
    allow, zone = _words(path, settings, "allow"), settings.get("timezone")
    skills = _words(path, settings, "skills") or ()
    notify = at("notify", lambda where: _choice(where, settings, "notify", ("always", "failure")))
    scope = at("scope", lambda where: _scope(files, where, settings))
    return Routine(
        name,
        path,
        prompt.strip(),
        reads=_paths(path, settings, "reads"),
        skills=at("skills", lambda where: tuple(_skill(files, where, each) for each in skills)),
        writes=at("writes", lambda where: _memory(files, where, settings, "writes")),
        may_write=at("may_write", lambda where: _memory(files, where, settings, "may_write")),
        scope=scope,
        proposes=at("proposes", lambda where: _proposable(files, where, settings)),
        deny=tuple(re.sub(r"[ -]+", "_", e.lower()) for e in _words(path, settings, "deny") or ()),
        only_if=at("only_if", lambda where: _conditions(where, settings)),
        precheck=at("precheck", lambda where: _precheck(files, where, settings.get("precheck"))),
        consolidates=at("consolidates", lambda where: _logs(files, where, settings)),
        needs=_variables(path, settings, "needs"),
        pass_env=_variables(path, {"pass_env": [*shared.pass_env], **settings}, "pass_env"),
        schedule=_cron_lines(settings.get("cron", settings.get("schedule"))),
        timezone=at("timezone", lambda where: zone_named(str(zone), where)) if zone else None,
        calendar=at(
            "calendar", lambda where: _choice(where, settings, "calendar", list(CALENDARS))
        ),
        timeout=at(
            "timeout", lambda where: _seconds(where, "timeout", settings.get("timeout", "30m"))
        ),
        grace=at("grace", lambda where: _seconds(where, "grace", settings.get("grace", "30m"))),
        retries=at("retries", lambda where: _count(where, settings.get("retries", 0))),
        notifies_always=notify != "failure",
        lines=lines | {"schedule": lines["cron"]} if "cron" in lines else lines,
        description=str(settings.get("description") or "").strip() or None,
        harness=_name(path, settings, "harness"),
        model=_name(path, settings, "model"),
        args=_arguments(path, settings.get("args")),
        allow=None if allow is None else checked_allow(path, allow),
    )


def _scope(files: FileSet, where: str, settings: Mapping[str, object]) -> str | None:
    """Gives the scope of a routine's runs, and refuses one in which they could only fail."""
    try:
        own = parse_scope(str(settings["scope"] or "")) if "scope" in settings else None
        scope = narrower(files.scope, own)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
    for each in _paths(where, settings, "writes") or ():
        if not (is_glob(each) or is_inside(each, scope) or is_inside(scope, each)):
            raise UsageError(
                f"{where} writes {each}, which is outside the scope {scope}. Name a file in it, "
                "or for every scope a glob such as memory/users/*/journal.md."
            )
    return scope


def _cron_lines(value: object) -> tuple[str, ...]:
    lines = value if isinstance(value, list) else [] if value is None else [value]
    return tuple(" ".join(str(each).split()) for each in lines)


def _choice(
    where: str, settings: Mapping[str, object], key: str, choices: Sequence[str]
) -> str | None:
    if (value := settings.get(key)) is None:
        return None
    if found := [each for each in choices if each.lower() == str(value).strip().lower()]:
        return found[0]
    raise UsageError(
        f"{where}: {key} is {value!r}. Write {' or '.join(choices)}, or remove the line."
    )


def _count(where: str, value: object) -> int:
    if type(value) is not int or not 0 <= value <= 10:
        raise UsageError(f"{where}: retries is {value!r}. Give a number from 0 to 10.")
    return value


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
    files: FileSet, path: str, settings: Mapping[str, object], key: str
) -> tuple[str, ...] | None:
    """Reads a list of memory files. One that no run could write is refused here, early."""
    patterns = _paths(path, settings, key)
    for each in patterns or ():
        if not (is_glob(each) or any(memory_matching(files.config, each))):
            raise UsageError(
                f"{path}: {key} names {each}, which is not a memory file, so no run may change it. "
                f"Correct the name, or give the file a kind in {CONFIG}."
            )
    return patterns


def _proposable(files: FileSet, path: str, settings: Mapping[str, object]) -> tuple[str, ...]:
    patterns, config = _paths(path, settings, "proposes") or (), files.config
    for each in (pattern for pattern in patterns if not is_glob(pattern)):
        file = each if "." in each.rpartition("/")[2] else f"{each}/a.md"
        if not (config.is_memory(file) or config.is_procedure(file)):
            raise UsageError(
                f"{path}: proposes names {each}. Only memory, a skill or a routine's prompt can be "
                "proposed, and never settings, hooks or other rules. Remove it."
            )
    return patterns


def _conditions(path: str, settings: Mapping[str, object]) -> tuple[str, ...]:
    words = tuple(each.lower() for each in _words(path, settings, "only_if") or ())
    if unknown := [each for each in words if each not in _CONDITIONS]:
        raise UsageError(f"{path}: only_if lists {unknown[0]!r}. It takes due and new.")
    return words


def _precheck(files: FileSet, path: str, value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        advice = 'Give a command in quotes, as in `precheck: "./scripts/any-mail"`'
        raise UsageError(f"{path}: precheck is {value!r}. {advice}.")
    # A program that an agent can write would run with the owner's rights.
    first, second = (clean_pattern(each.strip("'\"")) or "" for each in [*value.split(), ""][:2])
    is_interpreter = re.fullmatch(r"(?:.*/)?(?:\w*sh|python[\d.]*|node|perl|ruby|source)", first)
    if files.config.is_memory(program := second if is_interpreter else first):
        raise UsageError(
            f"{path}: precheck runs {program}, which is memory, so an agent could change it. "
            "Move it to a folder such as scripts/."
        )
    return value.strip()


def _logs(files: FileSet, path: str, settings: Mapping[str, object]) -> tuple[str, ...]:
    patterns = _memory(files, path, settings, "consolidates") or ()
    for each in patterns:
        if each.endswith(".md") and not is_glob(each) and files.config.kind_of(each) != "log":
            raise UsageError(f"{path}: consolidates names {each}, which is not a log. Name logs.")
    return patterns


def _skill(files: FileSet, path: str, name: str) -> str:
    name = name.removeprefix("skills/").removesuffix(".md")
    for candidate in (f"skills/{name}.md", f"skills/{name}/SKILL.md"):
        if files.read(candidate) is not None:
            return candidate
    found = (each[7:] for each in files.paths() if each.startswith("skills/"))
    known = (each.removesuffix("/SKILL.md").removesuffix(".md") for each in found)
    raise UsageError(
        f"{path} names the skill {name!r}, which is missing. {did_you_mean(name, known)}"
    )


def _seconds(path: str, key: str, value: object) -> float:
    text = str(value).strip().lower()
    if re.fullmatch(f"(?:{_DURATION})+", text[:40]):
        parts = re.findall(_DURATION, text)
        seconds = sum(float(number) * _UNITS["".join(unit)] for number, *unit in parts)
        if 0 < seconds <= _LONGEST:
            return seconds
    raise UsageError(f"{path}: {key} is {value!r}. Write it like 90s, 15m or 1h30m, up to 30 days.")
