"""Works out what the files are without the forgotten entries, their claims and their quotations."""

import datetime as dt
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from mdmem.config.model import ALERTS, FORGOTTEN, INBOX, LEDGER, is_markdown
from mdmem.config.scope import SCOPE_FIELD, is_inside
from mdmem.document.data_formats import new_fault
from mdmem.document.encoding import Decoded, decode
from mdmem.document.entry import MARKER, Entry
from mdmem.document.markdown.blocks import is_spacing
from mdmem.document.markdown.citations import cited_ids, claims_in, without_claims
from mdmem.document.markdown.sections import parse_sections
from mdmem.document.quotations import Wording, blanked, words_in
from mdmem.store.files.base import ContentError, FileSet, WithChanges
from mdmem.store.files.tombstones import Tombstones, content_id, path_id
from mdmem.store.write.conflicts import CONFLICTS
from mdmem.store.write.derived_files import derived_paths

_BOILERPLATE = 3  # A phrase that so many earlier entries have did not come from the forgotten one.
# What stays of a line in each record that quotes agents. A line that doesn't match stays whole.
_KEPT_START = {
    LEDGER: r"> |- (?:record|detail|given|notes|kept out|wrote|shown|left out|undone|conflicts"
    r"|picked|scope): ",
    INBOX: r"> |- (?:path|why): ",
    CONFLICTS: r"## \S+ — |(?!<!-- mdmem |```|# )",
}


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Holds a claim or a quotation that goes with a forgotten entry."""

    path: str
    text: str


@dataclass(slots=True)
class Erasure:
    """Collects the changes that forgetting makes, and what they take out."""

    files: dict[str, bytes | None] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    claims: list[Excerpt] = field(default_factory=list)
    quotations: list[Excerpt] = field(default_factory=list)

    @property
    def deleted(self) -> list[str]:
        return sorted(path for path, data in self.files.items() if data is None)


class Remains(NamedTuple):
    """Holds the signs by which forgotten text is known, and where the memory still has it."""

    wording: Wording
    repeats: list[Entry]
    """The other entries that quote it, or name its file."""


def erase_entries(
    memory: FileSet, gone: Tombstones, paths: Iterable[str], *, may_have_moved: bool = False
) -> Erasure:
    """Takes the forgotten entries out of these files, and deletes the files that were forgotten.

    With `may_have_moved`, a log may have rolled over since, so all of its archive is parsed.
    """
    config, erasure = memory.config_or_default(), Erasure()
    for path in (each for each in paths if config.is_memory(each) or each == INBOX):
        is_named = path_id(config.log_of(path) if may_have_moved else path) in gone.places
        # An entry that was copied to another log has taken its id along.
        if not (is_named or config.kind_of(path) == "log") or not (data := _read(memory, path)):
            is_empty = is_named and path_id(path) in gone.files and _read(memory, path) == b""
            erasure.files |= {path: None} if is_empty else {}
        elif not (stored := decode(data)):
            erasure.files |= {path: None} if content_id(data) in gone.ids else {}
        elif is_named or any(found[1] in gone.ids for found in MARKER.finditer(stored.text)):
            _erase_in(memory, path, stored, gone, erasure)
    return erasure


def _read(memory: FileSet, path: str) -> bytes | None:
    with suppress(ContentError):  # A file past the limit was never read, nor saved.
        return memory.read(path)
    return None


def _erase_in(
    memory: FileSet, path: str, stored: Decoded, gone: Tombstones, erasure: Erasure
) -> None:
    text, is_log = stored.text, memory.config_or_default().kind_of(path) == "log"
    placed = list(placed_entries(memory, path, text))
    kept = (entry for _, entry in placed if not gone.has(entry))
    erasure.entries += [entry for _, entry in placed if gone.has(entry)]
    if path_id(path) in gone.files and not any(is_log or has_text(each) for each in kept):
        erasure.files[path] = None
        return
    pieces, done, end = list[str](), 0, None
    for start, entry in placed:
        if gone.has(entry):
            # The spacing on one side goes with it: that above, unless it has no entry there.
            above = end if end is not None and is_spacing(text[end:start]) else start
            is_glued = text[above - 1 : above] not in ("", "\n", "\ufeff")
            pieces += [text[done:above], "\n" if is_glued else ""]
            done = start + len(entry.text)
        end = start + len(entry.text)
    if pieces:
        rest = "".join([*pieces, text[done:]])
        is_broken = memory.config_or_default().kind_of(path) == "data" and new_fault(
            path, text, rest
        )
        erasure.files[path] = None if is_broken else stored.encode(rest)


def placed_entries(memory: FileSet, path: str, text: str) -> Iterator[tuple[int, Entry]]:
    """Yields the entries of one file's `text`, each with its offset."""
    if memory.config_or_default().kind_of(path) == "log":
        yield from ((each.start, each.entry) for each in memory.log(path, text).records)
        return
    offset = 0
    for entry in parse_sections(path, text):
        yield (offset := text.index(entry.text, offset)), entry
        offset += len(entry.text)


