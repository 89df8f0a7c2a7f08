"""Serves the site on loopback, to whoever has its token."""

import os
import secrets
import socket
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, unquote_to_bytes

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from mdmem.errors import MdmemError
from mdmem.memory.access import root_for_owner
from mdmem.memory.api import Memory
from mdmem.tools.serving import answer_with_warnings
from mdmem.web.actions import ACTIONS
from mdmem.web.rendering import POLICY, STYLE, render, render_refusal
from mdmem.web.site import Params, Site
from mdmem.web.urls import Address, Urls

PORT = 8765

_FETCH_EVERY = 60  # Seconds.
_LARGEST_FORM = 200_000  # Bytes.
_HOSTS = ("127.0.0.1", "localhost", "[::1]")
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Anything(PathConvertor):
    regex = "(?s:.*)"  # A file's name can have a line break.


register_url_convertor("anything", _Anything())


def serve(root: Path, port: int | None, announce: Callable[[str], None]) -> None:
    """Serves until a signal comes. With no `port` it takes the usual one, or any that is free."""
    site, ended = Site(root), threading.Event()

    def keep_refreshing() -> None:
        site.refresh()
        while not ended.wait(_FETCH_EVERY):
            site.refresh()

    with _listening(port) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a page waits 40 ms.
        render(site, Urls(), Address(""))  # It reads the history, so that the first visit is quick.
        threading.Thread(target=keep_refreshing, daemon=True).start()
        port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
        announce(f"http://127.0.0.1:{port}/?token={token}")
        config = uvicorn.Config(
            _app(site, f"mdmem-{port}", token),  # A browser shares a host's cookies among ports.
            log_level="warning",
            server_header=False,
            ws="none",
            lifespan="off",
            proxy_headers=False,
        )
        try:
            uvicorn.Server(config).run([listener])
        except KeyboardInterrupt:
            ended.set()


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        problem = f"Port {port} can't be used ({os.strerror(error.errno or 0)})."
        raise MdmemError(f"{problem} Name another with --port.", code="port-unusable") from None


def _app(site: Site, cookie: str, token: str) -> Starlette:
    # A browser sends the cookie with a form from another port too, but only our pages have this.
    urls, outcomes = Urls(form_key=secrets.token_urlsafe(32)), dict[str, str]()

    def turned_away(request: Request) -> Response | None:
        # Another site can point its own name at this machine, but can't change the Host header.
        name, _, port = request.headers.get("host", "").lower().rpartition(":")
        if (name if port.isdecimal() else request.headers.get("host", "")) not in _HOSTS:
            return PlainTextResponse("Open this as 127.0.0.1 or localhost.", 400, _HEADERS)
        if _is_same(request.query_params.get("token", ""), token):
            # The redirect takes it out of the address bar. With "strict", a browser would withhold
            # the cookie after a click on that address in another site, such as a web terminal.
            redirect = RedirectResponse("/", 303, _HEADERS)
            redirect.set_cookie(cookie, token, httponly=True, samesite="lax")
            return redirect
        if not _is_same(request.cookies.get(cookie, ""), token):
            advice = "Open the whole address that `mdmem ui` printed. It is new at each start."
            return PlainTextResponse(advice, 403, _HEADERS)
        return None

    def show(request: Request) -> Response:
        if refusal := turned_away(request):
            return refusal
        path = os.fsdecode(unquote_to_bytes(request.scope["raw_path"]))
        page, _, subject = path[1:].partition("/")
        if (page, subject) == ("style.css", ""):
            return Response(STYLE.read_bytes(), 200, _HEADERS, "text/css")
        query = dict(request.query_params)
        outcome = outcomes.pop(query.pop("said", ""), "")
        status, html = render(site, urls, Address(page, subject, tuple(query.items())), outcome)
        return HTMLResponse(html, status, _HEADERS)

    async def act(request: Request) -> Response:
        if refusal := turned_away(request):
            return refusal
        if not 0 < int(request.headers.get("content-length", 0)) <= _LARGEST_FORM:
            advice = "Nothing was changed: the text is too long. Go back, and shorten it."
            return PlainTextResponse(advice, 413, _HEADERS)
        fields = parse_qsl((await request.body()).decode(errors="replace"))
        form = defaultdict(str, {name: text.replace("\r\n", "\n") for name, text in fields})
        is_ours = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        if not (is_ours and _is_same(form["key"], urls.form_key) and form["do"] in ACTIONS):
            advice = "Nothing was changed: that form is not from this site as it runs now."
            return PlainTextResponse(f"{advice} Load the page again.", 403, _HEADERS)
        return await run_in_threadpool(carry_out, form)

    def carry_out(form: Params) -> Response:
        page, action = ACTIONS[form["do"]]
        try:
            root = root_for_owner(site.root, "use the site's forms")
            said = answer_with_warnings(lambda: action(Memory(root), form))
        except MdmemError as error:
            return HTMLResponse(render_refusal(site, urls, str(error), form["text"]), 409, _HEADERS)
        # It is kept here, so that no link can make the site say that something was done.
        outcomes[key := secrets.token_urlsafe(8)] = said
        return RedirectResponse(urls(page, said=key), 303, _HEADERS)

    return Starlette(routes=[Route("/do", act, methods=["POST"]), Route("/{path:anything}", show)])


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
