import socketserver
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.postgres import postgres  # noqa: F401
from tests.state.conftest import turn  # noqa: F401


class _Web(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received += [self.command] * (self.command != "GET")
        self.send_response(200)
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"a\n1\n")

    do_POST = do_GET

    def log_message(self, *_):
        pass


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.lower().startswith(b"data"):
                self.wfile.write(b"354 go on\r\n")
                self.server.received.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"221 bye\r\n" if line.lower().startswith(b"quit") else b"250 ok\r\n")


def _served(server):
    server.received, server.port = [], server.server_address[1]
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture
def web():
    """A server on the loopback, which lists what was posted to it in `received`."""
    yield from _served(HTTPServer(("127.0.0.1", 0), _Web))


@pytest.fixture
def mail():
    yield from _served(socketserver.TCPServer(("127.0.0.1", 0), _Mail))
