"""A true conflict: two writers changed the same thing in different ways."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Conflict:
    """The three versions of a key, section, row, line or entry. An absent one is empty."""

    where: str
    base: str
    ours: str
    theirs: str


Resolve = Callable[[Conflict], str]
"""Gives the text that stands in the merged file in the place of a conflict."""
