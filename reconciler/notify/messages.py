"""What is said, and to whom. Light enough for every refresh to import."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal
from uuid import uuid4

from pydantic_core import to_jsonable_python

from reconciler.model.alerts import Alert, Severity
from reconciler.model.errors import ReconcilerError
from reconciler.model.notifications import Recipients

#: Apprise's notification types.
Tone = Literal["info", "success", "warning", "failure"]

MAX_TEXT = 4_000
MAX_ALERTS_LISTED = 20
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_RUN_EVENTS: dict[str, tuple[Tone, str]] = {
    "on_execute": ("info", "started"),
    "on_success": ("success", "succeeded"),
    "on_skipped": ("info", "had nothing to do"),
    "on_retry": ("warning", "failed and will be retried"),
    "on_failure": ("failure", "failed"),
}


class DeliveryError(ReconcilerError):
    """A message did not arrive. The text holds no secret."""


class UndeliverableError(DeliveryError):
    """Trying again would not help, or would repeat what has already been done."""


class NotAllowedError(DeliveryError):
    """This process may not call the callback, though another may."""


class News(StrEnum):
    """What a message says about the incidents of its thread."""

    FIRING = "firing"
    ESCALATED = "escalated"
    REMINDER = "reminder"
    PARTLY_RESOLVED = "partly_resolved"
    RESOLVED = "resolved"

    @property
    def good(self) -> bool:
        return self in (News.PARTLY_RESOLVED, News.RESOLVED)


def new_key() -> str:
    return uuid4().hex


@dataclass(frozen=True)
class Message:
    tone: Tone
    title: str
    body: str
    #: Plain JSON values, for templates and callbacks.
    context: dict[str, Any]
    #: Joins an alert to its reminders and its recovery.
    thread: str = field(default_factory=new_key)
    #: The same on every attempt, so that a receiver can drop repeats.
    key: str = field(default_factory=new_key)
    title_template: str | None = None
    body_template: str | None = None


def destinations(recipients: Recipients) -> list[str]:
    """Each as `kind:name`, which is how the state and the audit log know it."""
    return [
        *(f"channel:{name}" for name in recipients.channels),
        *(f"email:{address}" for address in recipients.email_addresses),
        *(f"callback:{callback}" for callback in recipients.callbacks),
    ]


def is_callback(destination: str) -> bool:
    return destination.startswith("callback:")


def tidy(text: str, limit: int = MAX_TEXT) -> str:
    """Text that may quote the user's data, made fit to store and to send."""
    short = text if len(text) <= limit else f"{text[: limit - 1]}…"
    return _CONTROL.sub("\ufffd", short)


def one_line(text: str) -> str:
    """A line break in the user's data could start a line that passes for one of ours."""
    return " ".join(text.splitlines())


def about_run(context: dict[str, Any]) -> Message:
    tone, outcome = _RUN_EVENTS[context["event"]]
    lines = [f"Refresh {context['refresh_id']} of {context['table_name']} {outcome}."]
    if context["event"] == "on_success":
        lines.append(
            f"It read {context['rows_read']:,} rows at version {context['table_version']}."
        )
    lines += [
        one_line(context["message"]),
        f"Details: reconciler refreshes get {context['refresh_id']}",
    ]
    title = f"{context['monitor']}: refresh {outcome}"
    return Message(tone, title, "\n".join(filter(None, lines)), context)


def about_alerts(
    news: News, alerts: Sequence[Alert], thread: str, context: dict[str, Any]
) -> Message:
    firing = [alert for alert in alerts if not alert.resolved_at]
    resolved = [alert for alert in alerts if alert.resolved_at]
    severe = [alert for alert in firing if alert.severity is not Severity.ORANGE]
    tone: Tone
    if news.good:
        tone, label = ("info", "PARTLY RESOLVED") if firing else ("success", "RESOLVED")
        title = f"[{label}] {context['monitor']}: {_names(resolved)}"
        parts = [_ended(alert) for alert in resolved[:MAX_ALERTS_LISTED]]
        if firing:
            parts.append(f"Still open: {_names(firing)}")
    else:
        tone, worst = ("failure", severe[0].severity) if severe else ("warning", Severity.ORANGE)
        prefix = {News.ESCALATED: "NOW ", News.REMINDER: "STILL "}.get(news, "")
        label = "FAILING" if firing[0].rule is None else worst.upper()
        title = f"[{prefix}{label}] {context['monitor']}: {_names(firing)}"
        worst_first = sorted(firing, key=lambda alert: alert.severity is Severity.ORANGE)
        parts = [_described(alert) for alert in worst_first[:MAX_ALERTS_LISTED]]
        if (more := len(firing) - MAX_ALERTS_LISTED) > 0:
            parts.append(f"And {more:,} more: reconciler alerts {context['monitor']}")
        if resolved:
            parts.append(f"Resolved: {_names(resolved)}")
    owner = f" (owner: {context['owner']})" if context["owner"] else ""
    body = "\n\n".join([*parts, f"Table: {context['table_name']}{owner}"])
    more_context = {"status": news.value, "alerts": to_jsonable_python(alerts)}
    return Message(tone, title, body, context | more_context, thread)


def about_specs(problems: Sequence[str], thread: str, context: dict[str, Any]) -> Message:
    """The specs cannot be applied in full or, with no problems, can be again."""
    status = News.FIRING if problems else News.RESOLVED
    context = context | {"status": status.value, "problems": list(problems)}
    if not problems:
        title = "[RESOLVED] The specs apply again"
        return Message("success", title, "The monitors match the specs.", context, thread)
    lines = [tidy(problem) for problem in problems[:MAX_ALERTS_LISTED]]
    if (more := len(problems) - MAX_ALERTS_LISTED) > 0:
        lines.append(f"And {more:,} more.")
    lines.append("\nThe last good specs keep running.\nReproduce: reconciler plan")
    commit = f" at commit {context['git_commit'][:12]}" if context["git_commit"] else ""
    title = f"[SPEC ERROR] The specs{commit} cannot be applied"
    return Message("failure", title, "\n".join(lines), context, thread)


def _name(alert: Alert) -> str:
    name = alert.rule or "refresh"
    return f"{name} ({one_line(alert.partition)})" if alert.partition else name


def _names(alerts: Sequence[Alert], most: int = 5) -> str:
    more = f" and {len(alerts) - most:,} more" if len(alerts) > most else ""
    return ", ".join(map(_name, alerts[:most])) + more


def _ended(alert: Alert) -> str:
    return f"{_name(alert)} is resolved. {one_line(alert.resolution)}".strip()


def _described(alert: Alert) -> str:
    state = "has failed" if alert.rule is None else f"is {alert.severity}"
    lines = [
        f"{_name(alert)} {state} since {alert.opened_at:%Y-%m-%d %H:%M %Z}",
        one_line(alert.explanation),
    ]
    if alert.reproduce:
        lines.append(f"Reproduce: {alert.reproduce}")
    return "\n".join(lines)
