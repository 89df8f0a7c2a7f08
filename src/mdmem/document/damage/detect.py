"""Tells a rewrite that damages a state file or page from one that cleans it up."""

import re
from collections.abc import Callable, Set
from itertools import pairwise
from typing import NamedTuple

from mdmem.document.damage.placeholders import find_elision
from mdmem.document.damage.truncation import TextRewrite, worded_lines
from mdmem.document.encoding import BOM

NOT_TEXT = "it is not text. Write it as plain text, in UTF-8"

_NUMBERED = r"(?:[\w./-]+\.\w+[:-])? *L?(\d{1,7})(\t|→| ?[|│] ?|[:-] ?| +|$)(.*)"
_WRAPPER = (
    r"(?m)^(?:<(?:memory|data|rules|skill) (?:path|about)=\".*>"
    r"|<(?:system-reminder|persisted-output)>)\r?$"
)
_NO_WRITING = r"[\x01-\x08\x0e-\x1a\x1c-\x1f\x7f\ud800-\udfff\ufffd]"
_SAMPLE = 20_000  # Characters that are enough to tell text from other bytes.
_LINE_NUMBERS = "its lines start with a reader's line numbers. Write it without them"
_IF_MEANT = "If it is meant to go, write a line in its place that says so"


class Damage(NamedTuple):
    """Says what is wrong with a rewrite."""

    reason: str
    """A clause that says what happened, and a sentence that says how to mend it."""
    lost: str = ""
    """The old text that is missing."""


def find_damage(
    before: str, after: str, moved: Callable[[], Set[str]] = set, *, was_cut_off: bool = False
) -> Damage | None:
    """Finds the damage that a rewrite does, if any.

    `moved` gives the `worded_lines` the lines that the same save adds to other files, which are not
    lost. With `was_cut_off` the writer was stopped, so a file that may be unfinished counts too.
    """
    before, after = before.removeprefix(BOM), after.removeprefix(BOM)
    if _is_garbled(after) and not _is_garbled(before):
        return Damage(NOT_TEXT, before)
    if not after.strip():
        if not worded_lines(before) - moved() and (before or not was_cut_off):
            return None
        return Damage(f"it is empty. Put its text back. {_IF_MEANT}", before)
    if _has_line_numbers(before, after):
        return Damage(_LINE_NUMBERS)
    if _has_escaped_line_ends(before, after):
        return Damage(r"its line ends are written as the two characters \n. Write real ones")
    if before and (elision := find_elision(before, after)):
        return Damage(
            f"it has the note {elision.note[-120:]!r} in the place of text, which would be lost. "
            "Write that text out in full, or delete it with no note",
            elision.replaced,
        )
    if (tag := _wrapper(after)) and not _wrapper(before):
        return Damage(f"it has a reader's tag {tag[:80]!r}. Write the file's own text, without it")
    if not before.strip():
        return None
    rewrite = TextRewrite(before, after, moved)
    if lost := rewrite.lost_by_a_cut():
        return Damage(f"only a stump of it is left. Put the rest back. {_IF_MEANT}", lost)
    if was_cut_off and rewrite.may_be_unfinished():
        return Damage("the agent was stopped, and may not have finished writing it")
    return None


def find_log_damage(before: str, after: str) -> Damage | None:
    """Finds a log that was written over with a numbered listing of itself.

    A log loses no entry to any edit, but all of such a listing would be added as a new one.
    """
    if after.startswith(before):
        return None
    kept = {line.strip() for line in after.split("\n")} - {""}
    gone = "\n".join("" if line.strip() in kept else line for line in before.split("\n"))
    return Damage(_LINE_NUMBERS) if _numbers_old_lines(gone, after) else None


def _is_garbled(text: str) -> bool:
    """Checks for bytes that decode, but are no writing: compressed data, say."""
    sample = text[:_SAMPLE]
    return len(re.findall(_NO_WRITING, sample)) > max(len(sample) // 10, 3)


def _has_escaped_line_ends(before: str, after: str) -> bool:
    """Checks for old lines that were joined into one, as `echo` joins them when it is given \\n."""
    if r"\n" not in after or "\n" in after.strip():
        return False
    old = worded_lines(before)
    return len(old & worded_lines(after.replace(r"\n", "\n"))) >= 2


def _wrapper(text: str) -> str | None:
    """Finds a tag that a reader puts around a file. One in a code fence is only quoted."""
    found = re.search(_WRAPPER, text)
    return found[0] if found and text.count("```", 0, found.start()) % 2 == 0 else None


def _has_line_numbers(before: str, after: str) -> bool:
    """Checks for old lines that have gained their numbers, or a new text that is all numbered."""
    start = after[:_SAMPLE].splitlines()[:50]
    if _is_listing(start) and not _is_listing(before[:_SAMPLE].splitlines()[:50]):
        return True
    return _numbers_old_lines(before, after)


def _numbers_old_lines(before: str, after: str) -> bool:
    places = {line.strip(): place for place, line in enumerate(before.split("\n"), 1)}
    if not (old := places.keys() - {""}):
        return False
    count = 0
    for line in after.split("\n"):
        if line.strip() not in old and (found := re.fullmatch(_NUMBERED, line.rstrip("\r"))):
            number, gap, text = int(found[1]), found[2], found[3].strip()
            # People put numbers before a colon, dash or space too, but not the line's own.
            count += text in old and (gap in ("\t", "→") or number == places[text])
    return count >= min(len(old), 3)


def _is_listing(lines: list[str]) -> bool:
    """Checks whether these lines are markdown or prose, each behind its number."""
    found = [match for line in lines if (match := re.fullmatch(_NUMBERED, line))]
    if len(found) < max(len(lines) * 0.8, 3):
        return False
    steps = sum(int(later[1]) == int(first[1]) + 1 for first, later in pairwise(found))
    is_padded = found[0][0].startswith(" ") and found[0][2] in ("\t", "→")
    has_markdown = any(re.match(r"#+ |[-*] |$", each[3]) for each in found)
    if not any(each[3] for each in found):  # Figures alone number nothing.
        return False
    return steps >= (len(found) - 1) * 0.8 and (is_padded or has_markdown)
