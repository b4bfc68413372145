"""Calling a function in a process of its own, where a hang or a crash can harm nothing."""

import faulthandler
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from reconciler.model.errors import ReconcilerError


class IsolatedCallError(ReconcilerError):
    """The function raised, crashed or ran out of time."""


def call(function: str, arguments: list[Any], seconds: float) -> Any:
    """Call `module:function` with JSON values and return its JSON result. Its output is dropped."""
    # -P and the absolute entries: the working directory may be a checkout that others can push to.
    search_path = os.pathsep.join(entry for entry in sys.path if Path(entry).is_absolute())
    # A file and not a pipe, which anything that the function leaves running would hold open.
    with tempfile.TemporaryFile("w+") as exchange:
        json.dump([function, arguments, seconds], exchange)
        exchange.seek(0)
        try:
            code = subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                stdin=exchange,
                stdout=exchange,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": search_path},
                timeout=seconds,
            ).returncode
        except subprocess.TimeoutExpired:
            raise IsolatedCallError(f"It was stopped after {seconds:g} seconds.") from None
        exchange.seek(0)
        _request, _, answer = exchange.read().partition("\n")
    if not answer:
        raise IsolatedCallError(f"Its process ended with code {code}.")
    failure, result = json.loads(answer)
    if failure:
        raise IsolatedCallError(failure)
    return result


def _serve() -> None:
    function, arguments, seconds = json.load(sys.stdin)
    # Ends it even if the caller, who would, has been killed.
    faulthandler.dump_traceback_later(seconds + 1, exit=True)
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            outcome = [None, pkgutil.resolve_name(function)(*arguments)]
        except Exception as error:
            outcome = [f"{type(error).__name__}: {error}", None]
        answer.write("\n" + json.dumps(outcome))


if __name__ == "__main__":
    _serve()
