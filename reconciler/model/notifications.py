"""Who is told about what, and through which channel."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from reconciler.model.base import Many, Spec, Text, Texts, without_repeats
from reconciler.model.durations import Duration
from reconciler.model.secrets import REFERENCE, mask


def _check_email(address: str) -> str:
    if not re.fullmatch(r"[^\s@,;<>]+@[^\s@,;<>]+", address):
        raise ValueError(f"'{address}' is not one email address. Write several as a list.")
    return address


def _check_callback(callback: str) -> str:
    module, _, function = callback.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), function)):
        raise ValueError(f"'{callback}' is not a callback. Write 'package.module:function'.")
    return callback


def _check_template(template: str) -> str:
    from jinja2 import Environment, TemplateSyntaxError

    try:
        Environment().parse(template)
    except TemplateSyntaxError as error:
        raise ValueError(f"This is not a Jinja template: {error.message}") from None
    except RecursionError:
        raise ValueError("This template is nested too deeply.") from None
    return template


Template = Annotated[Text, AfterValidator(_check_template)]
Email = Annotated[Text, AfterValidator(_check_email)]
Callback = Annotated[Text, AfterValidator(_check_callback)]


class ChannelSpec(Spec):
    """A place that messages go to."""

    url: Text = Field(repr=False, description="Any Apprise URL, best given as ${env:NAME}.")
    repeat_interval: Duration = Field(
        default=timedelta(hours=4),
        description="How long an incident stays open before a reminder is sent.",
    )

    @field_validator("url")
    @classmethod
    def _has_a_scheme(cls, url: str) -> str:
        if "://" not in url and not REFERENCE.match(url):
            raise ValueError("Expected an Apprise URL such as slack://..., or ${env:NAME}.")
        return url

    @field_validator("repeat_interval")
    @classmethod
    def _not_a_flood(cls, interval: timedelta) -> timedelta:
        if not interval:
            raise ValueError("Reminders need some time between them, such as '4 hours'.")
        return interval

    def masked(self) -> dict[str, Any]:
        """`canonical`, fit to be shown."""
        return {**self.canonical(), "url": mask(self.url)}


class Recipients(Spec):
    """Who is told of one kind of event. False if that is nobody."""

    channels: Texts = Field(default=(), description="Names of declared channels.")
    email_addresses: Annotated[Many[Email], AfterValidator(without_repeats)] = Field(
        default=(), description="Sent through the server in RECONCILER_SMTP_URL."
    )
    callbacks: Annotated[Many[Callback], AfterValidator(without_repeats)] = Field(
        default=(),
        description="Python functions as 'module:function', allowed by --callback-module.",
    )
    title: Template | None = Field(default=None, description="A Jinja template for the title.")
    body: Template | None = Field(default=None, description="A Jinja template for the text.")

    def __bool__(self) -> bool:
        return bool(self.channels or self.email_addresses or self.callbacks)


# Built without validation, so that importing this module compiles no model.
NOBODY = Recipients.model_construct()


class _Events(Spec):
    def events(self) -> Iterator[tuple[str, Recipients]]:
        """Each event's field name, with its recipients."""
        return iter(vars(self).items())


class Notifications(_Events):
    """Who is told about a monitor."""

    on_execute: Recipients = Field(default=NOBODY, description="A refresh starts.")
    on_success: Recipients = Field(default=NOBODY, description="A refresh succeeds.")
    on_failure: Recipients = Field(default=NOBODY, description="A refresh fails or times out.")
    on_retry: Recipients = Field(default=NOBODY, description="A failed refresh will be retried.")
    on_skipped: Recipients = Field(default=NOBODY, description="A refresh has nothing to do.")
    on_alert: Recipients = Field(default=NOBODY, description="A rule is breached, or recovers.")


class SpecNotifications(_Events):
    """Who is told about the specs themselves."""

    on_spec_error: Recipients = Field(
        default=NOBODY, description="The daemon finds specs that it cannot apply."
    )
