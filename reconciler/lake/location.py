"""Where a table or a folder is, and the credentials that open it. Imports nothing heavy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import unquote

from reconciler.model.secrets import MASK, is_secret_option, mask_options, scrub

_REMOTE = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_FILE_SCHEME = re.compile(r"file:(//[^/]*)?", re.IGNORECASE)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s:@]*:[^/\s]*(?=@)|(?<=[?&])(sig|[\w-]*signature)=[^&\s]+")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, repr=False)
class Location:
    """An absolute path or a URI, with delta-rs `storage_options` whose secrets are resolved."""

    uri: str
    options: Mapping[str, str] = field(default_factory=dict, hash=False)

    @cached_property
    def is_local(self) -> bool:
        return not is_remote(self.uri)

    @cached_property
    def address(self) -> str:
        """The URI of a remote location, and the plain path of a local one."""
        scheme = _FILE_SCHEME.match(self.uri)
        return unquote(self.uri[scheme.end() :]) if scheme else self.uri

    def child(self, name: str) -> "Location":
        return Location(f"{self.uri.rstrip('/')}/{name}", self.options)

    def explain(self, error: BaseException) -> str:
        """A library's error as one line that holds none of this location's secrets."""
        secrets = [value for key, value in self.options.items() if is_secret_option(key, value)]
        text = scrub(_COLOURS.sub("", str(error)), secrets)
        return " ".join(_URL_SECRETS.sub(MASK, text).split())

    def __str__(self) -> str:
        return _URL_SECRETS.sub(MASK, self.uri)

    def __repr__(self) -> str:
        return f"Location({str(self)!r}, options={mask_options(self.options)})"


def is_remote(uri: str) -> bool:
    return _REMOTE.match(uri) is not None
