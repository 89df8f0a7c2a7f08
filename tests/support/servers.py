"""HTTP servers on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def listening(handler, block_on_close=True):
    """Serves a request handler on a free port, and gives its host and port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.block_on_close = block_on_close
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serving(answer):
    """Serves `answer(path, posted JSON)`, which gives a status, a content type and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posted = self.rfile.read(int(self.headers["Content-Length"]))
            status, kind, body = answer(self.path, json.loads(posted))
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body.encode())))
            with suppress(ConnectionError):  # The client may have been ended.
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *args):
            pass

    with listening(Handler) as address:
        yield address


class Inbox:
    """Receives notifications, and notes what was true when each one came."""

    def __init__(self):
        self.messages = []
        self.is_up = True
        self.observe = lambda: None

    def answer(self, path, posted):
        if self.is_up:
            self.messages.append({**posted, "observed": self.observe()})
        return 200 if self.is_up else 500, "application/json", "{}"
