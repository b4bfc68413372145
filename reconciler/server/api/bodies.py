"""What the bodies of requests and responses share."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic_core import to_json


def _in_utc(instant: datetime) -> datetime:
    if not 1900 <= instant.year <= 2999:
        raise ValueError("A time must lie in the years 1900 to 2999.")
    return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)


#: In UTC, unless it says otherwise.
Instant = Annotated[datetime, AfterValidator(_in_utc)]


class Body(BaseModel):
    # A misspelt field that was passed over could turn a narrow request into a broad one.
    model_config = ConfigDict(extra="forbid", str_max_length=10_000)


class Values(JSONResponse):
    """For values from tables. NaN and infinities are strings, as on the command line."""

    def render(self, content: Any) -> bytes:
        return to_json(content, inf_nan_mode="strings", bytes_mode="hex")