def has_text(section: Entry) -> bool:
    """Tells whether a section is more than a heading, which a new page may well have again."""
    return bool(section.body)


def erase_claims(
    memory: FileSet,
    gone: Tombstones,
    paths: Iterable[str],
    erasure: Erasure,
    repeats_it: Callable[[str], object],
) -> None:
    """Takes out the claims that rest on forgotten entries alone, or that cite and repeat one."""
    config = memory.config_or_default()
    for path in (each for each in paths if config.kind_of(each) in ("page", "state")):
        data = erasure.files[path] if path in erasure.files else _read(memory, path)
        if not (stored := decode(data or b"")) or gone.ids.isdisjoint(cited_ids(stored.text)):
            continue
        cited = ((claim, set(cited_ids(claim))) for claim in claims_in(stored.text))
        claims = [c for c, ids in cited if ids & gone.ids and (ids <= gone.ids or repeats_it(c))]
        if claims:
            erasure.claims += [Excerpt(path, each) for each in claims]
            erasure.files[path] = stored.encode(without_claims(stored.text, claims))


def erase_quotations(
    memory: FileSet, paths: Iterable[str], erasure: Erasure, wording: Wording
) -> None:
    """Blanks the lines that quote forgotten text in the ledger and mdmem's other records."""
    config = memory.config_or_default()
    for path in (each for each in paths if each == ALERTS or config.log_of(each) in _KEPT_START):
        if not (stored := decode(erasure.files.get(path) or _read(memory, path) or b"")):
            continue
        if path == ALERTS:
            text = json_without(stored.text, wording, indent=2)
        else:
            text = _record_without(stored.text, config.log_of(path), wording)
        if text != stored.text:
            erasure.files[path], kept = stored.encode(text), set(text.split("\n"))
            lines = (line for line in stored.text.split("\n") if line not in kept)
            erasure.quotations += [Excerpt(path, line.strip()) for line in lines]


def erase_records(memory: FileSet, gone: Tombstones, erasure: Erasure) -> None:
    """Blanks all the text of forgotten runs and conflicts. Their times and costs stay."""
    for log in (LEDGER, CONFLICTS):
        for path in (*memory.archives(log), log):
            stored = decode(erasure.files.get(path) or _read(memory, path) or b"")
            if not stored or gone.ids.isdisjoint(re.findall(r"(?:id|amends)=(\w+)", stored.text)):
                continue
            text = stored.text
            for start, entry in reversed(list(placed_entries(memory, path, text))):
                if gone.has(entry):
                    lines = (_blanked_record(each, log) for each in entry.text.split("\n"))
                    text = text[:start] + "\n".join(lines) + text[start + len(entry.text) :]
                    erasure.quotations.append(Excerpt(path, entry.title))
            erasure.files[path] = stored.encode(text)


def _blanked_record(line: str, log: str) -> str:
    kept = re.match(_KEPT_START[log], line)
    return blanked(line, kept.end()) if kept and line.strip() else line


def _record_without(text: str, log: str, wording: Wording) -> str:
    quoting, lines = wording.quoting_lines(text), text.split("\n")
    if log == LEDGER:  # The runs of that day and later may have put it in words of their own.
        days = re.finditer(r"(?m)^## (\d{4}-\d\d-\d\d)", text)
        start = next((d.start() for d in days if d[1] >= wording.first_day.isoformat()), len(text))
        above = text.count("\n", 0, start)
        quoting.update(above + n for n in wording.quoting_lines(text[start:], loosely=True))
    for number in quoting.difference(_lines_of_other_scopes(lines, wording)):
        if not lines[number].startswith(("- picked: ", "- scope: ")):  # These quote nothing.
            lines[number] = _blanked_record(lines[number], log)
    return "\n".join(lines)


