"""Makes any text safe to be the body of one entry."""

import re

from mdmem.document.conflict import GIT_MARKER
from mdmem.document.dates.parse import is_dated_heading
from mdmem.document.log.joined_lines import glued_headings, with_breaks
from mdmem.document.markdown.blocks import RULE, Block, scan

# Outside a fence, CommonMark lets each of these run on until it meets its own closer.
_OPEN_HTML = r"(?im)^( {0,3})<(?=(?:pre|script|style|textarea)(?![\w-])|\?|![a-z]|!\[CDATA\[)"
_HEADING = r"(?m)^ {0,3}(#{1,6})([ \t\xa0].*|)$"


def clean(text: str) -> str:
    """Gives `text` with LF line ends, no NUL or BOM, and no blank lines around it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", "\ufffd").replace("\ufeff", "").rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]


def as_one_line(text: str) -> str:
    """Puts `text` on one line, unable to open a comment or to pass for a marker."""
    return escape_line(" ".join(clean(text).split()))


def escape_line(line: str) -> str:
    """Keeps a line from opening a comment, or from holding the start of another entry."""
    return _escape_mid_line_headings(line.replace("<!--", "&lt;!--"))


def escape_body(body: str, level: int) -> str:
    """Rewrites what would let `body` start, swallow or impersonate another entry.

    Headings go below `level`, and dated ones are escaped. Open fences are closed, and open
    comments are escaped. Closed fences and comments keep their content.
    """
    body = clean(body).replace("<!-- mdmem ", "&lt;!-- mdmem ")
    if not _may_be_markup(body):
        return body
    body = re.sub(GIT_MARKER, r" \g<0>", body)  # Or it would look like an unfinished merge.
    pieces, offset = [], 0
    for found in scan(body, one_entry=True):
        if isinstance(found, Block):
            continue
        pieces.append(_prose(body[offset : found.start], level))
        source, offset = body[found.start : found.end], found.end
        if found.closed:
            pieces.append(_escape_closed_block(source, found.opener))
        elif found.opener == "<!--":
            pieces.append(source.replace("<!--", "&lt;!--", 1))
        elif len(found.opener) - len(found.opener.lstrip()) < 2:
            closed = f"{body[found.start :]}\n{found.opener}"
            return "".join([*pieces, _escape_closed_block(closed, found.opener)])
        else:  # An indented fence ends with its list item, so a closer could not reach it.
            pieces.append(re.sub(r"[`~]", r"\\\g<0>", source, count=1))
    above, newline, last = _prose(body[offset:], level).rpartition("\n")
    if RULE.fullmatch(last):  # It would be taken for the separator between two entries.
        last = "\\" + last.strip()
    return "".join([*pieces, above, newline, last])


def _may_be_markup(body: str) -> bool:
    """Tells, quickly, whether a text has a character that any rewrite of it would need."""
    starts = (line.lstrip()[:1] for line in body.split("\n"))
    return any(each in body for each in "#<`~") or not set("-*_>|=").isdisjoint(starts)


def _escape_closed_block(source: str, opener: str) -> str:
    """Rewrites a closed fence or comment that holds headings, so that it can't look unclosed."""
    first, _, rest = source.partition("\n")
    if not re.search(r"#\s", rest):
        return source
    if opener == "<!--":
        inside, closer, after = rest.replace("<!--", "&lt;!--").partition("-->")
        gap = "\n" if after.strip() else ""
        return f"{first}\n{inside}{closer}{gap}{_prose(after.lstrip(' ') if gap else after, 6)}"
    fence = opener.strip()
    inner = rest.rstrip("\n").split("\n")[:-1]
    runs = [len(each) for line in inner for each in re.findall(rf"^ *({fence}{fence[0]}*)", line)]
    if not runs:
        return source
    longer = opener + fence[0] * (max(runs) + 1 - len(fence))
    line_end = "\n" if source.endswith("\n") else ""
    return "\n".join([first.replace(opener, longer, 1), *inner, longer]) + line_end


def _prose(text: str, level: int) -> str:
    def below(heading: re.Match[str]) -> str:
        if level >= 6 or is_dated_heading(heading[2].strip()):
            return heading[0].replace("#", "\\#", 1)
        return heading[0] if len(heading[1]) > level else "#" * (level + 1) + heading[2]

    text = _escape_mid_line_headings(text)
    text = re.sub(_OPEN_HTML, r"\1&lt;", text) if "<" in text else text
    return re.sub(_HEADING, below, text) if "#" in text else text


def _escape_mid_line_headings(text: str) -> str:
    """Escapes each heading in the middle of a line, which could be read as a new entry."""
    return with_breaks(text, list(glued_headings(text)), "\\")
