"""Other projects' programs that the tests use."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.repos import wait_until

_PATH = f"{Path(__file__).parents[2] / '.ci/tools/bin'}{os.pathsep}{os.environ['PATH']}"


def tool(name):
    found = shutil.which(name, path=_PATH)
    assert found, f"this needs {name}, which .ci/run installs"
    return found


@contextmanager
def temporal_server():
    """A real server on loopback. Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, quiet = (
        f"127.0.0.1:{port}",
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
    )
    argv = [
        tool("temporal"),
        "server",
        "start-dev",
        "--headless",
        "--ip",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    ask = [tool("temporal"), "schedule", "list", "--address", address]
    with subprocess.Popen(argv, **quiet) as server:
        try:
            wait_until(lambda: subprocess.run(ask, check=False, **quiet).returncode == 0)
            yield address
        finally:
            server.kill()
