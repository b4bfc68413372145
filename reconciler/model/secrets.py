"""`${env:NAME}` references: kept as written, resolved at the moment of use, never shown."""

import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from reconciler.model.errors import ReconcilerError

MASK = "***"
REFERENCE = re.compile(r"\$\{env:([A-Za-z_][A-Za-z0-9_]*)\}")

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]*://")
_URL_SEPARATORS = re.compile(r"[:/@?&=#,\s]+")
_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)@")
# Shorter pieces of a URL are words such as "json" or a port, which messages need.
_SHORTEST_TOKEN = 6
# Storage options are secret unless known not to be, since every store adds options of its own.
_PUBLIC_OPTION = re.compile(
    r"(aws_|azure_|google_)?(storage_)?(default_)?"
    r"(region|endpoint(_url)?|allow_http|account_name|container_name|bucket(_name)?|profile"
    r"|virtual_hosted_style_request|skip_signature|use_emulator|conditional_put|(connect_)?timeout)",
    re.IGNORECASE,
)

# The names, not the values, of the variables that have been resolved.
_resolved: set[str] = set()


class MissingSecretError(ReconcilerError):
    """A reference names an environment variable that this process does not have."""


def resolve(text: str) -> str:
    """The text with each reference replaced by its variable's value."""
    return REFERENCE.sub(lambda match: _value_of(match[1]), text)


def resolve_options(options: Mapping[str, str]) -> dict[str, str]:
    return {key: resolve(value) for key, value in options.items()}


def mask(text: str) -> str:
    """A secret as it may be shown: its references and its URL scheme, and nothing else."""
    scheme = match[0] if (match := _SCHEME.match(text)) else ""
    pieces = REFERENCE.split(text.removeprefix(scheme))
    pieces[0::2] = [
        MASK if _URL_SEPARATORS.sub("", literal) else literal for literal in pieces[::2]
    ]
    pieces[1::2] = [f"${{env:{name}}}" for name in pieces[1::2]]
    return scheme + "".join(pieces)


def mask_options(options: Mapping[str, str]) -> dict[str, str]:
    return {
        key: mask(value) if is_secret_option(key, value) else value
        for key, value in options.items()
    }


def is_secret_option(key: str, value: str) -> bool:
    return not _PUBLIC_OPTION.fullmatch(key) or "@" in value or "?" in value


def scrub(message: str, secrets: Iterable[str] = ()) -> str:
    """Remove secrets, given as written or resolved, from text that a library or server produced.

    So do the password of any URL, and every secret that this process has resolved. Libraries quote
    URLs in pieces and in other encodings, so those forms go too.
    """
    values = set(secrets)
    names = _resolved.union(*map(REFERENCE.findall, values))
    values.update(os.environ.get(name, "").strip() for name in names)
    for value in list(values):
        pieces = _URL_SEPARATORS.split(_SCHEME.sub("", value))
        values.update(piece for piece in pieces if len(piece) >= _SHORTEST_TOKEN)
        values.update(match[2] for match in _PASSWORD.finditer(value))
    forms = {form for value in values for form in (value, unquote(value), quote(value, safe=""))}
    for form in sorted(forms - {""}, key=len, reverse=True):
        whole_word = rf"(?<!\w){re.escape(form)}(?!\w)"
        pattern = re.escape(form) if len(form) >= _SHORTEST_TOKEN else whole_word
        message = re.sub(pattern, MASK, message)
    return _PASSWORD.sub(rf"\1{MASK}@", message)


def _value_of(name: str) -> str:
    # Secrets that were read from a file often end in a newline.
    if value := os.environ.get(name, "").strip():
        _resolved.add(name)
        return value
    raise MissingSecretError(
        f"The environment variable {name} is not set, and the specs use ${{env:{name}}}."
    )
