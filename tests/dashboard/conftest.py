import shutil

import pytest

from tests.api.sites import Site
from tests.dashboard.shop import ORDERS, SCORES, orders
from tests.project import Project


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """For tests that only look."""
    project = Project(tmp_path_factory.mktemp("shop"))
    for name in ("orders", "scores"):
        project.write(name, orders())
    project.write("reference", {**orders(), "amount": orders()["amount"] * 0 + 1.5})
    project.declare("orders", **ORDERS)
    project.declare("scores", **SCORES, baseline_table_name=str(project.lake / "reference"))
    with project.api:
        site = Site(project)
        project.refresh("orders")
        project.refresh("scores")
        yield site


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    offline = [
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*offline, "--disable-gpu"])


@pytest.fixture
def page(browser):
    """A test fails if its page logs an error, throws or opens a dialog."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        yield page
    assert errors == []
