"""Defines the parts of a pack's page in `mdmem ui`. Their text is never read as markup."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Figures(NamedTuple):
    """Shows a few values, each under its label."""

    values: Mapping[str, str]


class Chart(NamedTuple):
    """Shows series of values over time."""

    title: str
    series: Mapping[str, Sequence[tuple[dt.date, float]]]
    unit: str = ""
    """`$`, `bytes`, or a word that follows the number."""
    from_zero: bool = True


class Table(NamedTuple):
    """Shows rows of text, or `if_empty` in their place."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A cell that is the path of a memory file links to it."""
    if_empty: str = ""
    log: str = ""
    """If given, a row's first cell links to the entries of this log that name it."""


class Graph(NamedTuple):
    """Shows the links between files."""

    title: str
    links: Mapping[str, Sequence[str]]
    """For each memory file, those that it links to."""


class PackPage(NamedTuple):
    """Holds the parts of a pack's page, from top to bottom."""

    parts: Sequence[Figures | Chart | Table | Graph | str]
    """A string is a sentence."""
