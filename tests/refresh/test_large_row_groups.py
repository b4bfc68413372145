"""A large row group is read in bands of columns, or in shares of its rows."""

import numpy as np
import pyarrow as pa

from reconciler.engine import scan, scanner
from tests.refresh.orders import DAILY, assert_same_metrics, computed_afresh, orders


def test_bands_of_columns_give_the_metrics_of_whole_rows(tmp_path, monkeypatch):
    rng, rows = np.random.default_rng(1), orders(range(3), each=40)
    for number in range(8):
        rows = rows.append_column(f"feature_{number}", pa.array(rng.normal(size=len(rows))))
    rows = rows.append_column("pair", pa.array([{"a": n % 3, "b": str(n)} for n in range(120)]))
    spec = {**DAILY, "slicing_exprs": ["region", "feature_7 > 0"]}
    whole = computed_afresh(tmp_path / "whole", rows, **spec)

    bands, cut = [], scan._bands
    monkeypatch.setattr(scan, "_BAND_BYTES", 1)
    monkeypatch.setattr(scan, "_LEAST_BAND_COLUMNS", 3)
    monkeypatch.setattr(scan, "_bands", lambda *given: bands.extend(cut(*given)) or cut(*given))
    banded = computed_afresh(tmp_path / "banded", rows, **spec)

    assert len(bands) == 4
    assert_same_metrics(banded[0], whole[0])
    assert_same_metrics(banded[1], whole[1])


def test_shares_of_a_row_group_count_each_row_once(project, tmp_path, monkeypatch):
    rows, spec = orders(range(3), each=41), {**DAILY, "slicing_exprs": ["region"]}
    whole = computed_afresh(tmp_path / "whole", rows, **spec)
    monkeypatch.setattr(scanner, "TASK_BYTES", 500)
    monkeypatch.setattr(scanner, "_LEAST_SHARE_BYTES", 1)
    monkeypatch.setattr(scan, "BATCH_BYTES", 600)
    project.write("orders", rows)
    project.monitor("orders", **spec)
    tasks = []

    refresh = project.refresh("orders", progress=lambda name, done, total: tasks.append(total))

    assert max(tasks) > 3
    assert (refresh.rows_read, refresh.files_read) == (123, 1)
    assert_same_metrics(project.profile("orders"), whole[0])
    assert_same_metrics(project.drift("orders"), whole[1])
