"""Holds the scope of the call in hand, which `access` applies to all that the call opens."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from mdmem.config.model import Config, is_own_log
from mdmem.config.scope import is_inside, is_shared, narrower
from mdmem.errors import UsageError
from mdmem.paths import repo_path

C = TypeVar("C", bound=type)

SCOPE: ContextVar[str | None] = ContextVar("scope", default=None)


@contextmanager
def confined_to(scope: str | None) -> Iterator[None]:
    """Confines the calls in the block. It can only narrow the scope that they have."""
    token = SCOPE.set(narrower(SCOPE.get(), scope))
    try:
        yield
    finally:
        SCOPE.reset(token)


def confining_its_methods(cls: C) -> C:
    """Makes each public method of a class run in the instance's `scope`, so none can forget to."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, _confined(member))
    return cls


def _confined(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, /, *args: Any, **options: Any) -> Any:
        with confined_to(self.scope):
            result = method(self, *args, **options)
        is_block = isinstance(result, AbstractContextManager)
        return _ConfinedBlock(result, self.scope) if is_block else result

    return call


class _ConfinedBlock:
    """Confines the start and the end of a `with` block, and not the caller's code within it."""

    def __init__(self, block: AbstractContextManager[Any], scope: str | None) -> None:
        self._block, self._scope = block, scope

    def __enter__(self) -> Any:
        with confined_to(self._scope):
            return self._block.__enter__()

    def __exit__(self, *raised: Any) -> bool | None:
        with confined_to(self._scope):
            return self._block.__exit__(*raised)


def path_in_scope(root: Path, scope: str, config: Config, given: str | os.PathLike[str]) -> str:
    """Reads a path that is given from the memory's top or from the scope, and refuses others."""

    def is_common(path: str) -> bool:
        return is_shared(config, path) or is_own_log(path)

    name = os.fspath(given)
    first = name.removeprefix("./").partition("/")[0].strip()
    is_from_the_top = first in ("", "..", scope.partition("/")[0]) or is_common(name)
    path = repo_path(root, root, name if is_from_the_top else f"{scope}/{name}")
    if not (is_inside(path, scope) or is_common(path)):
        raise UsageError(
            f"{name} is outside the scope {scope}. Name a file in it, such as {scope}/notes.md.",
            code="out-of-scope",
        )
    return path
