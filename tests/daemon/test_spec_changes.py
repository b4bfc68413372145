"""Each way in which a specs directory changes under a real daemon."""

import os
import shutil
import subprocess
from itertools import count

import pytest

from tests.daemons import Daemon
from tests.project import Project
from tests.sinks import Webhook

pytestmark = pytest.mark.xdist_group("daemon specs")

NAMES = ("orders", "refunds", "users")


class Site:
    """`specs` is always a link, to a directory that each test lays out in its own way."""

    def __init__(self, root, webhook):
        self.project, self.webhook, self._numbers = Project(root), webhook, count()
        self.specs, self.api = self.project.specs, self.project.api
        self.specs.rmdir()
        self.swap(self.checkout("first"))

    def monitor(self, name, owner):
        table = self.project.lake / name
        return f"monitors:\n  {name}:\n    table_name: {table}\n    owner: {owner}\n"

    def checkout(self, owner, folder=None):
        folder = folder or self.project.root / f"checkout-{next(self._numbers)}"
        folder.mkdir(exist_ok=True)
        (folder / "shared.yaml").write_text(
            f"channels: {{hook: {{url: '{self.webhook.url}'}}}}\n"
            "notifications: {on_spec_error: {channels: [hook]}}\n"
            "defaults: {snapshot: {}, paused: true}\n"
        )
        for name in NAMES:
            (folder / f"{name}.yaml").write_text(self.monitor(name, owner))
        return folder

    def swap(self, target, link=None):
        link = link or self.specs
        link.with_name("..link_tmp").symlink_to(target)
        link.with_name("..link_tmp").replace(link)

    def owners(self):
        return {each.name: each.owner for each in self.api.list()}

    def reaches(self, owner="base", **exceptions):
        wanted = dict.fromkeys(NAMES, owner) | exceptions
        self.daemon.until(lambda: self.owners() == {k: v for k, v in wanted.items() if v})

    def actions(self):
        entries = self.api.audit(kind="monitor", limit=1000)
        return {entry.action for entry in entries if entry.id > self.mark}

    def hears(self, *kinds):
        self.daemon.until(lambda: len(self.webhook.messages) >= len(kinds))
        assert tuple(each["type"] for each in self.webhook.messages) == kinds


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with Webhook() as webhook:
        site = Site(tmp_path_factory.mktemp("site"), webhook)
        with Daemon(site.project) as site.daemon:
            yield site


@pytest.fixture
def site(shared_site):
    site = shared_site
    site.swap(site.checkout("base"))
    site.reaches("base")
    site.webhook.requests.clear()
    site.mark = site.api.audit(limit=1)[0].id
    return site


def test_editors(site):
    file = site.specs / "orders.yaml"
    file.write_text(site.monitor("orders", "in-place"))
    site.reaches(orders="in-place")

    (site.specs / ".orders.yaml.swp").write_bytes(b"\0vim")
    file.rename(site.specs / "orders.yaml~")
    file.write_text(site.monitor("orders", "vim"))
    site.reaches(orders="vim")

    draft = site.project.root / "draft"
    draft.write_text(site.monitor("orders", "renamed"))
    draft.replace(file)
    site.reaches(orders="renamed")
    assert (site.actions(), site.webhook.messages) == ({"update"}, [])


def test_git_pull_and_checkout(site):
    def git(folder, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        isolated = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-C", folder, *identity, *arguments]
        return subprocess.check_output(command, env=isolated, text=True).strip()

    origin, clone = site.checkout("cloned"), site.project.root / "clone"
    git(origin, "init", "--quiet")
    git(origin, "add", ".")
    git(origin, "commit", "--message", "First")
    git(origin, "clone", "--quiet", ".", clone)
    site.swap(clone)
    site.reaches("cloned")

    site.checkout("pulled", origin)
    git(origin, "mv", "shared.yaml", "common.yaml")
    git(origin, "commit", "--all", "--message", "Second")
    git(clone, "pull", "--quiet")
    site.reaches("pulled")
    assert site.api.audit("orders")[0].git_commit == git(origin, "rev-parse", "HEAD")

    git(clone, "checkout", "--quiet", "HEAD~")
    site.reaches("cloned")
    assert (site.actions(), site.webhook.messages) == ({"update"}, [])


def test_git_sync_swaps_a_link_and_removes_the_old_tree(site):
    for owner in ("second", "third"):
        old = site.specs.resolve()
        site.swap(site.checkout(owner))
        shutil.rmtree(old)
        site.reaches(owner)
    assert (site.actions(), site.webhook.messages) == ({"update"}, [])


def test_a_config_map_swaps_its_data_link(site):
    volume = site.project.root / "volume"
    volume.mkdir()
    site.swap(site.checkout("mounted", volume / "..1").name, volume / "..data")
    for file in (volume / "..1").iterdir():
        (volume / file.name).symlink_to(f"..data/{file.name}")
    site.swap(volume)
    site.reaches("mounted")
    for number in (2, 3):
        site.swap(site.checkout(f"v{number}", volume / f"..{number}").name, volume / "..data")
        shutil.rmtree(volume / f"..{number - 1}")
        site.reaches(f"v{number}")
    assert (site.actions(), site.webhook.messages) == ({"update"}, [])


def test_a_directory_vanishes_and_returns(site):
    folder = site.specs.resolve()
    shutil.rmtree(folder)
    site.hears("failure")
    site.reaches("base")
    site.checkout("back", folder)
    site.reaches("back")
    site.hears("failure", "success")
    assert site.actions() == {"update"}


def test_a_bad_commit_deletes_nothing_and_is_reported_once(site):
    bad = site.checkout("base")
    (bad / "orders.yaml").write_text("monitors:\n  orders: [unclosed\n")
    (bad / "refunds.yaml").unlink()
    site.swap(bad)
    site.hears("failure")
    assert "orders.yaml:" in site.webhook.messages[0]["message"]

    (bad / "users.yaml").write_text(site.monitor("users", "valid"))
    site.reaches(users="valid")

    (bad / "orders.yaml").write_text(site.monitor("orders", "mended"))
    site.reaches(orders="mended", refunds=None, users="valid")
    site.hears("failure", "success")
