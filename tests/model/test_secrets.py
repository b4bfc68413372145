import pytest

from reconciler.model import secrets
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.notifications import ChannelSpec


def test_references_resolve_at_the_moment_of_use(monkeypatch):
    with pytest.raises(secrets.MissingSecretError, match="HOOK_TOKEN is not set"):
        secrets.resolve("slack://${env:HOOK_TOKEN}/alerts")
    monkeypatch.setenv("HOOK_TOKEN", "t0ps3cret\n")
    assert secrets.resolve("slack://${env:HOOK_TOKEN}/alerts") == "slack://t0ps3cret/alerts"
    assert secrets.scrub("refused t0ps3cret") == "refused ***"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("${env:URL}", "${env:URL}"),
        ("json://${env:A}:${env:B}", "json://${env:A}:${env:B}"),
        ("slack://hunter2/${env:B}", "slack://***${env:B}"),
        ("mailto://me:hunter2@example.com", "mailto://***"),
        ("hunter2", "***"),
    ],
)
def test_only_references_and_schemes_are_shown(written, shown):
    assert secrets.mask(written) == shown


def test_literal_secrets_are_in_no_view_of_a_spec():
    options = {"AWS_REGION": "eu-west-1", "new_key": "hunter2", "endpoint": "http://a:hunter2@h"}
    catalog = CatalogSpec(storage_options=options, unity={"host": "h", "token": "hunter2"})
    channel = ChannelSpec(url="json://h/hunter2")
    views = repr([catalog, channel, catalog.masked(), channel.masked()])
    assert "hunter2" not in views
    assert "eu-west-1" in views


def test_scrubbing_finds_pieces_and_other_encodings():
    url = "jsons://bot:p%40ss@hooks.example.com/T0KEN-123?key=abcdef12"
    message = "POST /T0KEN-123?key=abcdef12 as bot with p@ss failed: 500"
    assert secrets.scrub(message, [url]) == "POST /***?key=*** as bot with *** failed: 500"
    assert secrets.scrub("at postgresql://me:p@ss@db/x") == "at postgresql://me:***@db/x"
