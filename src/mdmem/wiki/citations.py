"""Finds what a page refers to, and which sources it cites."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from mdmem.document.markdown.frontmatter import SOURCE_KEYS, frontmatter_end, properties
from mdmem.document.markdown.links import Link, links_in, without_blocks, without_code
from mdmem.paths import matches
from mdmem.recall.links import Links, folded
from mdmem.store.files.base import FileSet
from mdmem.wiki.layout import Wiki
from mdmem.wiki.sources import is_document

FRONT_FILES = ("index.md", "_index.md", "readme.md")
"""The names of a file that introduces the others in its folder."""
_ADDRESS_KEYS = ("origin", "url", "source", "source_url", "link", "permalink")
_URL = re.compile(r"(?i)https?://(?!localhost|127\.)(?:[^\s<>\"'`()\[\]|]|\([^\s()]*\))+")
_NOTHING = re.compile(r"(?i)[\W\d]*(?:none|null|n/a|todo|tbd|unknown|true|false)?\W*")
_REFERENCE_LIST = re.compile(
    r"(?im)^#{1,6} +(?:sources?|references?|bibliography)\W*\n(?:[-*+]|\d+\.) +(.*)"
)
_SOURCE_LINE = re.compile(r"(?im)^[^\w\n]{0,6}sources?[*_]*:[*_ ]*\[(?!\])")


class Citations:
    """Reads the references of a wiki's pages."""

    def __init__(self, memory: FileSet, wiki: Wiki) -> None:
        self.links, self._wiki = Links(memory), wiki
        self._follow = cache(self.links.follow)
        self.sources = {path for path in memory.paths() if wiki.is_source(path)}
        self._by_path = {folded(path): path for path in self.sources}
        self._lengths = sorted(set(map(len, self._by_path)), reverse=True)
        self._references: dict[tuple[str, int], list[Link]] = {}
        self._folder = f"(?:{'|'.join(map(re.escape, wiki.source_folders))})"

    def references(self, page: str, text: str) -> list[Link]:
        """Lists a page's links, and the sources that its text or frontmatter names.

        What is no link has an empty `source`.
        """
        if (key := (page, hash(text))) not in self._references:
            self._references[key] = list(self._read(page, text))
        return self._references[key]

    def _read(self, page: str, text: str) -> Iterator[Link]:
        links = list(links_in(text))
        names = (each for each in properties(text, *SOURCE_KEYS) if not re.search(r"\[|://", each))
        named = [Link(name, "", True, _line_of(text, name), "") for name in names]
        has_paths = any(folder in text for folder in self._wiki.source_folders)
        known = list(self._known_paths(text)) if has_paths else []
        guessed = self._guessed_paths(text, {each.line for each in links}) if has_paths else ()
        for link in (*links, *named, *guessed):
            # A space, a comma or a # in a source's name cuts short what is taken for the path.
            part = folded(link.target).lstrip("./")
            beside = (folded(each.target[1:]) for each in known if each.line == link.line)
            if not any(part in each or each in part for each in beside) or self.follow(page, link):
                yield link
        yield from known

    def follow(self, page: str, link: Link) -> str | None:
        """Finds the file that one of a page's references leads to."""
        return self._follow(page, link, prefer_sources=not link.source)

    def by_name(self, page: str, text: str) -> set[str]:
        """Finds the sources that a page cites by a link, a path or a name."""
        return self.sources & {self.follow(page, each) for each in self.references(page, text)}

    def by_address(self, text: str) -> dict[str, int]:
        """Finds the sources whose web addresses a page gives, each with the line."""
        found: dict[str, int] = {}
        for url in _URL.findall(without_code(text)) if "://" in text else ():
            address = _address(url)
            for each in (address, f"/{address.partition('/')[2]}"):
                for source in self._addresses.get(each, ()):
                    found.setdefault(source, _line_of(text, url))
        return found

    def in_folder(self, page: str, link: Link) -> set[str]:
        """Finds the sources that a reference to a folder of them, or a glob, stands for."""
        near = posixpath.normpath(posixpath.join(posixpath.dirname(page), link.target))
        given = (posixpath.normpath(link.target).lstrip("./"), near)
        patterns = [each for each in given if each.startswith(self._wiki.source_folders)]
        return {path for path in self.sources if matches(path, patterns)} if patterns else set()

    def indirectly(self, page: str, text: str) -> set[str]:
        """Finds the sources that a page cites by address, or as parts of a work that it cites.

        A work is a folder. It is cited by its name, or by its front file, such as `_index.md`.
        """
        found, named = set(self.by_address(text)), set()
        for link in self.references(page, text):
            if (target := self.follow(page, link)) and target in self.sources:
                named.add(target)
            elif not target or not link.is_wiki:
                found |= self.in_folder(page, link)
        for folder, name in map(posixpath.split, found | named):
            if name.lower() in FRONT_FILES and f"{folder}/" not in self._wiki.source_folders:
                found |= {path for path in self.sources if posixpath.dirname(path) == folder}
        return found

    @cached_property
    def _addresses(self) -> dict[str, list[str]]:
        """Gives the sources by their addresses. One from a site's own files starts with a slash."""
        found: dict[str, list[str]] = {}
        for path in sorted(filter(is_document, self.sources)):
            text = "" if path.lower().endswith(".pdf") else self.links.text(path) or ""
            if properties(text, "replaces"):  # An address does not say which version was read.
                continue
            urls = [each for each in properties(text, *_ADDRESS_KEYS) if _URL.match(each)]
            slugs = properties(text, "url", "permalink")
            slugs += [each for each in properties(text, "aliases") if each.startswith("/")]
            urls += [f"/{each.strip('/')}" for each in slugs if "://" not in each]
            for address in filter(None, map(_address, urls)):
                found.setdefault(address, []).append(path)
        return found

    def _known_paths(self, text: str) -> Iterator[Link]:
        """Yields the paths of sources that exist, whatever characters their names have."""
        # A path in a code span is a citation, but a link there is only an example.
        hidden = r"<!--.*?-->|%%.*?%%|`\[[^`\n]*[\])]`"
        shown = re.sub(hidden, "", without_blocks(text))
        before_path = re.compile(rf"(?i)(?<![\w/.-])(?:\.{{0,2}}/)*(?={self._folder})")
        for number, line in enumerate(folded(shown).split("\n"), 1):
            for start in before_path.finditer(line) if "/" in line else ():
                rest = line[start.end() : start.end() + 4096]
                ends = (end for end in self._lengths if rest[:end] in self._by_path)
                whole = (end for end in ends if not re.match(r"(?a)\.?\w|[/-]", rest[end:]))
                if end := next(whole, 0):
                    yield Link(f"/{self._by_path[rest[:end]]}", "", True, number, "")

    def _guessed_paths(self, text: str, linked: set[int]) -> Iterator[Link]:
        """Yields what looks like a source's path in prose, on the lines that have no link."""
        head = text.count("\n", 0, frontmatter_end(text))
        path = rf"(?<![\w/.-])(?:\.\./)*({self._folder}[^\s`,;()\[\]|*{{<]*\.[A-Za-z]\w*)"
        named = properties(text, *SOURCE_KEYS)
        for number, line in enumerate(without_code(text).split("\n"), 1):
            for found in re.findall(path, line) if "/" in line and number not in linked else ():
                if number > head or not any(found in each for each in named):
                    yield Link(found, "", True, number, "")


def names_any_source(text: str) -> bool:
    """Tells whether a page gives a web address, or lists a source such as a book."""
    shown = without_code(text)
    listed = [*properties(text, *SOURCE_KEYS), *_REFERENCE_LIST.findall(shown)]
    is_linked = _URL.search(shown) or _SOURCE_LINE.search(shown, frontmatter_end(text))
    return bool(is_linked) or not all(map(_NOTHING.fullmatch, listed))


def _address(url: str) -> str:
    """Reduces a URL to what tells one document from another."""
    with suppress(ValueError):
        parts = urlsplit(url.rstrip(".,;:!?*_"))
        query = [each for each in parse_qsl(parts.query) if not each[0].startswith("utm_")]
        place = f"{parts.netloc.removeprefix('www.')}{unquote(parts.path).rstrip('/')}"
        return f"{folded(place)}?{urlencode(query)}".removesuffix("?")
    return ""


def _line_of(text: str, part: str) -> int:
    return text.count("\n", 0, max(text.find(part), 0)) + 1
