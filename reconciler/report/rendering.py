"""Pages as HTML. Templates escape every value, so users' text stays text."""

from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from itertools import chain

from jinja2 import Environment, PackageLoader, StrictUndefined

from reconciler.metrics.schema import TABLE_ROW
from reconciler.metrics.windows import moment
from reconciler.model.access import Caller, Role
from reconciler.model.plurals import counted
from reconciler.model.timezones import zone
from reconciler.report import formats
from reconciler.report.assets import asset
from reconciler.report.charts import timelines
from reconciler.report.charts.distributions import distribution
from reconciler.report.confusion import confusion
from reconciler.report.selection import PERIODS, query, slice_label
from reconciler.report.views import MonitorView
from reconciler.rules.wording import threshold


def login_page(problem: str | None, after: str) -> str:
    return page("login", None, problem=problem, after=after)


def error_page(status: int, message: str) -> str:
    return page("error", None, status=HTTPStatus(status), message=message)


def monitor_page(view: MonitorView, visitor: Caller) -> str:
    return page("monitor", visitor, view=view, **_drawings(view))


def report(view: MonitorView) -> str:
    """The monitor's page with its scripts and styles inside, and nothing that needs a server."""
    return page("report", None, view=view, **_drawings(view))


def page(template: str, visitor: Caller | None, **context: object) -> str:
    found = _environment().get_template(f"{template}.html")
    operates = visitor is not None and visitor.may(Role.OPERATOR)
    return found.render(context, visitor=visitor, operates=operates, now=datetime.now(UTC))


def _drawings(view: MonitorView) -> dict[str, object]:
    local, judged = zone(view.standing.spec.timezone), view.judged
    drawn: dict[str, object] = {
        "rule": view.charted_rule and timelines.rule_history(view.charted_rule, local)
    }
    if found := view.measurements:
        timeline = timelines.Timeline(found.volume, found.window, chain(*judged.values()), local)
        on_metric = judged.get(found.selection.metric, ())
        drawn |= {
            "volume": timeline.volume(judged.get(f"{TABLE_ROW}.count", ())),
            "metric": timeline.dates(found.metric_name, found.metric)
            if formats.holds_times(found.data_type, found.selection.metric)
            else timeline.lines({found.metric_name: found.metric}, on_metric),
            "drift": timeline.heat_map(found.drift),
            "distribution": distribution(found.distributions),
        }
        if quality := found.quality:
            on_model = [
                each for name in quality.series for each in judged.get(f"{TABLE_ROW}.{name}", ())
            ]
            drawn["quality"] = timeline.lines(quality.series, on_model)
            drawn["confusion"] = confusion(quality.current.get("confusion_matrix") or ())
    return {"drawn": drawn, "zone": local}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("reconciler.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(
        asset=asset,
        counted=counted,
        formats=formats,
        moment=moment,
        query=query,
        slice_label=slice_label,
        threshold=threshold,
        periods=list(PERIODS),
        most_columns=timelines.MOST_COLUMNS,
    )
    return environment
