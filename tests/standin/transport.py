"""HTTP: routes requests to the stand-in and writes its answers, broken ones included."""

import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from . import events
from .script import Fault, Rejected, not_found

POLL_SECONDS = 0.02


class Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.stopping = threading.Event()
        self.connections = set()

    def start(self):
        threading.Thread(target=self.serve_forever, args=[POLL_SECONDS], daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():  # idle keep-alives would go on being served
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # an interrupted client just leaves
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._route()

    def do_POST(self):
        self._route()

    def _route(self):
        api, path = self.server.api, unquote(urlsplit(self.path).path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionAbortedError
        try:
            match self.command, path:
                case "GET", _:
                    self._send_json(api.page(path, headers))
                case "POST", "/v1/messages/count_tokens":
                    self._send_json(api.count_tokens(raw, headers))
                case "POST", "/v1/messages":
                    message, item, streamed, extra = api.answer(raw, headers)
                    (self._stream if streamed else self._send_whole)(message, item, extra)
                case "POST", "/v1/chat/completions" | "/v1/responses":
                    other = api.openai_api(path)
                    message, item, _, _ = api.answer(raw, headers, other)
                    self._stream_as(other, message, item, json.loads(raw))
                case "POST", "/api/show" | "/api/generate":
                    self._send_json(api.look_up(path, raw, headers))
                case _:
                    raise Rejected(not_found(path))
        except Rejected as rejected:
            fault = rejected.fault
            self._send_json(fault.body, fault.code, fault.headers)

    def _stream(self, message, item, headers):
        framing = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self._begin(200, framing | headers)
        if isinstance(item, Fault):
            self._stream_fault(message, item.kind)
            return
        body = events.content(message, item.cut_input)
        for event in (*events.opening(message), *body, *events.closing(message)):
            self._send_event(event)
            if item.delay and event.get("delta", {}).get("type") == "text_delta":
                self.server.stopping.wait(item.delay)
        self._send_chunk(b"")

    def _stream_as(self, api, message, item, body):
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        fault = item.kind if isinstance(item, Fault) else ""
        chunks = list(api.opening(message, not fault and item.cut_input))
        if fault == "midstream":
            chunks.append({"error": {"type": "server_error", "message": "The server had an error"}})
        for chunk in chunks if fault else [*chunks, *api.closing(message, body)]:
            data = chunk if isinstance(chunk, str) else json.dumps(chunk)
            self._send_chunk(f"data: {data}\n\n".encode())
        if fault in ("cut", "stall"):
            self._hang_up(wait=fault == "stall")
        else:
            self._send_chunk(b"")

    def _stream_fault(self, message, kind):
        if kind != "empty":
            open_text = list(events.content(message, cut_input=False))[:-1]
            for event in (*events.opening(message), *open_text):
                self._send_event(event)
        if kind == "midstream":
            self._send_event(Fault.overloaded().body)
        if kind in ("cut", "stall"):
            self._hang_up(wait=kind == "stall")
        else:
            self._send_chunk(b"")

    def _send_whole(self, message, item, headers):
        match item:
            case Fault(kind="midstream"):
                raise Rejected(Fault.overloaded())
            case Fault(kind="empty"):
                self._begin(200, {"content-type": "application/json", "content-length": 0})
            case Fault(kind="cut" | "stall"):
                self._begin(200, {"content-type": "application/json", "content-length": 1})
                self._hang_up(wait=item.kind == "stall")
            case Fault():
                self._send_json({**message, "stop_reason": None})
            case _:
                if item.cut_input:
                    message["content"][-1]["input"] = {}
                self.server.stopping.wait(item.delay)
                self._send_json(message, headers=headers)

    def _hang_up(self, wait):
        # The client sends nothing while it waits, so a readable socket means that it has left.
        while wait and not self.server.stopping.is_set():
            wait = not select.select([self.connection], [], [], POLL_SECONDS)[0]
        self.close_connection = True

    def _begin(self, code, headers):
        self.send_response(code)
        for name, value in {"request-id": "req_standin", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send_json(self, value, code=200, headers=None):
        data = (value if isinstance(value, str) else json.dumps(value)).encode()
        sizing = {"content-type": "application/json", "content-length": len(data)}
        self._begin(code, sizing | (headers or {}))
        self.wfile.write(data)

    def _send_event(self, event):
        self._send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
