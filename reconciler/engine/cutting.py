"""How data files are shared out among tasks."""

import sys
from collections.abc import Iterable, Iterator

from reconciler.lake.files import DataFile, FilePart
from reconciler.lake.reader import TableReader

# Opening a file costs about as much as decoding this much of one.
_FILE_OVERHEAD_BYTES = 64 << 10


def cut(
    reader: TableReader, files: Iterable[DataFile], max_bytes: int, max_rows: int = sys.maxsize
) -> Iterator[list[FilePart]]:
    """Consecutive parts that stay within both limits, or a lone row group that does not."""
    parts: list[FilePart] = []
    size = rows = 0
    for file in files:
        its_rows = file.rows or 0
        bytes_of_max_rows = max(file.size * max_rows // max(its_rows, 1), 1)
        for part in reader.split(file, min(max_bytes, bytes_of_max_rows)):
            part_rows = its_rows * part.size // max(file.size, 1)
            is_full = size + part.size > max_bytes or rows + part_rows > max_rows
            # Large parts gain nothing from company, and more tasks share out more evenly.
            if parts and (is_full or min(size, part.size) > max_bytes // 4):
                yield parts
                parts, size, rows = [], 0, 0
            parts.append(part)
            size, rows = size + part.size + _FILE_OVERHEAD_BYTES, rows + part_rows
    if parts:
        yield parts
