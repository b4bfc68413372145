"""Paths and URIs in one spelling, so that equal places compare equal. No file system is asked."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from reconciler.model.errors import did_you_mean

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+]+):(/+)(.*)", re.DOTALL)
_SCHEMES = {
    **dict.fromkeys(("s3", "s3a", "s3n"), "s3"),
    **dict.fromkeys(("gs", "gcs"), "gs"),
    **{scheme: scheme for scheme in ("az", "azure", "adl", "abfs", "abfss")},
}


def normalise(text: str) -> str:
    """A relative path stays relative, and `~` stays `~`. Raises ValueError for the user."""
    if re.search(r"[\x00-\x1f]", text):
        raise ValueError("A path cannot hold line breaks or other control characters.")
    match = _URI.fullmatch(text)
    if not match:
        return posixpath.normpath(re.sub("^/+", "/", text))
    scheme, slashes, rest = match[1].lower(), match[2], match[3]
    if scheme == "file":
        return _local_path(rest, has_host=slashes == "//")
    if scheme not in _SCHEMES:
        raise ValueError(
            f"Tables cannot be read from '{scheme}:'. Use a path, s3://, gs://, az:// or abfss://."
            + did_you_mean(scheme, _SCHEMES)
        )
    bucket, _, key = rest.partition("/")
    if ":" in bucket or "?" in rest:
        raise ValueError("Put credentials and endpoints in a catalog's storage_options.")
    if not bucket:
        raise ValueError(f"'{text}' names no bucket.")
    return f"{_SCHEMES[scheme]}://{bucket}{posixpath.normpath('/' + key.lstrip('/'))}".rstrip("/")


def is_uri(path: str) -> bool:
    """Whether a normalised path is on an object store."""
    return "://" in path


def is_within(path: str, folder: str) -> bool:
    """Whether a normalised path is the folder, or beneath it."""
    return f"{path}/".startswith(f"{folder}/")


def enclosing(path: str) -> Iterator[str]:
    """A normalised path, then each folder that it is within."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def join(path: str, *names: str) -> str:
    return posixpath.join(*(() if path == "." else (path,)), *names)


def absolute(path: str, directory: str | Path) -> str:
    """Where a normalised path leads from a directory, without following symbolic links."""
    if is_uri(path):
        return path
    return os.path.abspath(os.path.join(directory, os.path.expanduser(path)))  # noqa: PTH100, PTH111, PTH118


def _local_path(rest: str, has_host: bool) -> str:
    if has_host:
        host, _, rest = rest.partition("/")
        if host != "localhost":
            raise ValueError("A file URI is absolute and has three slashes: file:///data/orders.")
    return normalise("/" + unquote(rest))
