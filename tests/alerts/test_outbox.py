"""Messages arrive at least once and in order, and each destination fails alone."""

import pytest

from reconciler.app import transitions
from reconciler.daemon import sending
from reconciler.notify import services
from tests.cli.running import invoke
from tests.daemons import until
from tests.sinks import SECRET, Webhook
from tests.turns import HOOK, declare_channels


def test_only_the_channel_that_failed_is_retried(
    project_on_each_state, orders, webhook, clock, turns
):
    project = project_on_each_state
    with Webhook() as down:
        down.failing = True
        declare_channels(project, hook=webhook.url, down=down.url)
        both = {"on_alert": {"channels": ["hook", "down"]}}
        orders.declare(notifications=both, output_schema_name=str(project.lake / "out"))
        said = orders.refresh(a=2) + orders.refresh()
        down.recover()
        clock.advance("1 minute")
        turns.deliver()
    assert down.titles == webhook.titles == said == ["[RED] orders: a", "[RESOLVED] orders: a"]
    assert (down.attempts, turns.unsent()) == (4, 0)
    keys = [each.details["key"] for each in project.api.audit(action="failed")]
    assert keys == [down.requests[0].headers["Idempotency-Key"]] * 2


def test_retries_back_off_and_end_after_a_day(project, orders, webhook, clock, turns):
    webhook.failing = True
    orders.declare()
    orders.refresh(a=2)
    for _ in range(9):
        clock.advance("6 minutes")
        turns.deliver()
    clock.advance("4 minutes")
    turns.deliver()
    assert webhook.attempts == 10
    clock.advance("1 day")
    turns.deliver()
    assert turns.unsent() == 0
    assert "500" in project.api.audit(action="dropped")[0].summary


def test_a_clock_that_jumps_loses_no_message(orders, webhook, clock, turns):
    webhook.failing = True
    orders.declare()
    orders.refresh(a=2)
    clock.advance("400 days")
    turns.deliver()
    clock.set_back("400 days")
    webhook.recover()
    turns.deliver()
    assert orders.news() == ["[RED] orders: a"]


def test_a_fault_in_sending_backs_off_like_a_refusal(project, orders, turns, monkeypatch):
    def broken(url, _message):
        raise RuntimeError(url)

    monkeypatch.setattr(services, "send_to_channel", broken)
    orders.declare()
    orders.refresh(a=2)
    assert turns.unsent() == 1
    assert project.api.audit(action="failed")[0].summary.endswith("Sending raised RuntimeError.")


def test_a_mail_server_that_hangs_delays_no_channel(
    project, orders, webhook, smtp, turns, monkeypatch
):
    monkeypatch.setenv("RECONCILER_SMTP_URL", f"{smtp.url}&cto=600")
    monkeypatch.setattr(services, "TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(sending, "DELIVERY_THREADS", 1)
    team = {"email_addresses": [f"user{number}@example.com" for number in range(4)]}
    orders.declare(notifications={"on_success": team, "on_alert": HOOK})
    sender = sending.Sender(project.api)
    smtp.hang()
    turns.notice()
    turns.work()
    until(lambda: sender.step() or smtp.attempts >= sending.MAIL_THREADS)
    orders.write(a=2)
    project.api.refresh("orders", wait=False)
    turns.work()
    until(lambda: sender.step() or webhook.messages)
    smtp.recover()
    until(lambda: sender.step() or len(smtp.messages) == 8)


def test_a_message_is_part_of_its_events_transaction(project, orders, turns):
    orders.declare(notifications={"on_execute": HOOK})
    (queued,) = project.api.refresh("orders", wait=False)
    with pytest.raises(OSError, match="power"), transitions.locked(project.api, 1) as steps:
        steps.start(steps.find(queued.refresh_id, "PENDING"), attended=False)
        steps.session.flush()
        raise OSError("The power went.")
    assert turns.unsent() == 0


def test_an_automatic_run_with_nothing_to_do_is_skipped(project, orders, turns):
    events = {"on_success": HOOK, "on_skipped": HOOK}
    orders.declare(
        rules=[orders.rules[0] | {"scope": "new_rows"}], notifications=events, on_commit=True
    )
    turns.take()
    orders.news()
    project.table("orders").alter.set_table_description("No rows change.")
    assert [each.state for each in turns.take()] == ["SKIPPED"]
    assert orders.news() == ["orders: refresh had nothing to do"]


def test_commands_deliver_with_no_daemon(project, orders, webhook, smtp):
    declare_channels(project, hook="${env:HOOK}")
    orders.declare(notifications={"on_alert": HOOK | {"email_addresses": ["data@example.com"]}})
    environment = {"HOOK": webhook.url, "RECONCILER_SMTP_URL": smtp.url}
    orders.write(a=2)
    webhook.failing = True
    checked = project.run("check", "orders", **environment)
    assert (checked.returncode, smtp.titles) == (2, ["[RED] orders: a"])
    (warning,) = checked.stderr.splitlines()
    assert "channel:hook" in warning and "It stays queued." in warning and SECRET not in warning

    webhook.recover()
    orders.write()
    assert invoke(project, "refresh", "orders", **environment).code == 0
    assert webhook.titles == smtp.titles == ["[RED] orders: a", "[RESOLVED] orders: a"]
    assert smtp.messages[0]["To"] == "data@example.com"


def test_email_waits_for_its_server_to_be_named(project, orders, smtp):
    orders.declare(notifications={"on_alert": {"email_addresses": ["data@example.com"]}})
    orders.refresh(a=2)
    assert "set RECONCILER_SMTP_URL" in project.api.audit(action="failed")[0].summary
    invoke(project, "refresh", "orders", RECONCILER_SMTP_URL=smtp.url)
    assert smtp.titles == ["[RED] orders: a"]


def test_channels_test(project, orders, webhook):
    declare_channels(project, hook=webhook.url, unset="${env:NO_SUCH}", odd=f"nope://{SECRET}")
    orders.declare()
    assert invoke(project, "channels", "test", "hook", "--json").json["sent"]
    assert orders.news() == ["Test message from reconciler"]
    webhook.failing = True
    causes = {"hook": "500", "unset": "NO_SUCH is not set", "odd": "scheme", "hok": "mean 'hook'"}
    for name, cause in causes.items():
        refused = invoke(project, "channels", "test", name)
        assert refused.code == 1
        assert cause in refused.err and SECRET not in refused.err
