"""An S3 server on the loopback interface. Import both fixtures, and ask for `s3`.

The server has a process of its own, so that it can be stopped.
A client must always be given `s3.options`: with no keys it would go looking for some.
"""

import json
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import requests

SECRET = "dummy-secret-0123456789"


@dataclass
class Bucket:
    name: str
    endpoint: str

    @classmethod
    def create(cls, endpoint):
        bucket = cls(f"lake-{uuid.uuid4().hex[:12]}", endpoint)
        bucket.fail_next(0)
        bucket.delay(0)
        requests.put(f"{endpoint}/{bucket.name}").raise_for_status()
        return bucket

    @property
    def uri(self):
        return f"s3://{self.name}"

    @property
    def options(self):
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_METADATA_ENDPOINT": self.endpoint,
            "AWS_ACCESS_KEY_ID": "dummy-key",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
        }

    def requests(self):
        """The method, path and bytes sent back of each request since the last call."""
        return [tuple(entry) for entry in requests.get(f"{self.endpoint}/_requests").json()]

    def fail_next(self, count, status=503):
        requests.put(f"{self.endpoint}/_failures", json=[status] * count)

    def delay(self, seconds):
        requests.put(f"{self.endpoint}/_delay", json=seconds)

    def most_at_once(self):
        """How many requests have overlapped since the last call."""
        return requests.get(f"{self.endpoint}/_overlap").json()


@contextmanager
def serving():
    """Gives the server's process and its endpoint."""
    server = subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    with server:
        yield server, f"http://127.0.0.1:{int(server.stdout.readline())}"


@pytest.fixture(scope="session")
def s3_server():
    with serving() as (_, endpoint):
        yield endpoint


@pytest.fixture
def s3(s3_server, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return Bucket.create(s3_server)


def serve():
    """Run moto behind a front that records, delays and fails requests, until stdin closes."""
    import logging
    import threading
    import time

    from moto.server import create_backend_app
    from werkzeug import Request, Response
    from werkzeug.serving import make_server

    moto = create_backend_app("s3")
    state = {"requests": [], "failures": [], "delay": 0, "overlap": 0}
    running, one_at_a_time = set(), threading.Lock()

    @Request.application
    def front(request):
        if (name := request.path.removeprefix("/_")) in state:
            answer = state[name]
            state[name] = request.json if request.method == "PUT" else type(answer)()
            return Response(json.dumps(answer))
        running.add(request)
        state["overlap"] = max(state["overlap"], len(running))
        time.sleep(state["delay"])
        with one_at_a_time:
            if state["failures"]:
                request.get_data()
                response = Response("Slow down", state["failures"].pop())
            else:
                response = Response.from_app(moto, request.environ, buffered=True)
            state["requests"].append([request.method, request.path, len(response.get_data())])
        running.remove(request)
        return response

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, front, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve()
