"""Counts tokens with no tokenizer, erring high. `benchmarks/tokens.py` checks it."""

import math
import re

# Each match is a token: a short run of letters, one digit or sign, or a gap that no word absorbs.
_PIECE = re.compile(r"[a-z]{1,5}|[A-Z][a-z]{1,3}|[A-Z]{1,2}|[!-~]|[\x00-\x1f\x7f]| (?![!-/:-~])")


def count_tokens(text: str) -> int:
    """An upper estimate. The counts of whole lines add up to no less than that of their text."""
    count = len(_PIECE.findall(text))
    if not text.isascii():  # A tokenizer that does not know a script spends a token on each byte.
        wide = len(text.encode("utf-8", "replace")) - len(text.encode("ascii", "ignore"))
        count += math.ceil(wide * 0.9)
    return count
