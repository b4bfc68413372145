"""Loopback servers that receive notifications, and can be made to fail or hang.

The `webhook` and `smtp` fixtures give one each. For more, use `with Webhook() as other:`.
"""

import asyncio
import json
import socket
import threading
from dataclasses import dataclass
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

#: Part of each sink's URL, so that tests can look for it where no secret may be.
SECRET = "s3cr3t-7f3a9c1e"


@dataclass
class Request:
    path: str
    headers: dict
    json: dict


class _Sink:
    def __init__(self):
        #: While true, every message is refused: HTTP 500, SMTP 451.
        self.failing = False
        #: Counts refused and hanging messages too.
        self.attempts = 0
        self._answering = threading.Event()
        self._answering.set()

    def hang(self):
        self._answering.clear()

    def recover(self):
        """Accept messages again. Those that were hanging are refused."""
        self.failing = False
        self._answering.set()

    def _accepts(self):
        accepted = self._answering.is_set() and not self.failing
        self.attempts += 1
        self._answering.wait()
        return accepted

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.recover()
        self.close()


class Webhook(_Sink):
    """`messages` are Apprise's JSON bodies, with `title`, `message` and `type`."""

    def __init__(self):
        super().__init__()
        self.requests = []
        #: The body of a 200: text, or a value to send as JSON.
        self.answer = {}
        #: Each of these is the `Retry-After` of a 429, which come before any other answer.
        self.retry_after = []
        sink = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                text = self.rfile.read(int(self.headers["Content-Length"])).decode()
                is_form = "urlencoded" in self.headers.get("Content-Type", "")
                body = dict(parse_qsl(text)) if is_form else json.loads(text)
                if sink.retry_after:
                    self.reply(429, {"message": "Too busy."}, sink.retry_after.pop(0))
                    return
                if accepted := sink._accepts():
                    sink.requests.append(Request(self.path, dict(self.headers), body))
                # Real services quote the request in their errors.
                answer = sink.answer if accepted else f"Cannot serve {self.path}"
                self.reply(200 if accepted else 500, answer)

            def reply(self, status, answer, retry_after=None):
                answer = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                self.send_response(status)
                if retry_after:
                    self.send_header("Retry-After", retry_after)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that has given up waiting
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/hooks/{SECRET}"

    @property
    def messages(self):
        return [request.json for request in self.requests]

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Smtp(_Sink):
    """`messages` are `EmailMessage`s. `url` suits RECONCILER_SMTP_URL, and needs its password."""

    def __init__(self):
        from aiosmtpd.smtp import SMTP, AuthResult

        super().__init__()
        self.messages = []

        def authenticate(_server, _session, _envelope, _mechanism, login):
            return AuthResult(success=login.password == SECRET.encode(), handled=False)

        self._loop = asyncio.new_event_loop()
        options = {"authenticator": authenticate, "auth_require_tls": False, "loop": self._loop}
        listener = socket.create_server(("127.0.0.1", 0))
        self._server = self._loop.run_until_complete(
            self._loop.create_server(lambda: SMTP(self, hostname="sink", **options), sock=listener)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        port = listener.getsockname()[1]
        self.url = f"mailto://robot:{SECRET}@127.0.0.1:{port}?from=monitors@example.com"

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802  (aiosmtpd's name)
        if not await asyncio.to_thread(self._accepts):
            return "451 Try again later"
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    @property
    def titles(self):
        return [message["Subject"] for message in self.messages]

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture
def webhook():
    with Webhook() as sink:
        yield sink


@pytest.fixture
def smtp():
    with Smtp() as sink:
        yield sink
