"""The styles and scripts that pages load. Plotly's comes from its installed package."""

import hashlib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from reconciler.model.errors import NotFoundError

_STATIC = files("reconciler.report") / "static"
_SOURCES = {
    "dashboard.css": (_STATIC, "text/css"),
    "charts.js": (_STATIC, "text/javascript"),
    "dashboard.js": (_STATIC, "text/javascript"),
    "icon.svg": (_STATIC, "image/svg+xml"),
    "plotly.min.js": (files("plotly") / "package_data", "text/javascript"),
}


class Asset(NamedTuple):
    text: str
    media_type: str
    #: It changes with the text, so browsers may keep what they find there for good.
    url: str


@cache
def asset(name: str) -> Asset:
    if name not in _SOURCES:
        raise NotFoundError(f"There is no asset named '{name}'.")
    folder, media_type = _SOURCES[name]
    content = (folder / name).read_bytes()
    digest = hashlib.sha256(content).hexdigest()[:12]
    return Asset(content.decode(), media_type, f"/assets/{name}?v={digest}")
