"""A small stand-in for the published weights, and a server for it."""

import dataclasses
import hashlib
import http.server
import threading

import numpy as np

from segmentation.network import model_file

FAKE_WEIGHTS = np.random.default_rng(0).bytes(300_000)
FAKE_RELEASE = dataclasses.replace(
    model_file.MODEL_RELEASE, byte_count=len(FAKE_WEIGHTS), sha256=hashlib.sha256(FAKE_WEIGHTS).hexdigest()
)


class MockHub(http.server.ThreadingHTTPServer):
    """Serves one file on the loopback interface.

    Attributes:
        status: The HTTP status of every response.
        body: The announced content.
        sent_byte_count: How much of `body` is sent, or None for all of it.
        may_finish: The connection stays open after the body until this event is set.
        requests: The path and the headers of each request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _MockHubHandler)
        self.status, self.body, self.sent_byte_count = 200, FAKE_WEIGHTS, None
        self.may_finish = threading.Event()
        self.may_finish.set()
        self.requests = []

    def stall_response(self):
        """Make responses stop halfway, with the connection left open."""
        self.sent_byte_count = len(self.body) // 2
        self.may_finish.clear()

    def handle_error(self, request, client_address):
        """A client that cancels resets the connection, which is expected."""


class _MockHubHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers))
        self.send_response(hub.status)
        self.send_header("Content-Length", str(len(hub.body)))
        self.end_headers()
        self.wfile.write(hub.body[: hub.sent_byte_count])
        hub.may_finish.wait()

    def log_message(self, *_):
        pass
