"""When a monitor refreshes by the clock."""

from datetime import datetime

from pydantic import Field, field_validator

from reconciler.model.base import LenientEnum, Spec, Text
from reconciler.model.quartz import parse_cron
from reconciler.model.timezones import zone


class PauseStatus(LenientEnum):
    UNPAUSED = "UNPAUSED"
    PAUSED = "PAUSED"

    @classmethod
    def prefixes(cls) -> tuple[str, ...]:
        return ("cron_schedule_pause_status_",)


class Schedule(Spec):
    """A Quartz schedule, as in Databricks."""

    quartz_cron_expression: Text = Field(
        description="second minute hour day-of-month month day-of-week [year]: '0 0 12 * * ?'."
    )
    timezone_id: Text = Field(
        default="UTC", description="An IANA name such as Europe/Berlin, or a Java id such as PST."
    )
    pause_status: PauseStatus = Field(
        default=PauseStatus.UNPAUSED, description="A PAUSED schedule never fires."
    )

    @field_validator("quartz_cron_expression")
    @classmethod
    def _is_quartz(cls, expression: str) -> str:
        parse_cron(expression)
        return " ".join(expression.upper().split())

    @field_validator("timezone_id")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        zone(name)
        return name

    def next_after(self, instant: datetime) -> datetime | None:
        """The first firing later than the instant, in UTC. None if there are no more."""
        if self.pause_status is PauseStatus.PAUSED:
            return None
        return parse_cron(self.quartz_cron_expression).next_after(instant, zone(self.timezone_id))
