import pytest

from tests.turns import HOOK, clock, declare_channels, turns  # noqa: F401

RULES = [
    {
        "name": name,
        "metric": "null_count",
        "column": name,
        "thresholds": {"orange": "> 0", "red": "> 1"},
    }
    for name in ("a", "b")
]


class Orders:
    """A monitor whose rules `a` and `b` are orange at one null and red at two."""

    def __init__(self, project, webhook):
        self._project, self._webhook, self._heard = project, webhook, 0
        declare_channels(project, hook=webhook.url)
        self.rules = RULES
        self.write()

    def declare(self, **fields):
        defaults = {"rules": RULES, "notifications": {"on_alert": HOOK, "on_failure": HOOK}}
        self._project.monitor("orders", **{"on_commit": False, **defaults, **fields})

    def write(self, a=0, b=0):
        rows = {name: [None] * nulls + [1] * (3 - nulls) for name, nulls in (("a", a), ("b", b))}
        self._project.write("orders", rows, mode="overwrite")

    def refresh(self, **nulls):
        self.write(**nulls)
        self._project.refresh("orders")
        return self.news()

    def news(self):
        """The titles that the webhook has received since the last call."""
        titles, self._heard = self._webhook.titles[self._heard :], len(self._webhook.titles)
        return titles


@pytest.fixture
def orders(project, webhook):
    return Orders(project, webhook)
