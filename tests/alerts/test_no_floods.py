"""A rule fails for half a day under a real daemon, which is restarted half way."""

from tests.cli.running import invoke
from tests.daemons import Daemon
from tests.sinks import SECRET, Webhook
from tests.turns import cron, declare_channels

STORY = ["[ORANGE] orders: a", "[NOW RED] orders: a", "[RESOLVED] orders: a"]


def test_each_destination_hears_each_thing_once(project, orders, webhook, smtp, clock):
    def hourly(daemon, count):
        for _ in range(count):
            clock.advance("1 hour")
            hour = clock.now().replace(minute=0, second=0, microsecond=0)
            daemon.until(lambda hour=hour: succeeded(hour))

    def succeeded(hour):
        runs = project.api.refreshes("orders", 1)
        return runs[0].state == "SUCCESS" and runs[0].scheduled_at == hour

    def sent():
        return len(project.api.audit(kind="delivery", action="sent"))

    clock.set("2030-01-01T00:10Z")
    with Webhook() as down, Webhook() as mute:
        down.failing = True
        mute.hang()
        urls = {"HOOK": webhook.url, "MAIL": smtp.url, "DOWN": down.url, "MUTE": mute.url}
        declare_channels(project, "24 hours", **{key.lower(): f"${{env:{key}}}" for key in urls})
        everyone = {"on_alert": {"channels": [key.lower() for key in urls]}}
        orders.declare(schedule=cron("0 0 * * * ?"), notifications=everyone)

        with Daemon(project, **urls, **clock.environment) as first:
            first.until(lambda: project.api.show("orders").status.endswith("ACTIVE"))
            orders.write(a=1)
            hourly(first, 6)
            first.until(lambda: sent() == 2 and down.attempts > 1 and mute.attempts)
        assert webhook.titles == smtp.titles == STORY[:1]

        with Daemon(project, **urls, **clock.environment) as second:
            hourly(second, 3)
            orders.write(a=2)
            hourly(second, 3)
            orders.write()
            hourly(second, 1)
            second.until(lambda: sent() == 6)
            down.recover()
            mute.recover()
            second.until(lambda: clock.advance("1 minute") or sent() >= 12)
    assert webhook.titles == smtp.titles == down.titles == mute.titles == STORY
    assert webhook.attempts == smtp.attempts == 3

    commands = ("audit --limit 999", "alerts --all", "refreshes list orders", "show orders", "plan")
    said = [invoke(project, *command.split(), "--json", **urls).out for command in commands]
    stored = [file.read_bytes() for file in project.home.rglob("*") if file.is_file()]
    assert "500" in first.log
    assert all(said) and SECRET not in "".join([*said, first.log, second.log])
    assert SECRET.encode() not in b"".join(stored)
