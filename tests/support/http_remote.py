"""A git host on loopback: git's own smart HTTP, with latency and failures on request."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from support.servers import listening

BEFORE, AFTER = "before", "after"


class Host:
    """Serves the bare repos in `root`.

    `fail` is given each request's name, such as "POST git-receive-pack". It may answer with a
    status, or with BEFORE or AFTER to drop the connection before or after the work is done.
    """

    def __init__(self, root, latency=0.0):
        self.root, self.latency = root, latency
        self.requests = []
        self.fail = lambda name: None
        self.url = None

    @property
    def calls(self):
        """Names each git command that has come, by the request that each starts with."""
        services = (name.split()[1] for name in self.requests if name.startswith("GET"))
        return ["push" if each == "git-receive-pack" else "read" for each in services]

    def backend(self, method, url, headers, body):
        variables = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "owner",  # With a user, git takes pushes.
            "REQUEST_METHOD": method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=os.environ | variables, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(fields.pop("Status", "200").split()[0]), fields, content


@contextmanager
def hosting(host):
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle(self):
            with suppress(ConnectionError):
                super().handle()

        def serve(self):
            url, body = urlsplit(self.path), self.read_body()
            name = f"{self.command} {url.query.partition('=')[2] or url.path.rpartition('/')[2]}"
            host.requests.append(name)
            time.sleep(host.latency / 2)
            fault = host.fail(name)
            status, fields, content = fault, {}, b""
            if fault in (None, AFTER):
                status, fields, content = host.backend(self.command, url, self.headers, body)
            time.sleep(host.latency / 2)
            if fault in (BEFORE, AFTER):
                raise ConnectionError
            self.send_response(status)
            for field in {**fields, "Content-Length": str(len(content))}.items():
                self.send_header(*field)
            self.end_headers()
            self.wfile.write(content)

        def read_body(self):
            if self.headers.get("Transfer-Encoding") != "chunked":
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size + 2)[:-2])
            self.rfile.readline()
            return b"".join(chunks)

        do_GET = do_POST = serve  # noqa: N815

        def log_message(self, *args):
            pass

    with listening(Handler, block_on_close=False) as address:
        host.url = f"http://{address}"
        yield host
