"""Read the tables that people have, and write tables that are safe to open.

`read_sources(paths, label=...) -> Dataset` gives `X, y, sources, items, kinds` for `audit`.
`read_table(path, kinds, format) -> Table` gives `X` for a model, and `with_columns({...})`, the
rows as they came with more columns, for `write_table(frame, path)`.
`check_outputs(outputs, inputs)`, `atomic(path)` and `write_text(text, path)` guard all output.
"""

from sourcevet.files._basic import Dataset, Format, Table, read_sources, read_table, write_table
from sourcevet.files._output import atomic, check_outputs, write_text

__all__ = [
    "Dataset",
    "Format",
    "Table",
    "atomic",
    "check_outputs",
    "read_sources",
    "read_table",
    "write_table",
    "write_text",
]
