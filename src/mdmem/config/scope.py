"""Checks and compares scopes. A scope is one folder of the memory, such as one user's."""

import hashlib
import os
import re

from mdmem.config.model import OWN_LOGS, Config
from mdmem.errors import UsageError
from mdmem.paths import is_glob, is_safe

GivenScope = str | os.PathLike[str] | tuple[str, object]
"""A folder, or a folder and an id that is to name one folder in it: text, a number or a UUID."""

SCOPE_FIELD = r"(?m)^- scope: (.*?)\r?$"
"""The line by which a run's entry, or an item of the inbox, names its scope."""

_PLAIN_NAME = re.compile(r"(?!archive\Z)[a-z0-9][a-z0-9_-]{0,63}")
_UNFIT = re.compile(r"[\\*?<]|  |(?:^|/) | (?:/|$)|(?:^|/)archive(?:/|$)|[^/]{201}")


def parse_scope(given: GivenScope) -> str:
    """Gives a scope as a path within the memory, or raises."""
    if isinstance(given, tuple) and len(given) == 2 and _is_id(given[1]):
        return f"{parse_scope(given[0])}/{safe_name(str(given[1]))}"
    scope = os.fspath(given).removeprefix("./") if isinstance(given, str | os.PathLike) else ""
    is_fit = is_safe(scope) and scope.isprintable() and not _UNFIT.search(scope)
    if not is_fit or is_inside(scope.lower(), OWN_LOGS[:-1]):
        raise UsageError(
            f"{given!r:.200} can't be a scope. Name a folder of the memory, such as "
            "memory/users/u42, with no `..`, wildcard or final slash. From Python, "
            'scope=("memory/users", user_id) takes any text that is not empty, an int or a UUID.',
            code="bad-scope",
        )
    return scope


def _is_id(given: object) -> bool:
    from uuid import UUID

    return given != "" and isinstance(given, str | int | UUID) and not isinstance(given, bool)


def safe_name(text: str) -> str:
    """Turns any text into a name for a file or a folder, which no other text gets on any system."""
    if _PLAIN_NAME.fullmatch(text):
        return text
    readable = re.sub(r"[^a-z0-9]+", "-", text[:40].lower()).strip("-")
    return f"{readable}+{hashlib.sha256(text.encode('utf-8', 'surrogatepass')).hexdigest()[:24]}"


def is_inside(path: str | None, scope: str | None) -> bool:
    """Tells whether a path, or another scope, lies in `scope`. None is the whole memory."""
    return scope is None or f"{path or ''}/".startswith(f"{scope}/")


def narrower(one: str | None, other: str | None) -> str | None:
    """Gives the scope that lies in the other, and raises if neither does."""
    if is_inside(one, other):
        return one
    if is_inside(other, one):
        return other
    raise UsageError(f"{other} is outside the scope {one}.", code="out-of-scope")


def is_shared(config: Config, path: str) -> bool:
    """Tells whether a file is one of the rules that every scope has, and none of one scope's."""
    top, slash, _ = path.partition("/")
    is_routine = path.startswith(f"{config.routines.folder}/")
    is_general = not slash or path in config.files or config.kind_of(f"{top}/a") == "rules"
    return (is_routine or is_general) and config.kind_of(path) == "rules"


def shared_places(config: Config, top_names: list[str]) -> set[str]:
    """Lists the files and folders in which the shared rules can be."""
    named = (path for path, kind in config.files.items() if kind == "rules" and not is_glob(path))
    tops = (n for n in top_names if "rules" in (config.kind_of(n), config.kind_of(f"{n}/a")))
    return {config.routines.folder, *named, *tops}
