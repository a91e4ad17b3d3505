"""Health routes for a command that runs workers without the API."""

import json
import socket
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def serve_probes(host: str, port: int, count_ready: Callable[[], int]) -> None:
    """/healthz answers while the launcher runs, and /readyz while one of its workers takes jobs."""

    class Probes(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            status, body = _answer(self.path.partition("?")[0], count_ready())
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    server = Server((host, port), Probes)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _answer(path: str, n_ready: int) -> tuple[int, dict[str, Any]]:
    if path == "/healthz":
        return 200, {"status": "ok"}
    if path != "/readyz":
        return 404, {"error": "Not Found", "code": "not_found", "details": []}
    if n_ready:
        return 200, {"status": "ready", "workers": n_ready}
    message = "No worker takes jobs. They are starting, or cannot write to the database."
    return 503, {"error": message, "code": "unavailable", "details": []}
