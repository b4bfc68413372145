"""A table `orders` with a monitor of the same name."""

from datetime import UTC, datetime
from fractions import Fraction

from tests.project import read_delta


class Orders:
    def __init__(self, project):
        self.project, self.path = project, project.lake / "orders"

    @property
    def delta(self):
        return self.project.table("orders")

    def write(self, rows, mode="append", **options):
        self.project.write("orders", rows, mode, **options)

    def monitor(self, *rules, **fields):
        self.project.monitor("orders", rules=rules, **fields)

    def refresh(self):
        return self.project.refresh("orders")

    def check(self, **options):
        return self.project.api.check("orders", **options)

    def verdict(self, **options):
        (result,) = self.check(**options).results
        return result

    def ack(self, **options):
        return self.project.api.ack("orders", "Looked into it", **options)

    def tried(self, *rules, at=None, samples=0, **fields):
        """The results of a dry run, in the order of the rules. Each gets a name of its own."""
        named = [{"name": f"rule_{place}", **rule} for place, rule in enumerate(rules)]
        self.project.declare("orders", rules=named, **fields)
        return self.check(dry_run=True, at=at, samples=samples).results

    def values(self, *rules, **fields):
        """The exact values of rules, which need no judgement."""
        results = self.tried(*({"expect": "= 0", **rule} for rule in rules), **fields)
        assert [each.explanation for each in results if each.status == "error"] == []
        return [exact(result) for result in results]

    def statuses(self, *rules, **fields):
        return [result.status for result in self.tried(*rules, **fields)]

    def history(self, rule):
        return self.project.api.rule_results("orders", rule)

    def output(self, kind, **equal):
        return read_delta(self.project.home / "metrics" / "orders" / f"orders_{kind}", **equal)

    def alerts(self):
        return sorted((alert.rule, alert.partition or "") for alert in self.project.api.alerts())


def exact(result):
    return None if result.exact_value is None else Fraction(result.exact_value)


def rule(metric, column=None, **fields):
    key = {"columns" if isinstance(column, list) else "column": column} if column else {}
    return {"metric": metric, **key, **fields}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)
