"""A server on loopback that gives prepared answers, and our client pointed at it."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

from ctx_kernel.model.connector import server_for
from ctx_kernel.model.protocol import Listener
from ctx_kernel.settings import CtxKernel

HELLO = [{"role": "user", "content": "Hello."}]


def stream_of(*events):
    """Each is the data of an event, which also names it if it has a type."""

    def framed(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        return f"{name}data: {data}\n\n"

    return "".join(map(framed, events))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.fetched.append((self.path, key := self.headers.get("authorization", "")))
        if self.server.key not in key:
            return self._answer(401, {"error": {"message": "Wrong key."}})
        page = self.server.pages.get(self.path)
        return self._answer(200 if page else 404, page or {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.heard.append((self.path, self.headers, body))
        answers = self.server.answers
        self._answer(*(answers.pop(0) if len(answers) > 1 else answers[0]))

    def _answer(self, status, answer):
        is_stream = isinstance(answer, str)
        data = (answer if is_stream else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Words(Listener):
    said = ""

    def text(self, delta):
        self.said += delta


class Playback(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.pages, self.heard = [], {}, []
        self.fetched, self.key = [], ""  # A page is refused without that key.
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has found an error just leaves."""

    def client(self, api, **variables):
        """`api` is "anthropic", "chat", "responses" or "auto"."""
        variables = {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy-key",
        } | variables
        chosen = {} if api == "anthropic" else {"provider": "openai", "openai_api": api}
        with patch.dict(os.environ, variables, clear=True):
            return server_for(CtxKernel(**chosen))

    def ask(self, client, *answers, **body):
        """Each answer is a status and a body, or the body of a 200. The last one is repeated."""
        self.answers = [x if isinstance(x, tuple) else (200, x) for x in answers]
        self.billed, words = [], _Words()
        body = {"model": "some-model", "max_tokens": 100, "messages": HELLO} | body
        reply = client.ask(body, "agent", words, self.billed.append, attempts=1)
        self.streamed = words.said
        return reply

    @property
    def last(self):
        return self.heard[-1][2]
