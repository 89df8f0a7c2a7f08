"""Finds a file's frontmatter and splits it by key. It need not be valid YAML."""

import re
from typing import NamedTuple

from mdmem.document.encoding import BOM, lines_of

SOURCE_KEYS = ("sources", "source", "source_file", "source_files", "source_path", "raw")
"""The keys under which a page names its sources."""

_BLOCK = r"(?ms)\ufeff?\s*---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)"
_FIRST_LINES = r"\ufeff?---[ \t]*\r?\n(?=[^\n:]{1,80}:|#[^#]|---)"
_KEY = r"""["']?([^\s"'#-][^:\n]{0,200}?)["']? *:(?!//)"""
_LIST_ITEM = r""" *("[^"]*"|'[^']*'|[^,]+)"""


class Property(NamedTuple):
    """Holds one key of frontmatter, with all of its lines."""

    key: str
    """Empty for the lines above the first key."""
    source: str

    @property
    def value(self) -> str:
        """Gives what follows the key on its own line."""
        return self.source.partition("\n")[0].partition(":")[2].strip()


def find_block(text: str) -> re.Match[str] | None:
    """Matches the block between two `---` lines at the start of `text`. Group 1 is its inside."""
    return re.match(_BLOCK, text)


def frontmatter_end(text: str) -> int:
    """Finds where a memory file's body begins: past the frontmatter, or else past a BOM.

    A log may open with a `---` separator, so the block must start with a key and hold no entry.
    """
    if text.startswith(("---", BOM + "---")) and re.match(_FIRST_LINES, text):
        found = find_block(text)
        if found and "<!-- mdmem " not in found[1] and not re.search(r"(?m)^#{2,6} ", found[1]):
            return found.end()
    return len(BOM) if text.startswith(BOM) else 0


def split_keys(inside: str) -> list[Property]:
    """Splits the lines between the two `---` by key, and loses none."""
    groups: list[tuple[str, list[str]]] = []
    for line in lines_of(inside):
        if (found := re.match(_KEY, line)) or not groups:
            groups.append((found[1] if found else "", []))
        groups[-1][1].append(line)
    return [Property(key, "".join(lines)) for key, lines in groups]


def keys_of(text: str) -> list[Property]:
    """Splits a memory file's frontmatter by key."""
    return split_keys("".join(lines_of(text[: frontmatter_end(text)])[1:-1]))


def properties(text: str, *keys: str) -> list[str]:
    """Gives the values of these keys in a page's frontmatter, be each a list or one value."""
    values: list[str] = []
    if blank := re.match(r"\ufeff?---[ \t]*\r?\n\s*\n(?=[a-z_]+:)", text):
        text = f"---\n{text[blank.end() :]}"  # In a log, such a start would be a separator.
    head = text[: frontmatter_end(text)].lower()
    if not any(key in head for key in keys):
        return values
    for each in (each for each in keys_of(text) if each.key.lower() in keys):
        whole = " ".join(map(str.strip, each.source.partition(":")[2].strip().split("\n")))
        if whole.startswith("[") and not whole.startswith("[["):
            values += list_items(re.sub(r"\](?: +#[^\]]*)?$", "", whole[1:]))
        else:
            values += [each.value, *re.findall(r"\n[ \t]*- (.*)", each.source)]
    return [value for each in values if (value := each.strip().strip("\"'"))]


def list_items(inside: str) -> list[str]:
    """Splits what stands between the brackets of a list such as `[a, "b, c"]`."""
    return [item.strip() for item in re.findall(_LIST_ITEM, inside)]
