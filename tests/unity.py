"""A stand-in for Unity Catalog's table look-up, on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

TOKEN = "dapi-dummy-token"


class Catalog(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"http://127.0.0.1:{self.server_port}"
        self.tables = {}
        self.failures = []

    def register(self, name, location=None, table_type="MANAGED", data_source_format="DELTA"):
        self.tables[f"/api/2.1/unity-catalog/tables/{name}"] = {
            "full_name": name,
            "table_type": table_type,
            "data_source_format": data_source_format,
            "storage_location": location,
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        table = self.server.tables.get(unquote(self.path))
        status = 200 if table else 404
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status = 401
        if self.server.failures:
            status = self.server.failures.pop()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(table if status == 200 else {"error_code": status}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def unity():
    with Catalog() as catalog:
        threading.Thread(target=catalog.serve_forever, args=[0.01], daemon=True).start()
        yield catalog
        catalog.shutdown()
