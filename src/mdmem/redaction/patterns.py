"""Finds secrets by their own form, or by their place in a URL or a command line.

The patterns are our own. A scanner such as detect-secrets only has to notice a key, so its
patterns stop short of the key's end or match order ids, and it lacks most model providers.
"""

import re
from collections.abc import Iterator
from functools import cache
from urllib.parse import unquote

from mdmem.redaction.words import is_ordinary, is_placeholder

Span = tuple[int, int]

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"  # A key can follow an underscore, or JSON's "\n".
_HAS_DIGIT = r"(?=[\w-]{0,200}\d)"
_IS_RANDOM = r"(?=[\w-]{0,200}?(?:[A-Z\d]|[a-z]{20}))"  # As opposed to the words of a URL's slug.
# Each pattern is tried only where the text holds one of its clues, in lower case. If it has a
# group, that is the secret; otherwise all of the match is.
_PATTERNS = {
    ("sk-",): (
        rf"{_START}sk-(?:(?:ant|proj|svcacct|admin|or-v1)-{_IS_RANDOM}[\w-]{{20,}}"
        rf"|{_HAS_DIGIT}[A-Za-z0-9]{{20,}})"
    ),
    ("pplx-", "xai-", "gsk_", "hf_", "npm_", "tvly-"): (
        _START + r"(?:pplx-|xai-|gsk_|hf_|npm_|tvly-(?:dev-)?)[A-Za-z0-9]{30,}"
    ),
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-"): (
        _START + r"(?:gh[pousr]_\w{30,}|github_pat_\w{22,}|glpat-[\w-]{20,})"
    ),
    ("akia", "asia"): _START + r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    ("aiza", "ya29."): _START + r"(?:AIza[\w-]{35,}|ya29\.[\w-]{30,})",
    # Alpaca. An order id of the same form has a date in it. Many words hold the clues, and a
    # pattern that begins with letters is searched for much faster.
    ("pk", "ak"): (
        rf"[PA]K(?<={_START}..){_HAS_DIGIT}(?!\w{{0,24}}20\d\d[01]\d[0-3]\d)"
        r"(?:[A-Z0-9]{24}|[A-Z0-9]{18})(?![A-Za-z0-9-])"
    ),
    ("xox", "xapp-"): _START + r"(?:xox[abeoprs]|xapp)-[\w-]{10,}",
    ("_live_", "_test_", "whsec_"): _START + r"(?:[rs]k_(?:live|test)_|whsec_)[A-Za-z0-9]{16,}",
    ("sg.",): _START + r"SG\.[\w-]{22}\.[\w-]{43}",
    ("pypi-",): _START + r"pypi-AgE[\w-]{50,}",
    (":aa",): r"(?<!\d)\d{8,10}:AA[\w-]{33}",  # Telegram
    ("eyj",): r"(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+",
    ("hooks.slack.com/", "/api/webhooks/"): (
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})"
    ),
    ("bearer ", "basic ", "token "): (
        r"(?i)(?:\bbearer|authorization[\"']?: [\"']?(?:basic|token)) "
        r"((?=\S{0,200}\d)[\w.~+/=-]{20,}|(?<=basic )[a-z\d+/]{8,}=*(?![\w-]))"
    ),
    ("private key",): (
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\s>]|\\n|<br>)++(?:[A-Za-z0-9+/=]{16,}+|[A-Z][\w-]{3,20}: [^\n]{0,80}"
        r"|[A-Za-z0-9+/=]++(?=(?:[\s>]|\\n|<br>)++(?:=|-----END))))*+"
        r"(?:(?:[\s>]|\\n|<br>)*+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
    ),
}

_ARGUMENT = r"""(?:'([^'\n]{1,200})'|"([^"\n]{1,200})"|([^\s'"`\\-][^\s'"`\\]{2,200}))"""
# The programs that take a password under a short option, and what comes just before it.
_PROGRAMS = {
    ("mysql", "mariadb"): r"-p",
    ("sshpass",): r"-p ?",
    ("mongo", "docker login", "podman login", "az login"): r"-p ",
    ("sqlcmd", "mosquitto_"): r"-P ",
    ("redis-cli",): r"-a ",
    ("ldap",): r"-w ",
}
_CURL = (
    r"""\bcurl\b(?:[^\n]|(?<=\\)\n){0,300}? (?:-u ?|--user[ =])["']?[^\s:]{0,99}:([^\s'"`\\]+)"""
)
_USER = r"""://([^\s/:@?#\["<>`]{0,500}+)(?=[:@])"""
_REST_OF_URL = r"""[^\s"<>`]{0,500}"""
_HOST = r"@(?:[\w.-]++|\[[\da-f:]+\]|\$\{?\w+\}?)(?::\d+)?(?![^/?\\,;)\]'*|.:])"
_CLUES = ("curl", "://", *(clue for clues in (*_PATTERNS, *_PROGRAMS) for clue in clues))


def pattern_spans(text: str, folded: str) -> Iterator[Span]:
    """Finds the secrets in `text`. `folded` is the same text in lower case."""
    if not (held := {clue for clue in _CLUES if clue in folded}):
        return
    for clues, pattern in _PATTERNS.items():
        if not held.isdisjoint(clues):
            yield from (each.span(each.lastindex or 0) for each in regex(pattern).finditer(text))
    commands = [
        rf"\b(?:{'|'.join(names)})[^\n|;&]{{0,200}}? {option}{_ARGUMENT}"
        for names, option in _PROGRAMS.items()
        if not held.isdisjoint(names)
    ]
    for pattern in (*commands, _CURL) if "curl" in held else commands:
        for found in regex(pattern).finditer(text):
            value = found[found.lastindex or 0]  # For docker, -p also publishes a port.
            if not is_placeholder(value) and not regex(r"\d+:\d").match(value):
                yield found.span(found.lastindex or 0)
    yield from url_spans(text)


def url_spans(text: str) -> Iterator[Span]:
    """Finds each URL's password, and a token that stands as its user name."""
    for user in regex(_USER).finditer(text) if "@" in text else ():
        rest = regex(_REST_OF_URL).findall(text, user.end(), user.end() + 500)[0].split("://")[0]
        is_web = text.endswith(("http", "https"), 0, user.start())
        hosts = [each.start() for each in regex(_HOST).finditer(rest)]
        # In https://example.com:8080/a@b the colon starts a port, and the @ is part of the path.
        has_port = regex(r":(?:\d{1,5}|\$\{?\w+\}?|\{\w+\})[/?#]").match(rest)
        if not hosts or (has_port and (is_web or "." in user[1] or user[1] == "localhost")):
            continue
        if len(user[1]) >= 16 and not (is_ordinary(unquote(user[1])) or is_placeholder(user[1])):
            yield user.span(1)
        password = rest[1 : hosts[0 if is_web else -1]] if rest[0] == ":" else ""
        if password != "x-oauth-basic" and not is_placeholder(password):
            yield user.end() + 1, user.end() + 1 + len(password)


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern on first use, so that a command pays only for those that it needs."""
    return re.compile(pattern, re.ASCII)