def _lines_of_other_scopes(lines: list[str], wording: Wording) -> Iterator[int]:
    """Numbers the lines of records whose scopes never saw the text. Their words are their own."""
    starts = [number for number, line in enumerate(lines) if line.startswith("## ")]
    for start, end in pairwise([*starts, len(lines)]):
        scope = re.search(SCOPE_FIELD, "\n".join(lines[start:end]))
        if scope and not any(is_inside(each, scope[1]) for each in wording.places):
            yield from range(start, end)


def json_without(text: str, wording: Wording, indent: int | None = None) -> str:
    """Blanks the quoting lines in each string of a JSON text, which stays valid."""

    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return {key: cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        return wording.without_lines(value) if isinstance(value, str) else value

    try:
        value = json.loads(text)
    except ValueError:
        return wording.without_lines(text)
    return text if cleaned(value) == value else json.dumps(cleaned(value), indent=indent) + "\n"


def remains_of(erasure: Erasure, rest: FileSet, gone: Tombstones) -> Remains:
    """Finds the signs of the erased entries that tell them from the `rest` of the memory."""
    config = rest.config_or_default()
    wording = Wording(erasure.entries, set(erasure.deleted) - config.files.keys())
    asked = (re.search(SCOPE_FIELD, e.text) for e in erasure.entries if e.path == INBOX)
    wording.places.update(erasure.files, (each[1] for each in asked if each))
    for claim in erasure.claims:
        wording.add_claim(claim.text)
    day = max((each.date or dt.date.max for each in erasure.entries), default=dt.date.max)
    quoting, earlier = list[tuple[Entry, set[int]]](), Counter[int]()
    for path, text in _remaining_texts(rest, gone):
        words = words_in(text)
        wording.rare_words.difference_update(words, words_in(path))
        wording.lines.difference_update(map(str.strip, text.split("\n")))
        if wording.phrases_in(words) or wording.names_a_path(text):
            for _, entry in placed_entries(rest, path, text):
                if (own := wording.phrases_in(words_in(entry.text))) or wording.names_a_path(
                    entry.text
                ):
                    quoting.append((entry, own))
                    earlier.update(own if entry.date and entry.date < day else ())
    every, boilerplate = len(wording.phrases), {p for p in earlier if earlier[p] >= _BOILERPLATE}
    wording.phrases -= boilerplate
    repeats = [e for e, own in quoting if own - boilerplate or len(own) in (0, every)]
    return Remains(wording, repeats)


def _remaining_texts(memory: FileSet, gone: Tombstones) -> Iterator[tuple[str, str]]:
    """Yields each file that is no copy of mdmem's, less the claims that cite forgotten entries."""
    config = memory.config_or_default()
    copies = {*_KEPT_START, FORGOTTEN, *derived_paths(memory)}
    for path in filter(config.kind_of, memory.paths()):
        is_read = is_markdown(path) or config.is_memory(path)
        if is_read and config.log_of(path) not in copies:
            text = memory.text_if_any(path) or ""
            if config.kind_of(path) in ("page", "state") and gone.ids.intersection(cited_ids(text)):
                claims = (
                    each for each in claims_in(text) if gone.ids.intersection(cited_ids(each))
                )
                text = without_claims(text, claims)
            yield path, text


def erase(memory: FileSet, gone: Tombstones, may_have_moved: bool) -> tuple[Erasure, Remains]:
    """Works out all that forgetting changes in one version of the memory."""
    paths = memory.paths()
    erasure = erase_entries(memory, gone, paths, may_have_moved=may_have_moved)
    remains = remains_of(erasure, WithChanges(memory, dict(erasure.files)), gone)
    erase_claims(memory, gone, paths, erasure, partial(remains.wording.is_quoted_in, loosely=True))
    for claim in erasure.claims:
        remains.wording.add_claim(claim.text)
        remains.wording.places.add(claim.path)
    erase_quotations(memory, paths, erasure, remains.wording)
    erase_records(memory, gone, erasure)
    return erasure, remains


def erased_from(versions: Sequence[FileSet], gone: Tombstones) -> Erasure:
    """Finds what is forgotten, and the claims that cite it, in the first version that has any."""
    for version in versions:
        paths = (each for each in version.paths() if path_id(each) in gone.places)
        if (found := erase_entries(version, gone, paths)).files:
            erase_claims(version, gone, version.paths(), found, lambda claim: True)
            return found
    return Erasure()
