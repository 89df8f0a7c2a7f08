"""Reads which stocks the day's research has decided to buy, from its lines `Decision: …`.

The reading errs on the safe side: only clear words allow a buy, and doubtful ones take it back.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from mdmem.trading.rules.decision_labels import WEEKDAY, Decision, decisions_in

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
_EXPLANATION = re.compile(r"(?i)\b(?:because|since|as|before|ahead|for(?! tomorrow)|with|given)\b")
_PUT_OFF = re.compile(
    rf"(?i)\b(?:tomorrow|later|never|maybe|next (?:week|month)|(?:on|next) {WEEKDAY}(?!['’]))\b"
)
_NOT_TODAY = re.compile(r"(?i)\bnot (?:today|yet|now)(?=$|[.;,)])")
_CONDITION = re.compile(r"(?i)\b(?:if|when|once|unless)\b")
_HOLD = re.compile(
    r"\W*(?i:(?:do )?(?:hold|skip|wait|pass|stay|stand|sit|cash|flat|none|nothing|don['’]t|not"
    r"|no(?! (?:sell|sale|exit)))\b(?: buy| on| off on)?)"
    rf"(?: +{_ITEM})?"
)
# In capitals after HOLD, these name no stock. A few are symbols too, but all is then held.
_WORDS = {
    *[
        "ALL",
        "ANY",
        "AND",
        "AT",
        "BOTH",
        "BUY",
        "BUYS",
        "CASH",
        "FOR",
        "NEW",
        "OFF",
        "THE",
        "TILL",
        "TODAY",
        "TRADE",
        "UNTIL",
    ]
}
_LONGEST_SYMBOL = 5
_VERBS = {"BUY", "SELL", "HOLD", "NO", "NOT", "DO", "WAIT", "SKIP", "PASS", "TRADE", "I"}
_CLEAR_VERB = re.compile(r"\W*(?:HOLD|SELL|SKIP|WAIT|PASS|NO|DO)\b")
# A reason orders nothing, but may rule out one stock or all. A cap on the price rules out none.
_RULED_OUT = re.compile(
    rf"(?:(?i:(?:\bnot|n['’]t|\bno|\bnever) buy(?:ing)?|instead of|rather than)|, not) +{_SYMBOLS}"
    r"(?=$|[.,;:)]| (?:today|now|yet|after|any ?more|because)\b)"
)
_CANCELLED = re.compile(
    rf"(?P<symbols>{_SYMBOL})(?: buy)? is (?:cancell?ed|dropped|off)(?:$|[.;,])"
)
_NO_BUYS = re.compile(
    r"(?i)\bno (?:new |more )?(?:buys?|buying|trades|entries)(?: today)?(?:$|[.;,])"
)
_A_TERM = re.compile(r"(?i)\b(?:limit|stop|target|size|entry|thesis)\b")
_THE_REST = re.compile(
    r"(?i)\b(?:the rest|other(?:s|wise)?|(?:every|any)thing else|positions?|holdings)\b"
)
_REASON = re.compile(r":| [–—-] |\. ")


@dataclass
class Decided:
    """Holds what a day's decisions add up to."""

    buys: set[str] = field(default_factory=set)
    taken_back: dict[str, str] = field(default_factory=dict)
    """For a symbol that was to be bought: the words that say otherwise."""


@dataclass
class _Orders:
    """Holds what one decision says."""

    buys: set[str] = field(default_factory=set)
    ruled_out: set[str] = field(default_factory=set)
    holds_all: bool = False


def read_decisions(entries: Iterable[str], held: Collection[str] = ()) -> Decided:
    """Reads one day's entries, oldest first, of a desk that has positions in `held`.

    A later decision on a symbol replaces an earlier one, and a plain `HOLD` replaces them all. One
    that is only about the positions, or "the rest", leaves the buys of its own entry alone.
    """
    decided = Decided()
    for text in entries:
        own: set[str] = set()
        for decision in decisions_in(text):
            orders, words = _read(decision), " ".join(decision.lines)
            gone = set(orders.ruled_out)
            if orders.holds_all or (decision.overrules and orders.buys):
                gone |= decided.buys - own - orders.buys
            if orders.holds_all and not orders.buys:
                spares = not decision.overrules and _is_about_others(words, held)
                gone |= own & _named(words) - set(held) if spares else own
            decided.taken_back |= dict.fromkeys(gone & (decided.buys | orders.buys), words)
            own, decided.buys = (own | orders.buys) - gone, (decided.buys | orders.buys) - gone
    return decided


def _is_about_others(words: str, held: Collection[str]) -> bool:
    has_others = _THE_REST.search(words) or not _named(words).isdisjoint(held)
    return bool(has_others) and not _NO_BUYS.search(words)


def _read(decision: Decision) -> _Orders:
    orders = _Orders()
    for line in decision.lines:
        is_not_today = _NOT_TODAY.search(line)
        for clause in _clauses(line):
            if found := _BUY.match(clause):
                terms = _EXPLANATION.split(clause[found.end() :])[0]
                symbols = re.findall(_SYMBOL, found["symbols"]) if decision.is_firm else []
                is_hedged = orders.holds_all and _CONDITION.search(terms)
                orders.buys.update(symbols)
                if is_hedged or _PUT_OFF.search(terms) or is_not_today:
                    orders.ruled_out.update(symbols)
            elif not (decision.is_firm or _CLEAR_VERB.match(clause)):
                continue  # As under "Decision rationale:".
            elif _is_plain_hold(clause):
                orders.holds_all = True
            elif not (orders.buys and _A_TERM.search(clause)):  # As in "BUY MSFT; MSFT stop 27".
                orders.ruled_out |= _named(re.split(r" to (?:fund|buy|make room)", clause)[0])
        for found in (*_RULED_OUT.finditer(line), *_CANCELLED.finditer(line)):
            orders.ruled_out.update(re.findall(_SYMBOL, found["symbols"]))
        orders.holds_all |= bool(_NO_BUYS.search(line))
    return orders


def _named(words: str) -> set[str]:
    return set(re.findall(_SYMBOL, words)) - _VERBS


def _is_plain_hold(clause: str) -> bool:
    """Tells `HOLD until FOMC` from `HOLD MSFT`: a symbol comes straight after the verb."""
    if not (found := _HOLD.match(clause)):
        return False
    return not found[1] or found[1] in _WORDS or len(found[1].split(".")[0]) > _LONGEST_SYMBOL


def _clauses(line: str) -> list[str]:
    """Splits a decision into its orders, without their reasons and their remarks in brackets."""
    line = re.sub(r"(?i)^\W*trade\W+(?=buy|sell)| \((?=[^()]* )[^()]*\)", "", line)
    has_one_reason = _is_plain_hold(_REASON.split(line, maxsplit=1)[0])
    parts = [line] if has_one_reason else re.split(r"; (?=(?:BUY|SELL|HOLD) [\dA-Z$., ]+:)", line)
    orders = (_REASON.split(each, maxsplit=1)[0] for each in parts)
    clauses = (
        c for each in orders for c in re.split(r";|(?:,| and) (?=(?:BUY|SELL|HOLD)\b)", each)
    )
    return [each.strip() for each in clauses if each.strip()]
