"""Reads which stocks the day's research has decided to buy, from its lines `Decision: …`."""

import re
from collections.abc import Iterable, Iterator

_LABEL = re.compile(
    r"(?i)(?:^[-+#\s\d.)]*|[.!?] +)"
    r"(?:(?:final|trade|trading|today['’]s|my) )?decisions? *(?::|[–—-] |$)"
)
_SYMBOL = (
    r"(?:\d[\d,]* (?:shares (?:of )?|x )?)?\(?\$?([A-Z][A-Z0-9]*(?:[./-][A-Z]\b)?)(?![\w&])\)?"
)
_CLAUSE = re.compile(
    rf"[^\w$]*(?P<verb>[A-Za-z]+)"
    rf"(?P<symbols> +{_SYMBOL}(?:(?:,? and |, ?| ?[&+] ?){_SYMBOL})*)?"
)
_REASON = re.compile(r":| [–—-] |\. ")


def decided_buys(entries: Iterable[str]) -> set[str]:
    """Gives the symbols that are to be bought after these entries of one day, oldest first.

    A later decision on a symbol replaces an earlier one. One that names none, as a plain `HOLD`
    does, replaces those of all earlier entries.
    """
    buys: set[str] = set()
    for text in entries:
        own: set[str] = set()
        for verb, symbols in _clauses(text):
            if verb == "buy":
                own |= symbols
            else:
                own, buys = own - symbols, buys - symbols if symbols else set()
        buys |= own
    return buys


def _clauses(text: str) -> Iterator[tuple[str, set[str]]]:
    for decision in _decisions(text):
        # What follows the reason's start may name other stocks, and is no decision on them.
        decision = re.sub(r"(?i)^\W*trade\W+(?=buy|sell)", "", decision)
        before_reason = _REASON.split(decision, maxsplit=1)[0]
        for clause in re.split(r";|(?:,| and) (?=(?:BUY|SELL|HOLD)\b)", before_reason):
            if found := _CLAUSE.match(clause):
                symbols = set(re.findall(_SYMBOL, found["symbols"] or ""))
                yield found["verb"].lower(), symbols


def _decisions(text: str) -> Iterator[str]:
    """Yields what follows each label: the rest of its line, or else the next lines."""
    unquoted = re.sub(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|^ *>[^\n]*|<!--.*?-->", "", text)
    lines = [" ".join(re.sub(r"[*_`]", "", line).split()) for line in unquoted.splitlines()]
    for number, line in enumerate(lines):
        if not (label := _LABEL.search(line)):
            continue
        if rest := line[label.end() :].strip():
            yield rest
            continue
        following = [each for each in lines[number + 1 :] if each]
        for index, each in enumerate(following):
            if index and not re.match(r"[-+] |\d+[.)] |(?:BUY|SELL|HOLD)\b", each):
                break
            yield re.sub(r"^\d+[.)] ", "", each)
