"""Renders untrusted markdown as HTML. Its own HTML is shown as text, and its images as links."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from mdmem.document.entry import without_markers
from mdmem.document.markdown.citations import split_at_ids
from mdmem.document.markdown.frontmatter import SOURCE_KEYS, frontmatter_end, properties
from mdmem.document.markdown.links import Link, heading_key
from mdmem.document.words import has_unspaced
from mdmem.errors import printable
from mdmem.recall.text.quoting import plain
from mdmem.web.places import Places, heading_anchor

_WIKI_LINK = re.compile(r"!?\[\[([^\[\]\n|]{1,300})(?:\|([^\[\]\n]{0,300}))?\]\](?!\()")
_OUTSIDE = r"(?i)https?://|mailto:"
_LONGEST = 300_000
_TOP = 2  # The level of a text's shallowest heading, below the page's own.


def rendered(text: str, path: str, places: Places) -> Markup:
    """Renders a file or an entry of the file at `path`, with its frontmatter above it."""
    text = printable(re.sub(r"(?m)^<!-- mdmem .*-->$", "", without_markers(plain(text))))
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST]}\n\n*The rest is too long to show here. `mdmem show` prints it.*"
    head, body = text[: frontmatter_end(text)], text[frontmatter_end(text) :]
    tokens = _PARSER.parse(body)
    levels = [int(each.tag[1]) for each in tokens if each.type == "heading_open"]
    seen = Counter[str]()
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) - min(levels) + _TOP, 6)}"
            if token.nesting > 0 and following:
                seen[key := heading_key(following.content)] += 1
                token.attrs = {"id": heading_anchor(key, seen[key])}
        elif "style" in token.attrs:  # The content policy allows no style in a page.
            token.attrs = {"class": str(token.attrs["style"]).rpartition(":")[2]}
        elif token.type == "table_open":
            token.attrs = {"tabindex": 0}
        is_cell = token.type in ("th_open", "td_open")
        if is_cell and following and (width := _width_of(following.content)):
            token.attrJoin("class", width)
        token.children = token.children and list(_safe(token.children, path, places))
    html = Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
    return _frontmatter(head, path, places) + html if head else html


def _width_of(cell: str) -> str:
    """Names the class that keeps a cell from being squeezed. Chinese may break at any character."""
    if has_unspaced(cell):
        return "unbroken" if len(cell) <= 12 else "roomy"
    return "roomy" if len(cell) > 40 else ""


def _frontmatter(head: str, path: str, places: Places) -> Markup:
    """Shows frontmatter as it is written, with its sources and its wiki links as links."""
    names = {*properties(head, *SOURCE_KEYS), *(each[0] for each in _WIKI_LINK.finditer(head))}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)[:200])) or "(?!)"
    pieces = re.split(rf"(?<![\w/-])({pattern})(?![\w/-])", head.strip("-.\n"))

    def linked(name: str) -> Markup:
        target = re.split("[|#]", name.strip("[]"))[0]
        is_outside = re.match(_OUTSIDE, name)
        url = name if is_outside else places.of_link(path, Link(target, "", True, 0, ""), True)
        anchor = Markup('<a href="{}" rel="noreferrer nofollow">{}</a>')
        return anchor.format(url, name) if url else escape(name)

    shown = (linked(each) if number % 2 else each for number, each in enumerate(pieces))
    return Markup('<pre class="properties">{}</pre>').format(Markup().join(shown))


def _safe(tokens: list[Token], path: str, places: Places) -> Iterator[Token]:
    tag = ""  # Of the link that is open.
    for token in tokens:
        if token.type == "image":
            label = Token("text", "", 0, content=f"[image: {token.content or 'no description'}]")
            link = Token("link_open", "a", 1, {"href": token.attrs["src"]})
            linked = [link, label, Token("link_close", "a", -1)]
            yield from [label] if tag else _safe(linked, path, places)
            continue
        if token.type == "link_open":
            href, wiki_link = str(token.attrs.get("href", "")), token.meta.get("link")
            if re.match(_OUTSIDE, href):
                token.attrs = {"href": href, "rel": "noreferrer nofollow"}
            else:
                target, place = map(unquote, href.partition("#")[::2])
                url = places.of_link(path, wiki_link or Link(target, place, False, 0, ""))
                token.attrs = {"href": url} if url else {"class": "unlinked"}
            tag = token.tag = "a" if "href" in token.attrs else "span"
        elif token.type == "link_close":
            token.tag, tag = tag, ""
        elif token.type == "text" and "<br>" in token.content:  # As in a table's cell.
            *lines, token.content = token.content.split("<br>")
            for line in lines:
                text = Token("text", "", 0, content=line)
                yield from [text] if tag else _with_ids_linked(text, places)
                yield Token("hardbreak", "br", 0)
        if token.type in ("text", "code_inline") and not tag:
            yield from _with_ids_linked(token, places)
        else:
            yield token


def _with_ids_linked(token: Token, places: Places) -> Iterator[Token]:
    for number, piece in enumerate(split_at_ids(token.content)):
        url = number % 2 and places.of_id(piece)
        yield from [Token("link_open", "a", 1, {"href": url})] if url else []
        yield from [token.copy(content=piece)] if piece else []
        yield from [Token("link_close", "a", -1)] if url else []


def _wiki_link(state: StateInline, silent: bool) -> bool:
    if not (found := _WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        target, _, place = found[1].partition("#")
        state.push("link_open", "a", 1).meta["link"] = Link(target.strip(), place, True, 0, "")
        state.push("text", "", 0).content = found[2] or found[1]
        state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


_PARSER = MarkdownIt("js-default", {"breaks": True}).disable("lheading")
_PARSER.inline.ruler.before("link", "wiki_link", _wiki_link)
