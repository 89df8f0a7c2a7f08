"""Counts tokens with no tokenizer, erring high."""

import re

_PIECE = re.compile(r"[a-z]{1,5}|[A-Z][a-z]{1,3}|[A-Z]{1,2}|\s\s+|\n|[!-~]")


def count_tokens(text: str) -> int:
    """An upper estimate. The counts of whole lines add up to no less than that of their text."""
    wide = len(text.encode("utf-8", "replace")) - len(text)
    return len(_PIECE.findall(text)) + wide
