"""The entries of a file that is not a log: one for each section."""

from collections import Counter
from itertools import pairwise

from mdmem.document.blocks import blocks
from mdmem.document.dates import date_in_name
from mdmem.document.encoding import BOM
from mdmem.document.entry import Entry, derive_id, gist


def parse_sections(path: str, text: str) -> list[Entry]:
    """Splits `text` at its headings. What comes before the first is a section too."""
    titles = {block.start: block.text for block in blocks(text) if block.shape == "heading"}
    bounds = sorted({len(BOM) if text.startswith(BOM) else 0, *titles, len(text)})
    entries = []
    seen: Counter[str] = Counter()
    line, day = 1, date_in_name(path)
    for start, end in pairwise(bounds):
        source = text[start:end]
        if content := gist(source):
            entry_id = derive_id(path, content, seen[content])
            entries.append(Entry(entry_id, path, line, day, titles.get(start, ""), source))
            seen[content] += 1
        line += source.count("\n")
    return entries
