"""What the charts of a monitor's page show. All of it lives in the page's URL."""

from dataclasses import dataclass, replace
from datetime import timedelta
from urllib.parse import urlencode

PERIODS = {
    "1d": timedelta(days=1),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
    "90d": timedelta(days=90),
    "365d": timedelta(days=365),
    "all": None,
}


@dataclass(frozen=True)
class Selection:
    """An empty field stands for its default."""

    granularity: str = ""
    period: str = ""
    #: `expression=value`, or the expression alone for the rows where it is null.
    slice: str = ""
    model: str = ""
    #: What drift is measured against: `previous` or `baseline`.
    against: str = ""
    column: str = ""
    metric: str = ""
    #: An ISO time within the window that is shown in detail.
    window: str = ""
    #: The rule whose verdicts are charted.
    rule: str = ""

    def query(self, **changes: str) -> str:
        return query(**vars(replace(self, **changes)))


def query(**fields: object) -> str:
    """The query of a URL, without the fields that are empty."""
    return "?" + urlencode({name: value for name, value in fields.items() if value})


def slice_token(key: str, value: str | None) -> str:
    return key if value is None else f"{key}={value}"


def slice_label(key: str, value: str | None) -> str:
    if value is None:
        return f"{key} is null"
    return f"{key}: {value or '(empty)'}"
