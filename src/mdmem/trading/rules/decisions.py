"""Reads which stocks the day's research has decided to buy, from its lines `Decision: …`."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LABEL = re.compile(
    r"(?i)(?:^[-+#\s\d.)]*|[.!?] +)(?P<kind>(?:[a-z'’-]+ ){0,2})decisions? *(?::|[–—-] |$)"
)
_OF_THE_PAST = re.compile(
    r"(?i)yesterday|previous|prior|last|earlier|old|no |tomorrow|[a-z]{3,6}day"
)
_OVERRULING = re.compile(r"(?i)final|revised|updated|new|corrected")
_SYMBOL = r"\(?\$?\b([A-Z][A-Z0-9]*(?:[./-][A-Z]\b)?)(?![\w&'’])\)?"
_ITEM = rf"(?:\d[\d,]* (?:shares (?:of )?|x )?)?{_SYMBOL}"
# A further symbol counts only if no sentence of its own follows, as in "BUY A, B is too dear".
_FURTHER = rf"(?:,? and |, ?| ?[&+] ?){_ITEM}(?=$|[.,(]| [(&+@]| (?:and|at|because|with|today)\b)"
_BUY = re.compile(rf"[^\w$]*(?i:buy) +(?P<symbols>{_ITEM}(?:{_FURTHER})*)(?!.*\?)")
_VERBS = {"BUY", "SELL", "HOLD", "NO", "NOT", "DO", "WAIT", "SKIP", "PASS", "TRADE", "I"}
_REASON = re.compile(r":| [–—-] |\. ")


class _Decision(NamedTuple):
    text: str
    overrules: bool
    """Whether its label says that it replaces those above it in its entry."""


def decided_buys(entries: Iterable[str]) -> set[str]:
    """Gives the symbols that are to be bought after these entries of one day, oldest first.

    A later decision on a symbol replaces an earlier one. One that names none, as a plain `HOLD`
    does, replaces those of all earlier entries.
    """
    buys: set[str] = set()
    for text in entries:
        own: set[str] = set()
        for decision in _decisions(text):
            if decision.overrules and _is_plain_hold(decision.text):
                own = set()
            for clause in _clauses(decision.text):
                if found := _BUY.match(clause):
                    own |= set(re.findall(_SYMBOL, found["symbols"]))
                elif named := _named(clause):
                    own, buys = own - named, buys - named
                else:
                    buys = set()
        buys |= own
    return buys


def _named(clause: str) -> set[str]:
    return set(re.findall(_SYMBOL, clause)) - _VERBS


def _is_plain_hold(decision: str) -> bool:
    return not any(map(_named, _clauses(decision)))


def _clauses(decision: str) -> list[str]:
    """Splits a decision into its orders. Its reason may name other stocks, and orders nothing."""
    decision = re.sub(r"(?i)^\W*trade\W+(?=buy|sell)", "", decision)
    is_trade = re.match(r"(?i)\W*(?:buy|sell)\b", decision)
    parts = re.split(r"; (?=(?:BUY|SELL|HOLD) [A-Z.]+:)", decision) if is_trade else [decision]
    orders = (_REASON.split(each, maxsplit=1)[0] for each in parts)
    clauses = (
        c for each in orders for c in re.split(r";|(?:,| and) (?=(?:BUY|SELL|HOLD)\b)", each)
    )
    return [each.strip() for each in clauses if each.strip()]


def _decisions(text: str) -> Iterator[_Decision]:
    """Yields what follows each label: the rest of its line, or else the next lines."""
    unquoted = re.sub(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|^ *>[^\n]*|<!--.*?-->", "", text)
    lines = [" ".join(re.sub(r"[*_`]", "", line).split()) for line in unquoted.splitlines()]
    for number, line in enumerate(lines):
        if not (label := _LABEL.search(line)) or _OF_THE_PAST.search(label["kind"]):
            continue
        overrules = bool(_OVERRULING.search(label["kind"]))
        if rest := line[label.end() :].strip():
            yield _Decision(rest, overrules)
            continue
        for index, each in enumerate(filter(None, lines[number + 1 : number + 40])):
            if index and not re.match(r"[-+] |\d+[.)] |(?:BUY|SELL|HOLD)\b", each):
                break
            yield _Decision(re.sub(r"^\d+[.)] ", "", each), overrules and not index)
