"""HTTP servers on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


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


class ScriptedClaude:
    """A stand-in for Anthropic's Messages API.

    `script(prompt)` gives the steps of a conversation: (tool, input) pairs, then the last message.
    """

    def __init__(self, script):
        self.script = script
        self.prompts = []
        self.tool_results = []

    def answer(self, path, posted):
        if "count_tokens" in path:
            return 200, "application/json", '{"input_tokens": 1}'
        blocks = [
            block
            for message in posted["messages"]
            if message["role"] == "user"
            for block in _blocks(message["content"])
        ]
        prompt = "\n".join(block["text"] for block in blocks if block["type"] == "text")
        results = [block for block in blocks if block["type"] == "tool_result"]
        step = "ok"
        if posted.get("tools"):  # Not one of the side requests, such as for a title.
            self.tool_results += results[-1:]
            self.prompts += [] if results else [prompt]
            step = self.script(prompt)[len(results)]
        return 200, "text/event-stream", _events(step, posted["model"], len(results))


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _events(step, model, number):
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    events = {
        "message_start": {"message": {**message, "model": model, "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
        "message_stop": {},
    }
    return "".join(
        f"event: {name}\ndata: {json.dumps({'type': name, **body})}\n\n"
        for name, body in events.items()
    )
