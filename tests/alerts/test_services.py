"""What Apprise really sends to each kind of service. Every request is turned to our own sink."""

import json
from dataclasses import replace
from urllib.parse import urlsplit
from uuid import UUID

import pytest
from requests.adapters import HTTPAdapter

from reconciler.notify import services
from reconciler.notify.messages import DeliveryError, Message
from tests.sinks import SECRET

ALERT = Message("failure", "[RED] orders: a", "Two nulls.", {}, thread="c0ffee" * 5)
RECOVERY = replace(ALERT, tone="success", title="[RESOLVED] orders: a", body="No nulls.")
KEY = "0123456789abcdef0123456789abcdef"


@pytest.fixture(autouse=True)
def only_to_the_sink(webhook, monkeypatch):
    send = HTTPAdapter.send

    def redirected(adapter, request, **options):
        request.url = urlsplit(request.url)._replace(scheme="http", netloc=webhook.address).geturl()
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", redirected)


@pytest.mark.parametrize(
    ("url", "key", "action", "opens", "closes"),
    [
        (f"pagerduty://{KEY}@{KEY}", "dedup_key", "event_action", "trigger", "resolve"),
        (f"goalert://127.0.0.1/{UUID(KEY)}", "dedup", "action", None, "close"),
        (f"ilert://{KEY}", "alertKey", "eventType", "ALERT", "RESOLVE"),
        (f"incidentio://{KEY[:26]}/{KEY}", "deduplication_key", "status", "firing", "resolved"),
        (f"squadcast://{KEY}", "event_id", "status", "trigger", "resolve"),
        (f"pagertree://int_{KEY[:10]}", "id", "event_type", "create", "resolve"),
        (f"signl4://{KEY}", "X-S4-ExternalID", "X-S4-Status", None, "resolved"),
        (f"splunk://route@{KEY}", "entity_id", "message_type", "CRITICAL", "RECOVERY"),
    ],
    ids=lambda value: str(value).partition(":")[0],
)
def test_a_recovery_closes_what_its_alert_opened(webhook, url, key, action, opens, closes):
    for message in (ALERT, RECOVERY):
        services.send_to_channel(url, message)
    sent = [(each[key], each.get(action)) for each in webhook.messages]
    assert sent == [(ALERT.thread, opens), (ALERT.thread, closes)]


def test_opsgenie_is_closed_by_alias(webhook):
    webhook.answer = {"requestId": "1"}
    for message in (ALERT, RECOVERY):
        services.send_to_channel(f"opsgenie://{KEY}", message)
    opened, closed = webhook.requests
    assert opened.json["alias"] == ALERT.thread
    assert closed.path == f"/v2/alerts/{ALERT.thread}/close?identifierType=alias"


def test_a_message_is_cut_to_the_services_limit(webhook):
    services.send_to_channel(f"pagerduty://{KEY}@{KEY}", replace(ALERT, body="long " * 1000))
    summary = webhook.messages[0]["payload"]["summary"]
    assert summary.startswith(ALERT.title) and len(summary) <= 1024


def test_data_stays_text(webhook, smtp, monkeypatch):
    message = replace(ALERT, body="<!channel> <b>bold</b>")
    webhook.answer = "ok"
    services.send_to_channel("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", message)
    assert "channel" in str(webhook.messages) and "<!channel>" not in str(webhook.messages)

    monkeypatch.setenv("RECONCILER_SMTP_URL", f"{smtp.url}&to=other@example.com")
    services.send_email("data@example.com", message)
    (mail,) = smtp.messages
    assert mail["To"] == "data@example.com"
    assert "text/html" not in [part.get_content_type() for part in mail.walk()]


@pytest.mark.parametrize(
    "url",
    [f"discord://1234567890/{KEY}", f"mmost://127.0.0.1/{KEY}", f"rocket://{KEY}/{KEY}@127.0.0.1"],
    ids=lambda url: url.partition(":")[0],
)
def test_data_mentions_nobody_in_a_chat(webhook, url):
    data = "region=@all; x@everyone; <@123>; [pay](here); ann@example.com"
    message = replace(ALERT, title=data, body=data)
    services.send_to_channel(url, message)
    services.send_to_channel(webhook.url, message)
    chat, exact = webhook.messages
    text = chat.get("content") or chat["text"]
    assert not [each for each in ("@all", "@everyone", "@123", "](") if each in text]
    assert "ann@example" in text and "@all" in text.replace("\u200b", "")
    assert exact["message"] == data


@pytest.mark.parametrize(
    "url",
    [
        f"discord://1234567890/{KEY}",
        f"discord://1234567890/{KEY}?format=markdown",
        f"guilded://1234567890/{KEY}",
        f"fluxer://1234567890/{KEY}",
        f"mmost://127.0.0.1/{KEY}",
        f"workflow://127.0.0.1/{KEY}/{KEY}",
        f"nctalk://user:{KEY}@127.0.0.1/room",
        f"revolt://{KEY}/{KEY}",
        f"revolt://{KEY}/{KEY}?format=markdown",
        f"rocket://{KEY}/{KEY}@127.0.0.1",
        f"wxteams://{KEY * 3}",
    ],
    ids=lambda url: url.replace(KEY, "key"),
)
def test_markup_in_data_is_escaped_once_in_the_title_and_in_the_body(webhook, url):
    data = r"is **b** _i_ ~~s~~ ||h|| `c` a\*"
    escaped = r"is \*\*b\*\* \_i\_ \~\~s\~\~ \|\|h\|\| \`c\` a\\\*"
    services.send_to_channel(url, replace(ALERT, title=data, body=data))
    assert json.dumps(webhook.messages).count(json.dumps(escaped).strip('"')) == 2


def test_slack_is_told_that_the_text_is_plain(webhook):
    webhook.answer = "ok"
    for option in ("", "?blocks=yes"):
        url = f"slack://T0000/B0000/{KEY}{option}"
        services.send_to_channel(url, replace(ALERT, body="*b* <!here>"))
    classic, blocks = webhook.messages
    (attachment,) = classic["attachments"]
    assert (classic["mrkdwn"], attachment["text"]) == (False, "*b* &lt;!here&gt;")
    assert "mrkdwn" not in json.dumps([attachment, blocks])


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("a_b_c > 0, see https://example.com", "a_b_c > 0, see https://example.com"),
        ("is **b**", "```text\nis **b**\n```"),
        ("```\n# out", "````text\n```\n# out\n````"),
    ],
)
def test_zulip_gets_markup_in_a_code_block(webhook, body, sent):
    services.send_to_channel(f"zulip://bot@example/{KEY}/data", replace(ALERT, body=body))
    assert webhook.messages[0]["content"] == sent


def test_escaping_keeps_a_link_whole(webhook):
    body = "> See https://example.com/run_book#nulls*now*"
    services.send_to_channel(f"mmost://127.0.0.1/{KEY}", replace(ALERT, body=body))
    assert webhook.messages[0]["text"].splitlines() == [
        ALERT.title,
        r"\> See https://example.com/run_book#nulls\*now\*",
    ]


def test_failures_are_named_without_the_secret(webhook, smtp):
    webhook.hang()
    smtp.failing = True
    wrong_password = smtp.url.replace(SECRET, f"{SECRET}-old")
    for url in (f"{webhook.url}?rto=0.1", smtp.url, wrong_password, f"slack://{SECRET}"):
        with pytest.raises(DeliveryError) as failure:
            services.send_to_channel(url, ALERT)
        assert str(failure.value) and SECRET not in str(failure.value)
