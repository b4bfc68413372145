import pytest

from reconciler.model.addresses import resolve_schema, resolve_table
from reconciler.model.catalogs import CatalogSpec
from reconciler.model.errors import BindError

CATALOGS = {
    "main": CatalogSpec(location="s3a://lake/main/", tables={"Sales.Refunds": "s3://other/5f2c"}),
    "local": CatalogSpec(location="../lake"),
    "my-unity": CatalogSpec(unity={"host": "uc.example.com"}),
}


@pytest.mark.parametrize(
    ("name", "path", "catalog"),
    [
        ("main.sales.orders", "s3://lake/main/sales/orders", "main"),
        ("MAIN.`sales`.orders", "s3://lake/main/sales/orders", "main"),
        ("main.sales.REFUNDS", "s3://other/5f2c", "main"),
        ("local.sales.orders", "../lake/sales/orders", "local"),
        ("`my-unity`.Sales.Orders", "my-unity.sales.orders", "my-unity"),
        ("S3A://lake/main//sales/orders/", "s3://lake/main/sales/orders", "main"),
        ("s3://lake/mainly/orders", "s3://lake/mainly/orders", None),
        ("abfss://box@acme.example.net/t/", "abfss://box@acme.example.net/t", None),
        ("file:///data/caf%C3%A9%20bar/", "/data/café bar", None),
        ("file:/data/orders", "/data/orders", None),
        ("/data/100%25/orders", "/data/100%25/orders", None),
        ("./data/./x/../orders/", "data/orders", None),
        ("./a.b.c", "a.b.c", None),
        ("orders", "orders", None),
        ("~/lake/orders", "~/lake/orders", None),
    ],
)
def test_names_lead_to_one_spelling(name, path, catalog):
    address = resolve_table(name, CATALOGS)
    assert (address.path, address.catalog) == (path, catalog)
    assert address.in_unity == (catalog == "my-unity")


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("mian.sales.orders", "Did you mean 'main'"),
        ("sales.orders", r"catalog.schema.table.*\./sales.orders"),
        ("main.`..`.orders", "catalog.schema.table"),
        ("dbfs:/mnt/orders", "cannot be read from 'dbfs:'"),
        ("file://data/orders", "three slashes"),
        ("s3://key:hunter2@lake/orders", "storage_options"),
        ("s3://key:hunter2/x@lake/orders", "storage_options"),
        ("/data/a\0b", "control characters"),
    ],
)
def test_names_that_lead_nowhere_say_why(name, reason):
    with pytest.raises(BindError, match=reason) as refusal:
        resolve_table(name, CATALOGS)
    assert "hunter2" not in str(refusal.value)


def test_output_needs_a_location():
    assert resolve_schema("main.monitoring", CATALOGS).path == "s3://lake/main/monitoring"
    with pytest.raises(BindError, match="needs a 'location'"):
        resolve_schema("my-unity.monitoring", CATALOGS)


def test_a_relative_path_starts_from_the_link_and_not_its_target(tmp_path, monkeypatch):
    (tmp_path / "commits/abc").mkdir(parents=True)
    (tmp_path / "current").symlink_to(tmp_path / "commits/abc")
    monkeypatch.setenv("HOME", "/home/ada")
    assert resolve_table("../lake/t", {}).absolute(tmp_path / "current") == f"{tmp_path}/lake/t"
    assert resolve_table("~/t", {}).absolute(tmp_path) == "/home/ada/t"
