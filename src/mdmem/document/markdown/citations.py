"""Finds the statements of a page and the entries that they cite, and marks outdated ones."""

import re
from collections.abc import Iterable

from mdmem.document.entry import OutdatedClaim
from mdmem.document.markdown.blocks import RULE
from mdmem.document.markdown.frontmatter import frontmatter_end
from mdmem.document.markdown.links import without_code
from mdmem.document.markdown.tables import is_table_header

# An order's id can end in twelve such digits too, after a dash.
_ID = re.compile(r"(?<![\w/.=-])(?:(?<=[\[ ,])\d{12}(?=[\],])|(?!\d{12})[0-9a-f]{12})(?![\w/-])")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) |\|")
_REASONS = {"expired": "has expired"}
_MARK = r" \[outdated: its evidence [\w-]+ (?:was \w+|has expired)\]"
_SHORTEST_PIECE = 20  # Characters by which a part of a claim's line is known.


def claims_in(text: str) -> list[str]:
    """Lists each paragraph, top-level item and row, but no line that only introduces a list."""
    body = text[frontmatter_end(text) :]
    lines, shown = body.split("\n"), without_code(body).split("\n")
    claims: list[str] = []
    is_open = False
    for line, visible, following in zip(lines, shown, [*lines[1:], ""], strict=True):
        if (
            (not visible.strip() and not cited_ids(line))
            or re.match(r"#{1,6} ", line)
            or RULE.fullmatch(line)
            or is_table_header(line, following)
        ):
            is_open = False
        elif claims and (line[0] in " \t" or (is_open and not _ITEM.match(line))):
            claims[-1] += f"\n{line}"
        else:
            claims.append(line)
            is_open = True
    pairs = zip(claims, [*claims[1:], ""], strict=False)
    return [claim for claim, after in pairs if not _only_introduces(claim, after)]


def _only_introduces(claim: str, after: str) -> bool:
    return bool(claim.rstrip("*_ \r").endswith(":") and _ITEM.match(after) and not cited_ids(claim))


def split_at_ids(text: str) -> list[str]:
    """Splits a text so that every second piece is an id."""
    return re.split(f"({_ID.pattern})", text)


def cited_ids(text: str) -> list[str]:
    """Lists the ids in `text`, and whatever shares their brackets, since it is meant as one too."""
    groups = re.findall(r"\[([0-9a-f, ]{12,400})\]", text)
    beside = (
        word for each in groups if _ID.search(f"[{each}]") for word in re.findall(r"\w+", each)
    )
    return list(dict.fromkeys([*_ID.findall(text), *beside]))


def why_outdated(claim: OutdatedClaim) -> str:
    """Says, as a clause, what has become of a claim's evidence."""
    return f"its evidence {claim.evidence} {_REASONS.get(claim.reason, f'was {claim.reason}')}"


def with_marks(text: str, outdated: Iterable[OutdatedClaim]) -> str:
    """Marks each line of these claims in `text`, which may be only an excerpt of their page."""
    claims = {tuple(map(str.strip, each.text.split("\n"))): each for each in outdated}
    if not claims:
        return text
    lines = text.split("\n")
    shown = [line.strip().removesuffix(" […]") for line in lines]
    marks, cut = _whole_claims(shown, claims)
    pieces = {line: claims[key] for key in cut for line in key}
    for number, line in enumerate(shown) if pieces else ():
        if number not in marks and (claim := pieces.get(line) or _with_part(line, pieces)):
            marks[number] = claim
    for number, claim in marks.items():
        lines[number] = _marked(lines[number], claim)
    return "\n".join(lines)


def _whole_claims(
    lines: list[str], claims: dict[tuple[str, ...], OutdatedClaim]
) -> tuple[dict[int, OutdatedClaim], list[tuple[str, ...]]]:
    """Finds the lines of the claims that are all there, and lists the other claims."""
    lengths: dict[str, set[int]] = {}
    for key in claims:
        lengths.setdefault(key[0], set()).add(len(key))
    marks, found = dict[int, OutdatedClaim](), set()
    for start, line in enumerate(lines):
        for length in lengths.get(line, ()):
            if (key := tuple(lines[start : start + length])) in claims:
                marks |= dict.fromkeys(range(start, start + length), claims[key])
                found.add(key)
    return marks, [key for key in claims if key not in found]


def _with_part(part: str, lines: dict[str, OutdatedClaim]) -> OutdatedClaim | None:
    having = (claim for line, claim in lines.items() if part in line)
    return next(having, None) if len(part) >= _SHORTEST_PIECE else None


def _marked(line: str, claim: OutdatedClaim) -> str:
    """Puts the mark at the end of a line, or in a row's last cell, as a table shows no more."""
    words = line.rstrip()
    if words.startswith("|") and not words.endswith("\\|"):
        words = words.removesuffix("|").rstrip()
    return f"{words} [outdated: {why_outdated(claim)}]{line[len(words) :]}" if words else line


def without_marks(text: str) -> str:
    """Takes out the marks of `with_marks`, from a text that is written back."""
    return re.sub(_MARK, "", text) if "[outdated: " in text else text


def without_claims(text: str, claims: Iterable[str]) -> str:
    """Removes claims, which `claims_in` gave in this order, and leaves every other byte."""
    start = frontmatter_end(text)
    unwanted = [line for claim in claims for line in claim.split("\n")][::-1]
    lines = text[start:].split("\n")
    kept = [line for line in lines if not (unwanted[-1:] == [line] and unwanted.pop())]
    return text[:start] + "\n".join(kept)
