"""What a page's function gives back, and how a long list is cut into pages."""

from collections.abc import Mapping
from typing import NamedTuple

from mdmem.web.site import NotFoundError

Query = Mapping[str, str]


class Page(NamedTuple):
    template: str
    title: str
    values: Mapping[str, object]


class Pager(NamedTuple):
    number: int
    pages: int
    size: int

    @classmethod
    def of(cls, query: Query, total: int, size: int) -> "Pager":
        given, pages = query.get("page", "1"), max((total + size - 1) // size, 1)
        if not (
            given.isascii() and given.isdecimal() and len(given) < 10 and 1 <= int(given) <= pages
        ):
            raise NotFoundError(f"There is no such page of this list, which has {pages:,}.")
        return cls(int(given), pages, size)

    @property
    def span(self) -> slice:
        return slice((self.number - 1) * self.size, self.number * self.size)
