"""CSV and its relatives. Arrow parses the rows; what is here finds the table and names faults."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from sourcevet._errors import InputError, option
from sourcevet._wording import count, listing
from sourcevet.files import _limits
from sourcevet.files._formulas import unguarded
from sourcevet.files._limits import Contents
from sourcevet.files._options import Format
from sourcevet.files._sheet import TOP_ROWS, Sheet, find_header, from_grid, is_blank

_SEPARATORS = ",;\t|"
_TOP_BYTES = 4_000_000
_LEFT_OPEN = ("Approve", "Reject")  # Mechanical Turk's rows stop short of these last columns


class _Layout(NamedTuple):
    separator: str
    above: int  # how many rows come before the header
    header: list[str]
    start: int  # the byte at which the rows begin
    width: int  # how many cells most of them have
    quoted: bool = True


def read_delimited(file: Contents, wanted: Collection[str], format: Format) -> Sheet:
    """Read UTF-8 text, with every cell as text."""
    # The module's own limit is lower than ours, and can be set only for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), _limits.MOST_CELL_CHARACTERS))
    layout = _find_layout(file, wanted, format)
    heading, body = file.data[: layout.start], file.data[layout.start :]
    first, lines = _count_lines(heading) + 1, _count_lines(body)
    # Arrow gives an empty line every cell. Within quotation marks, a line may be no row at all.
    file.check_expansion(_limits.CELL_BYTES * lines * len(layout.header))
    _limits.check_shape(file.name, 0 if b'"' in body else lines, layout.width)

    mark = layout.separator.encode()
    header_line = heading.splitlines()[-1]
    if mark == b" " or 0 < len(layout.header) - 1 <= header_line.count(mark + b" "):
        body = _unpadded(body, mark)
    if (fault := _loose_quote(body, mark)) is not None:
        if mark != b"\t" or header_line.startswith(b'"'):
            raise InputError(
                f"{file.name} line {first + _count_lines(body[: fault + 1]) - 1} opens a quotation "
                "mark that does not close at the end of its cell. Close it, and write a mark "
                'inside a quoted cell twice ("").'
            )
        layout = layout._replace(quoted=False)  # many programs write TSV with no quoting

    table, uneven = _parse(file.name, body, layout)
    rows = len(table) + len(uneven)
    file.check_table(rows, len(layout.header))
    unit = "line" if (first, rows) == (layout.above + 2, lines) else "row"
    table, notes = _evened(f"{file.name} {unit}", table, uneven, layout, format)
    if b"'" in file.data:
        table = pa.table(list(map(unguarded, table.columns)), table.schema)
        layout = layout._replace(header=unguarded(pa.array(layout.header)).tolist())
    sheet = from_grid(file.name, layout.header, table.to_pandas(), layout.above + 2, unit)
    notes = [f"{file.name}: {note}" for note in notes]
    return replace(sheet, notes=(*sheet.notes, *notes), semicolons=mark == b";")


def _count_lines(data: bytes) -> int:
    ends = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
    return ends + (data[-1:] not in b"\r\n")


def _lines(data: bytes) -> Iterator[str]:
    # Only a character that the end of a sample cuts in two can be invalid.
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="ignore", newline="")


def _find_layout(file: Contents, wanted: Collection[str], format: Format) -> _Layout:
    """The separator that finds the wanted names or, failing that, gives the most regular rows."""
    sample = file.data[:_TOP_BYTES]
    declared = re.match(rb'"?sep=([\t -~])', sample)  # Excel's own convention
    given = format.separator or (declared and declared[1].decode())
    choices = []
    for separator in given or [mark for mark in _SEPARATORS if mark.encode() in sample] or ",":
        reader = csv.reader(_lines(sample), delimiter=separator, skipinitialspace=True)
        top, ends = [], []
        with suppress(csv.Error):  # too long a cell, which is named later
            for row in islice(reader, max(TOP_ROWS, format.header_row or 0)):
                top.append(row)
                ends.append(reader.line_num)
        _limits.check_shape(file.name, 0, max(map(len, top[:1]), default=0))
        at, matches = find_header(top, wanted, format)
        if at < len(top) and (header := top[at]):
            widths = Counter(map(len, top[at:]))
            start = sum(len(line.encode()) for line in islice(_lines(sample), ends[at]))
            usual = widths.most_common(1)[0][0]
            width = usual if _named(header) <= usual < len(header) else len(header)
            score = matches, widths[width] if width > 1 else 0, width
            choices.append((score, _Layout(separator, at, header, start, width)))
    if choices:
        return max(choices, key=lambda choice: choice[0])[1]
    cure = option("header_row")
    if format.header_row:
        raise InputError(f"{file.name} has nothing in row {format.header_row}. Check {cure}.")
    if len(sample) > _limits.MOST_CELL_CHARACTERS and sample[:TOP_ROWS].strip():
        raise _limits.long_cell(f"{file.name} line 1")
    raise InputError(f"{file.name} has no header in its first {TOP_ROWS} lines. Use {cure}.")


def _named(header: list[str]) -> int:
    """How many cells a row must have."""
    named = next((at for at in range(len(header), 0, -1) if not is_blank(header[at - 1])), 0)
    return named - 2 if tuple(header[:named][-2:]) == _LEFT_OPEN else named


def _unpadded(body: bytes, mark: bytes) -> bytes:
    """Without the spaces that follow a separator, after which Arrow sees no quotation mark."""
    parts, padding = body.split(b'"'), re.compile(rb"(?<=[\r\n%s]) +" % re.escape(mark))
    parts[::2] = [padding.sub(b"", outside) for outside in parts[::2]]
    return b'"'.join(parts).lstrip(b" ")


def _loose_quote(body: bytes, mark: bytes) -> int | None:
    """Where a quoted cell opens that does not close at its end. Arrow would let it eat rows."""
    if b'"' not in body:
        return None
    inside = rb"[^\r\n%s]" % re.escape(mark)
    quoted = rb'"[^"]*+(?:""[^"]*+)*+"(?! *+%s)' % inside
    harmless = rb'(?<=%s)"' % inside + (b"" if mark == b"\t" else rb'|"[^"\r\n]*+"(?!")')
    sound = re.match(rb'(?:[^"]++|(?<!%s)%s|%s)*+' % (inside, quoted, harmless), body)
    return sound.end() if sound and sound.end() < len(body) else None


def _parse(name: str, body: bytes, layout: _Layout) -> tuple[pa.Table, dict[int, str]]:
    """The rows of the usual width, and the text of each other row by its position."""
    schema = pa.schema([(str(at), pa.large_string()) for at in range(layout.width)])
    uneven = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            # Rows are numbered only on one thread.
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=2**26, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=layout.quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    except pa.ArrowInvalid:  # a row that is longer than a block
        raise _limits.long_cell(name) from None
    for at in range(layout.width, len(layout.header)):
        table = table.append_column(str(at), pa.repeat(pa.scalar("", "large_string"), len(table)))
    return table, uneven


def _evened(
    place: str, table: pa.Table, uneven: dict[int, str], layout: _Layout, format: Format
) -> tuple[pa.Table, list[str]]:
    """The table with the `uneven` rows put back. One left out is empty, to keep the numbering."""
    if not uneven:
        return table, []
    named, width = _named(layout.header), len(layout.header)
    quote = '"' if layout.quoted else None
    rows, skipped, after_gap = list[list[str]](), [], False
    for at, text in uneven.items():
        number = layout.above + 2 + at
        try:
            row = next(csv.reader([text], delimiter=layout.separator, quotechar=quote), [])
        except csv.Error:
            raise _limits.long_cell(f"{place} {number}") from None
        gap = all(map(is_blank, row))
        if len(row) == 1 and at and at - 1 not in uneven:
            after_gap = all(is_blank(cells[at - 1 - len(rows)].as_py()) for cells in table.columns)
        remark = not gap and len(row) == 1 and (after_gap or row[0].startswith(("#", "```")))
        short = not gap and len(row) < named and format.uneven_rows != "pad"
        long = not all(map(is_blank, row[width:]))
        if remark or ((short or long) and format.uneven_rows == "skip"):
            skipped.append(number)
            row = []
        elif short or long:
            cure = f"{option('uneven_rows', 'pad')} if just the last cells are empty"
            if long:
                cure = f"quotation marks round any cell that holds {layout.separator!r}"
            raise InputError(
                f"{place} {number} has {count(len(row), 'cell')}, but the header has {named:,}. "
                f"Mend it, add {option('uneven_rows', 'skip')} to leave such lines out, or add "
                f"{cure}."
            )
        after_gap = gap or (remark and after_gap)
        rows.append((row + [""] * width)[:width])
    whole = pa.concat_tables([table, pa.table(list(zip(*rows, strict=True)), table.schema)])
    is_uneven = np.isin(np.arange(len(whole)), list(uneven))
    note = f"left out {count(len(skipped), 'line')} unlike the header: {listing(skipped)}."
    order = np.argsort(np.argsort(is_uneven, kind="stable"))
    return whole.take(order), [note] if skipped else []
