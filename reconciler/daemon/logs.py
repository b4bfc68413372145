"""The daemon's log on standard error: a line of JSON or of text for each event."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from reconciler.model.errors import ReconcilerError

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def configure(log_format: str) -> None:
    """Only our own loggers and the HTTP server's are heard: libraries log URLs with secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    for name, level in (("reconciler", logging.INFO), ("uvicorn.error", logging.WARNING)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
    logging.getLogger().addHandler(logging.NullHandler())


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "message": record.getMessage().strip(),
        **{key: value for key, value in vars(record).items() if key not in _STANDARD},
    }
    if record.exc_info and (error := record.exc_info[1]):
        if isinstance(error, ReconcilerError):
            fields["error"] = str(error)
        else:  # its text may quote anything, so it is known by its type and place
            frames = traceback.extract_tb(error.__traceback__)
            fields["error"] = type(error).__name__
            fields["traceback"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
    return fields


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record), default=str)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        head = f"{fields.pop('time')} {fields.pop('level'):<7} {fields.pop('message')}"
        line = " ".join([head, *(f"{key}={value}" for key, value in fields.items())])
        return "".join(letter if letter.isprintable() else " " for letter in line)
