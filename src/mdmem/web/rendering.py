"""Finds the page at an address, and fills its template."""

import datetime as dt
import re
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from mdmem.errors import MdmemError, UsageError, describe_os_error, printable
from mdmem.recall.text.summary import in_one_line
from mdmem.run.ledger.entries import dollars
from mdmem.run.packs.base import load_pack
from mdmem.web import memory_pages, owner_pages, run_pages
from mdmem.web.charts import amount
from mdmem.web.overview import overview_page
from mdmem.web.site import MemoryView, NotFoundError, Page, Params, Site
from mdmem.web.urls import Address, Urls

STYLE = Path(__file__).parent / "style.css"
POLICY = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'"

_STATUSES = ((NotFoundError, 404), (UsageError, 400))
_PAGES: dict[str, Callable[[MemoryView, str, Params], Page]] = {
    "": overview_page,
    "runs": run_pages.runs_page,
    "prompt": run_pages.prompt_page,
    "commit": run_pages.commit_page,
    "pack": run_pages.pack_page,
    "memory": memory_pages.memory_page,
    "history": memory_pages.history_page,
    "search": memory_pages.search_page,
    "inbox": owner_pages.inbox_page,
    "due": owner_pages.due_page,
    "lessons": owner_pages.lessons_page,
}
_SINGLE = ("", "search", "inbox", "due", "lessons")  # The pages that take no subject.


def render(site: Site, urls: Urls, address: Address, outcome: str = "") -> tuple[int, str]:
    """Gives the HTTP status and the HTML for an address. `outcome` is what a form has just done."""
    common = _common(site, urls, address) | {"outcome": outcome}
    try:
        with site.view(urls) as view:
            common["packs"] = {name: load_pack(name).title for name in view.memory.config.packs}
            common["waiting_count"] = len(view.waiting)
            if address.page not in _PAGES or (address.subject and address.page in _SINGLE):
                raise NotFoundError("There is no such page.")
            page = _PAGES[address.page](view, address.subject, dict(address.query))
            return 200, _filled(page, common | {"view": view, "zone": view.memory.config.timezone})
    except (MdmemError, OSError) as error:
        status = next((code for kind, code in _STATUSES if isinstance(error, kind)), 500)
        message = describe_os_error(error) if isinstance(error, OSError) else str(error)
        title = "Not found" if status == 404 else "This can't be shown"
        return status, _filled(Page("error", title, {"message": message, "typed": ""}), common)


def render_refusal(site: Site, urls: Urls, message: str, typed: str) -> str:
    """Gives the page for a form that could not be carried out, with the text that was typed."""
    page = Page("error", "That did not go through", {"message": message, "typed": typed})
    return _filled(page, _common(site, urls, Address("do")))


def _common(site: Site, urls: Urls, address: Address) -> dict[str, object]:
    empty = {"packs": {}, "outcome": "", "waiting_count": 0}
    return {"url": urls, "address": address, "name": site.root.name, **empty}


def _filled(page: Page, common: dict[str, object]) -> str:
    template = _TEMPLATES.get_template(f"{page.template}.html")
    return printable(template.render(**common, **page.values, title=page.title, policy=POLICY))


def _sentence(text: str) -> Markup:
    """Marks up one of mdmem's own messages, with its commands as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def _when(time: dt.datetime | None, zone: dt.tzinfo | None = None) -> str:
    return f"{time.astimezone(zone) if zone else time:%a %Y-%m-%d %H:%M}" if time else ""


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 60:
        return f"{seconds // 60:.0f} min {seconds % 60:.0f} s"
    return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    sentence=_sentence,
    when=_when,
    duration=_duration,
    amount=amount,
    dollars=dollars,
    in_one_line=in_one_line,
)
