"""Takes secrets out of text before it is committed or sent.

The patterns are our own. A scanner such as detect-secrets only has to notice a key, so its
patterns stop short of the key's end or match order ids, and it lacks most model providers.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from mdmem.document.encoding import lines_of

REDACTED = "[REDACTED]"

_HAS_DIGIT = r"(?=[\w-]{0,200}\d)"
# Each pattern is tried only where the text holds one of its clues, in lower case. If it has a
# group, that is the secret; otherwise all of the match is.
_PATTERNS = {
    (
        "sk-",
    ): rf"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{{20,}}|{_HAS_DIGIT}[A-Za-z0-9]{{20,}})",
    ("pplx-", "xai-", "gsk_", "hf_", "npm_", "tvly-"): (
        r"\b(?:pplx-|xai-|gsk_|hf_|npm_|tvly-(?:dev-)?)[A-Za-z0-9]{30,}"
    ),
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"): (
        r"\b(?:gh[pousr]_\w{30,}|github_pat_\w{22,}|glpat-[\w-]{20,})"
    ),
    ("akia", "asia"): r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    ("aiza", "ya29."): r"\b(?:AIza[\w-]{35,}|ya29\.[\w-]{30,})",
    ("pk", "ak"): rf"\b[PA]K{_HAS_DIGIT}(?:[A-Z0-9]{{18}}|[A-Z0-9]{{24}})(?![\w-])",  # Alpaca
    ("xox", "xapp-"): r"\b(?:xox[abeoprs]|xapp)-[\w-]{10,}",
    ("_live_", "_test_", "whsec_"): r"\b(?:[rs]k_(?:live|test)_|whsec_)[A-Za-z0-9]{16,}",
    ("sg.",): r"\bSG\.[\w-]{22}\.[\w-]{43}",
    ("pypi-",): r"\bpypi-AgE[\w-]{50,}",
    (":aa",): r"(?<!\d)\d{8,10}:AA[\w-]{33}",  # Telegram
    ("eyj",): r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+",
    ("hooks.slack.com/", "/api/webhooks/"): (
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})"
    ),
    ("://",): r"://[^\s/:@]{0,200}:([^\s/@$<{\[][^\s/@]{2,200})@",
    (
        "bearer ",
        "basic ",
    ): r"(?i)(?:\bbearer|authorization: basic) ((?=\S{0,200}\d)[\w.~+/=-]{20,})",
    ("key", "secret", "token", "passw"): (
        r"(?i)(?:(?:api|access|secret|private)[ _-]?key(?:[_-]id)?|secret|passw(?:or)?d"
        r"|(?:api|access|auth|bot|refresh)[ _-]?token|(?-i:_TOKEN))"
        r"[\"'*`]{0,2} ?[=:][ \"'*`]{0,4}"
        r"((?=[\w+/=-]{0,200}\d)(?=[\w+/=-]{0,200}[a-z])[\w+/=-]{16,})"
    ),
    ("private key",): (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\s>]|\\n|<br>)++(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{3,20}: [^\n]{0,80}"
        r"|[A-Za-z0-9+/=]++(?=(?:[\s>]|\\n|<br>)++(?:=|-----END))))*+"
        r"(?:(?:[\s>]|\\n|<br>)*+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
    ),
}
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:\w*KEY|SECRET|TOKEN|PASSWORD|PASSWD|PASS|CREDENTIALS?|AUTH|PAT|DSN|WEBHOOK)(?:_|$)"
)
_SETTING_NAME = re.compile(
    r"(?:^|_)(?:FILE|PATH|DIR|SOCK|URL|ENDPOINT|HOST|REGION|MODE|MODEL|ENV)$|^GIT_CONFIG_KEY_"
)


class Secret(NamedTuple):
    """Enough to recognise a value, but not to tell it.

    A run keeps these, so that the value is still redacted by a process that was not given it.
    """

    opening: str
    length: int
    digest: str


def _digest(value: str) -> str:
    return hashlib.sha256(b"mdmem" + value.encode("utf-8", "surrogatepass")).hexdigest()


def secrets_in(environment: Mapping[str, str], needs: Iterable[str] = ()) -> tuple[Secret, ...]:
    """The values of the variables that are named like secrets, or that a routine needs."""
    values = set(re.split(r"[\s,]+", environment.get("MDMEM_NOTIFY", "")))
    for name, value in environment.items():
        named = _SECRET_NAME.search(name.upper())
        if (named or name in needs) and ("WEBHOOK" in name or not _SETTING_NAME.search(name)):
            values.update(map(str.strip, value.splitlines()))
    # A short value is a switch or a number, and hiding it would blank out ordinary words.
    long_enough = (each for each in values if len(each) >= (6 if each.isalnum() else 8))
    kept = (
        each for each in long_enough if len(each) >= 8 or not (each.isalpha() or each.isdigit())
    )
    return tuple(Secret(each[:2], len(each), _digest(each)) for each in kept)


def redact(text: str, secrets: Iterable[Secret] = (), before: str = "") -> str:
    """`text` without its secrets. Lines that stand in `before`, its earlier version, are kept."""
    if before and text.startswith(head := before[: before.rfind("\n") + 1]):
        return head + _redact(text[len(head) :], secrets, before[len(head) :])
    return _redact(text, secrets, before)


def _redact(text: str, secrets: Iterable[Secret], before: str) -> str:
    spans = sorted(_spans(text, secrets))
    old = {line.strip() for line in lines_of(before)} if spans else set()
    pieces, done = [], 0
    for start, end in spans:
        if old:
            lines = text[text.rfind("\n", 0, start) + 1 : text.find("\n", end) + 1 or len(text)]
            if all(line.strip() in old for line in lines_of(lines)):
                continue
        if start >= done:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _spans(text: str, secrets: Iterable[Secret]) -> Iterator[tuple[int, int]]:
    for opening, length, digest in secrets:
        start = -1
        while (start := text.find(opening, start + 1)) >= 0:
            if _digest(text[start : start + length]) == digest:
                yield start, start + length
    folded = text.lower()
    for clues, pattern in _PATTERNS.items():
        if any(clue in folded for clue in clues):
            yield from (
                found.span(found.lastindex or 0) for found in _regex(pattern).finditer(text)
            )


@cache
def _regex(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
