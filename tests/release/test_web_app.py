"""The example web app, served from an installed wheel."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest

from support.installs import install
from support.manual import ROOT

pytestmark = pytest.mark.install


def test_it_remembers_each_user():
    python = install(home := Path.home(), Path(sys.executable).resolve(), "wheel", "[ui]")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        argv = [python, "-B", "-m", "uvicorn", "app:app", "--fd", str(listener.fileno())]
        server = subprocess.Popen(
            [*argv, "--app-dir", ROOT / "examples/web-app"],
            cwd=home,
            pass_fds=[listener.fileno()],
        )

        def send(user, message=None):
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/users/{quote(user, safe='')}"
            request = Request(
                url, message and message.encode(), method="POST" if message else "DELETE"
            )
            with urlopen(request, timeout=120) as answer:
                return json.load(answer)

        try:
            drinks = {"u1": "tea", "U1": "coffee", "../u1": "milk", "u1/chat.md": "water"}
            with ThreadPoolExecutor() as pool:
                list(pool.map(send, drinks, [f"I drink {each}." for each in drinks.values()]))
            for user, drink in drinks.items():
                assert send(user, 'What do I "like" to drink?') == {
                    "recalled": [f"> I drink {drink}."]
                }
            assert send("u1") == {"forgotten": 2}
            assert send("u1", "Tea?") == {"recalled": []}
            send("u2", "Until: 2020-01-01\nI lived in Rome.")
            assert send("u2", "Rome?") == {"recalled": ["> Until: 2020-01-01\n> I lived in Rome."]}
            assert send("U1", "Coffee?") == {"recalled": ["> I drink coffee."]}
        finally:
            server.terminate()
            server.wait()
