"""The examples on the pages about alerts and the daemon work as shown."""

import shlex

from tests.cli.running import invoke
from tests.docs.pages import DOCS, blocks


def test_the_pages_can_be_followed(project, webhook):
    project.write("orders", {"id": [1, None]})
    shown = blocks(DOCS / "alerts.md") + blocks(DOCS / "daemon.md")
    (spec,) = (text for language, text in shown if language == "yaml")
    (project.specs / "orders.yaml").write_text(spec)
    commands = [line for language, text in shown if language == "sh" for line in text.splitlines()]
    for command in ("reconciler apply --auto-approve", "reconciler refresh orders", *commands):
        urls = {"ONCALL_URL": webhook.url, "SALES_URL": webhook.url}
        outcome = invoke(project, *shlex.split(command)[1:], **urls)
        assert outcome.code == 0, outcome.err
    assert "[RED] orders: null_count_id (../lake/orders)" in webhook.titles
