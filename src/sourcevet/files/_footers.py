"""What Parquet files hold, known from their footers alone."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from sourcevet.files import _limits
from sourcevet.files._parquet import unreadable
from sourcevet.files._paths import Delivery, PathLike, find_deliveries


class Footer(NamedTuple):
    """`groups` has the rows of each row group, and `size` the bytes of all, unpacked."""

    schema: pa.Schema
    groups: list[int]
    cells: int
    size: int

    @classmethod
    def of(cls, path: Path) -> Footer:
        import pyarrow.parquet as pq

        try:
            with path.open("rb") as file:
                footer = pq.read_metadata(file)
            schema = footer.schema.to_arrow_schema()
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise unreadable(str(path), error) from None
        groups = list(map(footer.row_group, range(footer.num_row_groups)))
        size = max(sum(group.total_byte_size for group in groups), path.stat().st_size)
        cells = footer.num_rows * footer.num_columns
        return cls(schema, [group.num_rows for group in groups], cells, size)

    @property
    def in_memory(self) -> int:
        return max(self.size, _limits.CELL_BYTES * self.cells)


def is_beyond_memory(paths: PathLike | Iterable[PathLike]) -> bool:
    """Whether these are Parquet files, with more in them than `read_sources` takes."""
    tables, _ = find_tables(paths)
    if not all(is_parquet(each.path) for each in tables):
        return False
    footers = [Footer.of(each.path) for each in tables]
    return (
        sum(sum(footer.groups) for footer in footers) > _limits.MOST_ROWS
        or sum(footer.cells for footer in footers) > _limits.MOST_CELLS
        or sum(footer.size for footer in footers) > _limits.MOST_BYTES
    )


def find_tables(paths: PathLike | Iterable[PathLike]) -> tuple[list[Delivery], list[Path]]:
    """As `find_deliveries`, where a file that may be a read-me counts only if it is Parquet."""
    found, others = find_deliveries(paths)
    tables = [each for each in found if not each.optional or is_parquet(each.path)]
    return tables, sorted({*others, *(each.path for each in set(found) - set(tables))})


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return start.startswith(b"PAR1") and b"\0" in start
