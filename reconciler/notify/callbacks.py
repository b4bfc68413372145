"""Python callbacks. A spec can name any function, so the operator says which modules may run."""

import asyncio
import inspect
import os
import pkgutil
from collections.abc import Sequence
from typing import Any

from reconciler.model.secrets import scrub
from reconciler.notify import isolation
from reconciler.notify.messages import Message, NotAllowedError, UndeliverableError, tidy

TIMEOUT_SECONDS = 20
_SHORTEST_SECRET = 8


def send(callback: str, message: Message, allowed: Sequence[str]) -> None:
    """Call it once. It is not retried, since it may have done part of its work."""
    module = callback.partition(":")[0]
    if not _within(module, allowed):
        raise NotAllowedError(f"It is not allowed. Pass --callback-module {module} to allow it.")
    words = {"title": message.title, "body": message.body, "type": message.tone}
    context = message.context | words | {"key": message.key, "thread": message.thread}
    try:
        isolation.call(f"{__name__}:invoke", [callback, context, allowed], TIMEOUT_SECONDS)
    except isolation.IsolatedCallError as error:
        # It has the whole environment, and any value of that may be a secret.
        values = [value for value in os.environ.values() if len(value) >= _SHORTEST_SECRET]
        quoted = [value for value in values if value in str(error) or "://" in value]
        raise UndeliverableError(tidy(scrub(str(error), quoted), 500)) from None


def invoke(callback: str, context: dict[str, Any], allowed: Sequence[str]) -> None:
    """Runs in the callback's own process."""
    function = pkgutil.resolve_name(callback)
    if not _within(getattr(function, "__module__", None) or "", allowed):
        raise PermissionError(f"{callback} is imported from a module that is not allowed.")
    if inspect.iscoroutine(result := function(context)):
        asyncio.run(result)


def _within(module: str, allowed: Sequence[str]) -> bool:
    return any(module == each or module.startswith(f"{each}.") for each in allowed)
