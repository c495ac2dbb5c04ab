"""Read the tables that people have, and write tables that are safe to open.

Data moves one way:

    paths -> one Sheet a file -> one Stack of rows as they came -> numbers, dates, labels -> Dataset

Parquet data larger than memory takes the same steps on Dask workers, a partition at a time.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sourcevet.files._dataset import Dataset
from sourcevet.files._labels import parse_label_map
from sourcevet.files._new_rows import Table, read_delivery, read_table
from sourcevet.files._options import Format
from sourcevet.files._output import atomic, check_folders, check_outputs, write_text
from sourcevet.files._parquet import is_beyond_memory
from sourcevet.files._sources import read_sources
from sourcevet.files._writing import check_table, write_table

if TYPE_CHECKING:
    from sourcevet.files._partitioned import Partitioned as Partitioned
    from sourcevet.files._partitioned import read_partitioned as read_partitioned

__all__ = [
    "Dataset",
    "Format",
    "Table",
    "atomic",
    "check_folders",
    "check_outputs",
    "check_table",
    "is_beyond_memory",
    "parse_label_map",
    "read_delivery",
    "read_sources",
    "read_table",
    "write_table",
    "write_text",
]


def __getattr__(name: str) -> Any:
    if name in ("Partitioned", "read_partitioned"):  # they need Dask, which is an extra
        return getattr(import_module("sourcevet.files._partitioned"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
