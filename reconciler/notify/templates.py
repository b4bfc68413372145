"""Title and body templates. Jinja's sandbox hides Python, and a process bounds time and memory."""

import sys
from dataclasses import replace
from typing import Any

from reconciler.notify import isolation
from reconciler.notify.messages import Message, tidy

TIMEOUT_SECONDS = 10
MAX_MEMORY = 1 << 30
MAX_TITLE = 250
MAX_BODY = 30_000


def worded(message: Message) -> Message:
    """The message as it is sent. A template that fails must not cost anyone an alert."""
    title, body = message.title, message.body
    if message.title_template or message.body_template:
        templates = [message.title_template or "", message.body_template or ""]
        variables = message.context | {"title": title, "body": body}
        try:
            texts = isolation.call(f"{__name__}:render", [templates, variables], TIMEOUT_SECONDS)
        except (isolation.IsolatedCallError, OSError) as error:
            body += f"\n\nThe template for this message failed. {error}"
        else:
            title, body = texts[0] or title, texts[1] or body
    return replace(
        message, title=tidy(" ".join(title.split()), MAX_TITLE), body=tidy(body, MAX_BODY)
    )


def render(templates: list[str], variables: dict[str, Any]) -> list[str]:
    """Runs in a process of its own."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    texts = (environment.from_string(template).render(variables) for template in templates)
    return [tidy(text.strip(), MAX_BODY) for text in texts]
