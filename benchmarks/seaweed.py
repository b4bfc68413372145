"""SeaweedFS on the loopback interface: a real S3 server, which keeps its objects on disk."""

import os
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.exceptions import BotoCoreError, ClientError

_START_SECONDS = 60
_CREDENTIALS = {"AWS_ACCESS_KEY_ID": "dummy-key", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}


@contextmanager
def bucket(folder: Path) -> Iterator[str]:
    """Gives the URI of an empty bucket, and points this process's S3 clients at it."""
    if not shutil.which("weed"):
        raise SystemExit("This needs `weed` on the path: install seaweedfs from conda-forge.")
    services = ("master", "volume", "filer", "s3")
    ports = dict(zip(services, _free_ports(), strict=False))
    command = [
        *("weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=100"),
        "-master.volumeSizeLimitMB=1024",
        *(f"-{service}.port={port}" for service, port in ports.items()),
    ]
    os.environ.update(
        _CREDENTIALS,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{ports['s3']}",
        AWS_REGION="us-east-1",
        AWS_ALLOW_HTTP="true",
        AWS_EC2_METADATA_DISABLED="true",
    )
    folder.mkdir()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _create("lake")
            yield "s3://lake"
        finally:
            server.kill()


def _free_ports() -> Iterator[int]:
    """Each service also listens 10,000 above its port."""
    for port in random.sample(range(10_000, 20_000), 100):
        with suppress(OSError):
            for each in (port, port + 10_000):
                socket.create_server(("127.0.0.1", each)).close()
            yield port


def _create(name: str) -> None:
    client, deadline = boto3.client("s3"), time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=name)
            return
        time.sleep(0.5)
    raise SystemExit("SeaweedFS did not start.")
