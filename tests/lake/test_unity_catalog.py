import pytest

from reconciler.lake.errors import StorageError, TableNotFoundError, UnreadableTableError
from reconciler.lake.unity import storage_location
from tests.unity import TOKEN


def test_a_managed_table_is_found_although_the_server_is_busy_at_first(unity):
    unity.register("main.sales.a?b", "s3://lake/__unitystorage/5f2c")
    unity.failures = [429]

    assert storage_location(unity.host, TOKEN, "main.sales.a?b") == "s3://lake/__unitystorage/5f2c"


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ({"table_type": "VIEW", "data_source_format": None}, "is a view"),
        ({"table_type": "MATERIALIZED_VIEW"}, "is a materialized view"),
        ({"location": "s3://lake/csv", "data_source_format": "CSV"}, "stored as CSV"),
        ({"table_type": "STREAMING_TABLE"}, "no storage location"),
    ],
)
def test_what_has_no_delta_log_is_refused(unity, table, reason):
    unity.register("main.sales.orders", **table)

    with pytest.raises(UnreadableTableError, match=reason):
        storage_location(unity.host, TOKEN, "main.sales.orders")


def test_an_unknown_name_is_a_missing_table(unity):
    with pytest.raises(TableNotFoundError, match=r"main\.sales\.nope"):
        storage_location(unity.host, TOKEN, "main.sales.nope")


@pytest.mark.parametrize("token", ["wrong-secret", "wrong-secret\nwith a second line"])
def test_a_bad_token_is_blamed_and_not_shown(unity, token):
    with pytest.raises(StorageError, match="token") as refusal:
        storage_location(unity.host, token, "main.sales.orders")

    assert "wrong-secret" not in str(refusal.value)
