"""Reads which stocks the day's research has decided to buy, from its lines `Decision: …`.

The reading errs on the safe side: only clear words allow a buy, and doubtful ones take it back.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_LABEL = re.compile(
    r"(?i)(?:^[-+#\s\d.)]*|[.!?] +)(?P<before>(?:[a-z'’-]+ ){0,2})decisions?"
    r"(?:(?P<after> ?\([^)]{0,40}\)|(?: [\w'’-]+){1,3}?) ?:| *(?::|[–—-] |$))"
)
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
# With one of these words, a label is of another day's decision, or of one that was not taken.
_NOT_IN_FORCE = re.compile(
    r"(?i)\b(?:yesterday|tomorrow|previous|prior|last|next|earlier|old|no|rejected|withdrawn"
    rf"|cancell?ed|superseded|alternative|example|{_WEEKDAY}(?=['’]s))\b"
)
_OVERRULING = re.compile(r"(?i)\b(?:final|revised|updated?|new|corrected)\b")
# A label with any other word, such as "Draft decision", allows no buy.
_FIRM = re.compile(
    r"(?i:today(?:['’]s)?|the|my|our|for|of|on|at|as|day|daily|made|trad(?:e|es|ing)|investment|buy"
    r"|portfolio|entry|pre|market|premarket|open|morning|midday|intraday|afternoon|am|pm)|[A-Z.]{1,6}"
)
_SYMBOL = r"\(?\$?\b([A-Z][A-Z0-9]*(?:[./-][A-Z]\b)?)(?![\w&'’])\)?"
_ITEM = rf"(?:\d[\d,]* (?:shares (?:of )?|x )?)?{_SYMBOL}"
# A further symbol counts only if no sentence of its own follows, as in "BUY A, B is too dear".
_FURTHER = (
    rf"(?:,? and |, ?| ?[&+] ?){_ITEM}"
    r"(?=$|[.,(]| [(&+@]| (?:and|at|because|with|today|up to|under|below|near)\b)"
)
_SYMBOLS = rf"(?P<symbols>{_ITEM}(?:{_FURTHER})*)"
_BULLET = r"(?:\[[xX]\]|[-+•→✓✔✅🟢\ufe0f(\[\"“' ])*"  # Not a cross, nor an empty box.
_BUY = re.compile(rf"{_BULLET}(?i:buy) +{_SYMBOLS}(?!.*\?)")
_NOT_TODAY = re.compile(
    rf"(?i)\b(?:tomorrow|later|never|maybe|next (?:week|month)|not (?:today|yet|now)|{_WEEKDAY})\b"
)
_CONDITION = re.compile(r"(?i)\b(?:if|when|once|unless)\b")
_EXPLANATION = re.compile(r"(?i)\b(?:because|since|as|before|ahead|for|with|given)\b")
_HOLDS = r"hold|skip|wait|pass|stay|stand|sit|cash|flat|none|no|nothing|do not|don['’]t"
_GENERAL_HOLD = re.compile(rf"(?i)\W*(?:do )?(?:{_HOLDS})\b")
_HOLD_OF = re.compile(rf"\W*(?i:(?:{_HOLDS})(?: buy| on| off on)?) +(?!\(\w+ ){_ITEM}")
_DO_NOT_BUY = re.compile(
    rf"(?i:(?:\bnot|n['’]t|\bno|\bnever) buy(?:ing)?) +{_SYMBOLS}"
    r"(?! (?:above|over|beyond|at|if|unless)\b)"
)
_A_TERM = re.compile(r"(?i)\b(?:limit|stop|target|size|entry|thesis)\b")
_THE_REST = re.compile(r"(?i)\b(?:rest|others?|else|remain\w+|existing)\b")
# Words that a writer puts in capitals. A few are symbols too, and are then taken for "everything".
_WORDS = frozenset(
    [
        "BUY",
        "BUYS",
        "SELL",
        "HOLD",
        "NO",
        "NOT",
        "DO",
        "WAIT",
        "SKIP",
        "PASS",
        "TRADE",
        "I",
        "ALL",
        "ANY",
        "AND",
        "AT",
        "BOTH",
        "CASH",
        "FOR",
        "NEW",
        "NOW",
        "OFF",
        "ON",
        "THE",
        "TILL",
        "TODAY",
        "UNTIL",
    ]
)
_LONGEST_SYMBOL = 5
_REASON = re.compile(r":| [–—-] |\. ")


class _Decision(NamedTuple):
    """Holds what stands under one label."""

    lines: list[str]
    is_firm: bool
    """Whether its label lets it allow a buy."""
    overrules: bool
    """Whether its label says that it replaces those above it in its entry."""


def decided_buys(entries: Iterable[str]) -> set[str]:
    """Gives the symbols that are to be bought after these entries of one day, oldest first.

    A later decision on a symbol replaces an earlier one. One that names none, as a plain `HOLD`
    does, replaces them all, unless it is about "the rest" of its own entry.
    """
    buys: set[str] = set()
    for text in entries:
        own: set[str] = set()
        for decision in _decisions(text):
            added, dropped, holds_all = _read(decision)
            is_about_the_rest = _THE_REST.search(" ".join(decision.lines))
            if holds_all and (decision.overrules or not (is_about_the_rest or added)):
                own = set()
            own = (own | added) - dropped
            buys = set() if holds_all else buys - dropped
        buys |= own
    return buys


def _read(decision: _Decision) -> tuple[set[str], set[str], bool]:
    """Gives the buys that a decision allows, those that it takes back, and whether it holds all."""
    added, dropped, holds_all = set[str](), set[str](), False
    for clause in (each for line in decision.lines for each in _clauses(line)):
        if found := _BUY.match(clause):
            terms = _EXPLANATION.split(clause[found.end() :])[0]
            is_put_off = _NOT_TODAY.search(terms) or (holds_all and _CONDITION.search(terms))
            symbols = re.findall(_SYMBOL, found["symbols"])
            (dropped if is_put_off else added).update(symbols if decision.is_firm else ())
        elif _is_general_hold(clause):
            holds_all = True
        elif not (added and _A_TERM.search(clause)):  # As in "BUY MSFT; MSFT stop 27".
            dropped |= (named := _named(clause))
            holds_all |= not named
    for found in _DO_NOT_BUY.finditer(" ".join(decision.lines)):  # A reason can say that too.
        dropped.update(re.findall(_SYMBOL, found["symbols"]))
    return added, dropped, holds_all


def _named(clause: str) -> set[str]:
    found = set(re.findall(_SYMBOL, clause)) - _WORDS
    return {each for each in found if len(each) <= _LONGEST_SYMBOL or not each.isalpha()}


def _is_general_hold(clause: str) -> bool:
    """Tells `HOLD until FOMC` from `HOLD MSFT`: a symbol comes straight after the verb."""
    of = _HOLD_OF.match(clause)
    return bool(_GENERAL_HOLD.match(clause)) and not (of and _named(of[1]))


def _clauses(line: str) -> list[str]:
    """Splits a decision into its orders. Its reason may name other stocks, and orders nothing."""
    line = re.sub(r"(?i)^\W*trade\W+(?=buy|sell)", "", line)
    has_one_reason = _is_general_hold(_REASON.split(line, maxsplit=1)[0])
    parts = [line] if has_one_reason else re.split(r"; (?=(?:BUY|SELL|HOLD) [\dA-Z$., ]+:)", line)
    orders = (_REASON.split(each, maxsplit=1)[0] for each in parts)
    clauses = (
        c for each in orders for c in re.split(r";|(?:,| and) (?=(?:BUY|SELL|HOLD)\b)", each)
    )
    return [each.strip() for each in clauses if each.strip()]


def _decisions(text: str) -> Iterator[_Decision]:
    """Yields what follows each label: the rest of its line, or else the next lines."""
    lines = [" ".join(re.sub(r"[*_`]", "", e).split()) for e in _own_words(text).splitlines()]
    for number, line in enumerate(lines):
        if not (label := _LABEL.search(line)):
            continue
        words = f"{label['before']} {label['after'] or ''}"
        if _NOT_IN_FORCE.search(words):
            continue
        others = re.findall(r"[^\W\d][\w'’.]*", _OVERRULING.sub("", words))
        rest = line[label.end() :].strip()
        said = [rest] if rest else list(_listed(lines[number + 1 : number + 40]))
        yield _Decision(said, all(map(_FIRM.fullmatch, others)), bool(_OVERRULING.search(words)))


def _own_words(text: str) -> str:
    """Takes out code, quotations, comments and what is struck out."""
    text = re.sub(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|^ *>[^\n]*|<!--.*?-->|~~[^~\n]+~~", "", text)
    return re.sub(r'["“][^"“”\n]*["”]', lambda q: "" if "decision" in q[0].lower() else q[0], text)


def _listed(lines: list[str]) -> Iterator[str]:
    """Yields the first line that has text, and the items or orders that follow it."""
    for index, each in enumerate(filter(None, lines)):
        if index and not re.match(r"[-+] |\d+[.)] |(?:BUY|SELL|HOLD)\b", each):
            break
        yield re.sub(r"^\d+[.)] ", "", each)
