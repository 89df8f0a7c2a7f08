"""Says where each page is: on the server, or as a file of an export."""

import hashlib
import os
import re
from typing import NamedTuple
from urllib.parse import quote, urlencode


class Address(NamedTuple):
    """Names a page."""

    page: str
    """Empty for the front page."""
    subject: str = ""
    query: tuple[tuple[str, str], ...] = ()


class Urls:
    """Makes the URLs of pages on the server."""

    is_static = False

    def __init__(self, form_key: str = "") -> None:
        self.form_key = form_key
        """What each form has to send back. Without one, the pages have no forms."""

    def __call__(self, page: str, subject: str = "", /, **query: object) -> str:
        pairs = ((key, str(value)) for key, value in sorted(query.items()) if value)
        return self.of(Address(page, subject, tuple(p for p in pairs if p != ("page", "1"))))

    def of(self, address: Address) -> str:
        page, subject, query = address
        path = f"/{page}/{quote(os.fsencode(subject))}" if subject else f"/{page}"
        return f"{path}?{urlencode(query, errors='replace')}" if query else path


class FileUrls(Urls):
    """Makes URLs in one folder, under names that no file name in the memory can steer."""

    is_static = True

    def __init__(self) -> None:
        super().__init__()
        self.asked: dict[Address, str] = {}
        self.unwritten: list[Address] = []

    def of(self, address: Address) -> str:
        if address.page == "style.css":
            return address.page
        if address not in self.asked:
            words = re.sub(r"[^a-z0-9]+", "-", f"{address.page} {address.subject}".lower())[:60]
            digest = hashlib.sha256(ascii(address).encode()).hexdigest()[:10]
            is_plain = not address.subject and not address.query
            name = address.page or "index" if is_plain else f"{words.strip('-')}-{digest}"
            self.asked[address] = f"{name}.html"
            self.unwritten.append(address)
        return self.asked[address]
