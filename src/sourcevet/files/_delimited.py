"""CSV and its relatives. Arrow reads regular files fast; `csv` reads the rest and names faults."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from sourcevet._errors import InputError
from sourcevet._wording import count, listing
from sourcevet.files import _limits
from sourcevet.files._format import Format
from sourcevet.files._sheet import TOP_ROWS, Sheet, find_header, from_grid, is_blank

_SEPARATORS = ",;\t|"
_TOP_BYTES = 4_000_000
_BATCH_CELLS = 200_000


class _Layout(NamedTuple):
    separator: str
    above: int  # how many rows come before the header
    header: list[str]
    padded: bool  # whether a space follows each separator, and so may precede a quotation mark


def read_delimited(name: str, data: bytes, wanted: Collection[str], format: Format) -> Sheet:
    """Read UTF-8 `data`, with every cell as text."""
    # The module's own limit is lower than ours, and can be set only for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), _limits.MOST_CELL_CHARACTERS))
    lines = _count_lines(data)
    _limits.check_shape(name, lines, 1)
    layout = _find_layout(name, data, wanted, format)
    cells = lines * len(layout.header)
    _limits.check_shape(name, lines if b'"' not in data else 0, len(layout.header))

    notes: list[str] = []
    # A regular file has a byte or more for each cell. Arrow would fill in any number of gaps.
    regular = not layout.padded and cells <= min(2 * len(data), _limits.MOST_CELLS)
    table = _read_regular(data, layout, lines) if regular else None
    if regular and table is None and layout.separator == "\t" and 0 < data.count(b'"') < lines:
        # Many programs write TSV with no quoting, where a quotation mark is just a character.
        table = _read_regular(data, layout, lines, quoted=False)
    if table is None:
        table, notes = _read_irregular(name, data, layout, format)
    unit = "line" if layout.above + 1 + len(table) == lines else "row"
    sheet = from_grid(name, layout.header, table.to_pandas(), layout.above + 2, unit)
    return replace(sheet, notes=(*sheet.notes, *notes), semicolons=layout.separator == ";")


def _count_lines(data: bytes) -> int:
    ends = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
    return ends + (not data.endswith((b"\n", b"\r")))


def _lines(data: bytes) -> Iterator[str]:
    # Only a character that the end of a sample cuts in two can be invalid.
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")


def _top(data: bytes, separator: str, rows: int) -> Iterator[list[str]]:
    try:
        yield from islice(
            csv.reader(_lines(data), delimiter=separator, skipinitialspace=True), rows
        )
    except csv.Error:  # reading the whole file names the line, if this is the right separator
        return


def _find_layout(name: str, data: bytes, wanted: Collection[str], format: Format) -> _Layout:
    """The separator that finds the wanted names or, failing that, gives the most regular rows."""
    start = data[:_TOP_BYTES]
    declared = re.match(rb'"?sep=([\t -~])', start)  # Excel's own convention
    given = format.separator or (declared and declared[1].decode())
    choices = []
    for separator in given or [mark for mark in _SEPARATORS if mark.encode() in start] or ",":
        top = list(_top(start, separator, max(TOP_ROWS, format.header_row or 0)))
        _limits.check_shape(name, 0, max(map(len, top[:1]), default=0))
        at, matches = find_header(top, wanted, format)
        if at < len(top) and top[at]:
            width = len(top[at])
            regular = Counter(map(len, top[at:]))[width] if width > 1 else 0
            line = next(islice(_lines(start), at, None))
            padded = separator == " " or 0 < width - 1 <= line.count(f"{separator} ")
            choices.append(((matches, regular, width), _Layout(separator, at, top[at], padded)))
    if choices:
        return max(choices, key=lambda choice: choice[0])[1]
    if format.header_row:
        raise InputError(f"{name} has nothing in row {format.header_row}. Check --header-row.")
    if len(data) > _limits.MOST_CELL_CHARACTERS and start[:TOP_ROWS].strip():
        raise _limits.long_cell(f"{name} line 1")
    raise InputError(f"{name} has no header in its first {TOP_ROWS} lines. Use --header-row.")


def _schema(layout: _Layout) -> pa.Schema:
    return pa.schema([(str(at), pa.large_string()) for at in range(len(layout.header))])


def _read_regular(
    data: bytes, layout: _Layout, lines: int, *, quoted: bool = True
) -> pa.Table | None:
    """The rows below the header, if each is one line with as many cells as the header."""
    schema = _schema(layout)
    # Arrow forgives a quotation mark that the last line leaves open, as a cut-off file does.
    if quoted and data[data.rfind(b"\n", 0, -2) + 1 :].count(b'"') % 2:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                skip_rows=layout.above + 1, column_names=schema.names, block_size=16 * 2**20
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    one_line_header = not re.search("[\r\n]", "".join(layout.header))
    return table if one_line_header and layout.above + 1 + len(table) == lines else None


def _read_irregular(
    name: str, data: bytes, layout: _Layout, format: Format
) -> tuple[pa.Table, list[str]]:
    schema, skipped = _schema(layout), list[int]()
    rows = _even_rows(name, _records(name, data, layout), layout, format, skipped)
    batches, total = [], 0
    while batch := list(islice(rows, _BATCH_CELLS // len(schema))):
        total += len(batch)
        _limits.check_shape(name, total, len(schema))
        _limits.check_expansion(name, len(data), _limits.CELL_BYTES * total * len(schema))
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
    note = f"{name}: left out {count(len(skipped), 'line')} unlike the header: {listing(skipped)}."
    return pa.Table.from_batches(batches, schema), [note] if skipped else []


def _records(name: str, data: bytes, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header, with the line that it starts on."""
    lines = _lines(data)
    heading = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    list(islice(heading, layout.above + 1))
    body = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.padded, strict=True
    )
    line = first = heading.line_num + 1
    try:
        for row in body:
            yield line, row
            line = first + body.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise _limits.long_cell(f"{name} line {line}") from None
        raise InputError(
            f"{name} line {line} opens a quotation mark that does not close at the end of its "
            'cell. Close it, and write a mark inside a quoted cell twice ("").'
        ) from None


def _even_rows(
    name: str,
    records: Iterator[tuple[int, list[str]]],
    layout: _Layout,
    format: Format,
    skipped: list[int],
) -> Iterator[list[str]]:
    """Each row at the header's width. One that is `skipped` is empty, to keep the numbering."""
    width = len(layout.header)
    named = max((at + 1 for at, cell in enumerate(layout.header) if not is_blank(cell)), default=0)
    after_gap = False
    for line, row in records:
        if len(row) == width:
            after_gap = False
            yield row
            continue
        gap = all(map(is_blank, row))
        remark = not gap and len(row) == 1 and (after_gap or row[0].startswith(("#", "```")))
        short = not gap and len(row) < named and format.uneven_rows != "pad"
        long = not all(map(is_blank, row[width:]))
        if remark or ((short or long) and format.uneven_rows == "skip"):
            skipped.append(line)
            row = []
        elif short or long:
            cure = "--uneven-rows pad if just the last cells are empty"
            if long:
                cure = f"quotation marks round any cell that holds {layout.separator!r}"
            raise InputError(
                f"{name} line {line} has {count(len(row), 'cell')}, but the header has {named:,}. "
                f"Mend it, add --uneven-rows skip to leave such lines out, or add {cure}."
            )
        after_gap = gap or (remark and after_gap)
        yield (row + [""] * width)[:width]
