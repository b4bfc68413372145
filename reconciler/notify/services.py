"""Sending through Apprise. A service's URL is a secret, so no error or log line may quote it."""

import logging
import os
import re
from collections.abc import Callable
from typing import Any

import requests
from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, OverflowMode
from apprise.plugins import opsgenie, url_to_dict
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from apprise.plugins.fluxer import NotifyFluxer
from apprise.plugins.mattermost import NotifyMattermost
from apprise.plugins.nextcloudtalk import NotifyNextcloudTalk
from apprise.plugins.revolt import NotifyRevolt
from apprise.plugins.workflows import NotifyWorkflows
from apprise.plugins.zulip import NotifyZulip

from reconciler.model import secrets
from reconciler.notify.messages import DeliveryError, Message, tidy

SMTP_VARIABLE = "RECONCILER_SMTP_URL"
TIMEOUT_SECONDS = 30
DEFAULT_SENDER = "reconciler@localhost"

#: Services that close an incident on a success if told to, and what each calls the incident's key.
_PAGERS = {
    "NotifyPagerDuty": "dedup",
    "NotifyGoAlert": "dedup",
    "NotifyILert": "dedup",
    "NotifyIncidentIO": "dedup",
    "NotifySquadcast": "dedup",
    "NotifyPagerTree": "thirdparty",
    "NotifySIGNL4": "external_id",
    "NotifySplunk": "entity_id",
}
#: Chat services act on mentions and labelled links even in what Apprise sends as text.
_ACTIVE = re.compile(r"(?<![^\W_])@(?=\S)|@(?=everyone|here)|\](?=\()")
#: These render Markdown in a title or a plain body, neither of which Apprise escapes.
_RENDER_MARKDOWN = (
    NotifyDiscord,
    NotifyFluxer,
    NotifyMattermost,
    NotifyNextcloudTalk,
    NotifyRevolt,
    NotifyWorkflows,
)
#: Links are passed over, since a backslash would become part of their address.
_MARKUP = re.compile(r"(?P<link>https?://[\w./?=&%#~:+-]+)|[\\*_~`|#]|^>", re.MULTILINE)
_ZULIP_MARKUP = re.compile(r"[*`]|~~|\$\$|^ *[>#]", re.MULTILINE)
_parse: Callable[[str], dict[str, Any] | None] = url_to_dict

# Apprise logs URLs, with the paths that webhooks use as passwords.
logging.getLogger("apprise").propagate = False


def send_to_channel(url: str, message: Message) -> None:
    """`url` is as the spec has it, with its references."""
    try:
        resolved = secrets.resolve(url)
    except secrets.MissingSecretError as error:
        raise DeliveryError(str(error)) from None
    _send(_parse(resolved), message, [url, resolved], "The channel's URL")


def send_email(address: str, message: Message) -> None:
    url = os.environ.get(SMTP_VARIABLE, "").strip()
    if not url.startswith(("mailto://", "mailtos://")):
        raise DeliveryError(
            f"To send to email_addresses, set {SMTP_VARIABLE} to a URL such as "
            "mailtos://user:password@smtp.example.com?from=monitors@example.com "
            "(mailtos:// for TLS, mailto:// without)."
        )
    if settings := _parse(url):
        settings["targets"] = [address]
        if not (settings.get("from_addr") or settings.get("user")):
            settings["from_addr"] = DEFAULT_SENDER
    _send(settings, message, [url], SMTP_VARIABLE)


def _send(settings: dict[str, Any] | None, message: Message, secret: list[str], what: str) -> None:
    asset = AppriseAsset(app_id="reconciler", app_desc="reconciler", image_url_mask=None)
    service = settings and Apprise.instantiate(settings, asset=asset)
    if not service:
        raise DeliveryError(f"{what} is not one that Apprise can use. Check its scheme and parts.")
    _add_keys(service, message)
    if service.overflow_mode == OverflowMode.UPSTREAM:
        # Apprise would send it whole, and a service refuses what is over its limit.
        service.overflow_mode = OverflowMode.TRUNCATE
    if isinstance(service, opsgenie.NotifyOpsgenie) and message.tone == "success":
        _close_in_opsgenie(service, message)
        return
    title, body = _as_plain_text(service, message)
    result = Apprise(service).notify(
        body,
        title,
        notify_type=message.tone,
        body_format=NotifyFormat.TEXT,
        timeout=TIMEOUT_SECONDS,
    )
    with result:
        if not result:
            said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
            raise DeliveryError(tidy(secrets.scrub(said or result.status.name, secret), 500))


def _as_plain_text(service: NotifyBase, message: Message) -> tuple[str, str]:
    """The title and the body, such that no mention or markup in the user's data is acted on."""
    if isinstance(service, NotifyJSON | NotifyEmail):
        return message.title, message.body
    # A zero-width space changes nothing for a reader.
    title, body = (_ACTIVE.sub("\\g<0>\u200b", text) for text in (message.title, message.body))
    if isinstance(service, NotifyZulip) and _ZULIP_MARKUP.search(body):
        # Zulip has no escapes. Only where it is needed, since a code block has no links either.
        return title, _fenced(body)
    if not isinstance(service, _RENDER_MARKDOWN):
        return title, body
    apprise_escapes_body = service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN
    return _escaped(title), body if apprise_escapes_body else _escaped(body)


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: found["link"] or f"\\{found[0]}", text)


def _fenced(text: str) -> str:
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    return f"{fence}text\n{text}\n{fence}"


def _add_keys(service: NotifyBase, message: Message) -> None:
    """Let the receiver join a recovery to its alert, and drop a message that comes twice."""
    match service:
        case _ if key := _PAGERS.get(type(service).__name__):
            # Left alone, it would open an incident for a recovery too.
            vars(service).update({"action": "map", key: message.thread})
        case opsgenie.NotifyOpsgenie():
            service.action, service.alias = opsgenie.OpsgenieAlertAction.NEW, message.thread
        case NotifyJSON():
            service.headers["Idempotency-Key"] = message.key
            service.payload_extras |= {"key": message.key, "thread": message.thread}
        case NotifyEmail():
            service.headers["X-Reconciler-Key"] = message.key


def _close_in_opsgenie(service: opsgenie.NotifyOpsgenie, message: Message) -> None:
    # Apprise closes only alerts that the same object has opened, and reports success otherwise.
    endpoint = opsgenie.OPSGENIE_API_LOOKUP[service.region_name or service.opsgenie_default_region]
    try:
        response = requests.post(
            f"{endpoint}/{message.thread}/close",
            params={"identifierType": "alias"},
            headers={"Authorization": f"GenieKey {service.apikey}"},
            json={"source": "reconciler", "note": message.title},
            timeout=service.request_timeout,
            verify=service.verify_certificate,
        )
    except requests.RequestException as error:
        raise DeliveryError(f"Opsgenie cannot be reached ({type(error).__name__}).") from None
    if not response.ok:
        raise DeliveryError(f"Opsgenie answered {response.status_code}.")
