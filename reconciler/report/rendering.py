"""Pages as HTML. Templates escape every value, so users' text stays text."""

from functools import cache
from http import HTTPStatus

from jinja2 import Environment, PackageLoader, StrictUndefined

from reconciler.report.assets import asset


def login_page(problem: str | None, after: str) -> str:
    return render("login", problem=problem, after=after)


def error_page(status: int, message: str) -> str:
    return render("error", status=HTTPStatus(status), message=message)


def render(template: str, **context: object) -> str:
    return _environment().get_template(f"{template}.html").render(context)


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
    environment.globals.update(asset=asset)
    return environment
