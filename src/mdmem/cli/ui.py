"""Defines the command that shows the memory in a browser."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from mdmem.errors import require_extra
from mdmem.memory.access import root_for_owner
from mdmem.terminal.output import complain, json_option, report


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="By default 8765.")
@click.option("--export", "into", type=Path, metavar="DIR", help="Write it there as a static site.")
@click.option("--no-open", is_flag=True, help="Only print the address, and start no browser.")
@json_option
@click.pass_obj
def ui(folder: Path, port: int | None, into: Path | None, no_open: bool, as_json: bool) -> None:
    """Show the runs, the memory and the inbox as a site, on this machine only.

    It prints and opens an address, which has the token that lets you in.

    Example: mdmem ui --port 8000
    """
    require_extra("The site", "ui", "jinja2", "markdown_it", "starlette", "uvicorn")
    root = root_for_owner(folder, "start or export the site")
    if into:
        from mdmem.web.export import export

        index = (folder / into.expanduser()).resolve() / "index.html"
        pages = export(root, index.parent, complain)
        report(
            {"index": index, "pages": pages},
            as_json,
            lambda _: f"Wrote {pages:,} pages. Open {index}",
        )
        return
    from mdmem.web.server import serve

    with TemporaryDirectory(prefix="mdmem-ui-") as private:

        def announce(url: str) -> None:
            report({"url": url}, as_json, lambda _: f"Open {url} (Ctrl-C stops it)")
            if not (no_open or as_json) and sys.stdout.isatty():
                _open_browser(url, Path(private))

        serve(root, port, announce)


def _open_browser(url: str, private: Path) -> None:
    """Goes by way of a private file, since any user can read the browser's command line."""
    import threading
    import webbrowser

    # With none of these, a browser would start in this terminal.
    if sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        page = private / "open.html"
        page.write_text(f'<meta http-equiv="refresh" content="0; url={url}">', "ascii")
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
