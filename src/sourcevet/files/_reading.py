"""Open one file, and hand it to the reader that its first bytes call for."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import IO

import charset_normalizer
import numpy as np

from sourcevet._errors import InputError, option
from sourcevet._table.cells import as_written, may_hold_text
from sourcevet._wording import quote
from sourcevet.files import _limits
from sourcevet.files._delimited import read_delimited
from sourcevet.files._excel import read_workbook
from sourcevet.files._json_lines import read_json_lines
from sourcevet.files._limits import Contents
from sourcevet.files._options import Format
from sourcevet.files._parquet import read_parquet
from sourcevet.files._paths import extension
from sourcevet.files._sheet import Sheet

_UNREAD = {
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|\x1f\x8b|.{257}ustar": "an archive",
    rb"%PDF-": "a PDF document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml)": "a web page or an XML document",
    rb"(?i)(?:\s|%[^\n]*\n)*+@relation\s": "an ARFF file",
    rb"version https://git-lfs": "a Git LFS pointer and not the data",
}


def read_sheet(path: Path, wanted: Collection[str], format: Format) -> Sheet:
    """Read a file. The `wanted` column names help to find its header."""
    file = _contents(path)
    start = file.data[:100_000]
    for signature, what in _UNREAD.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(
                f"{path} is {what}, which is not read. Give the table as CSV with a header row, "
                "or as a workbook, Parquet or JSON Lines."
            )
    if start.startswith(b"PAR1") and (file.data.endswith(b"PAR1") or b"\0" in start[:1000]):
        sheet = read_parquet(file)
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        sheet = read_workbook(file, wanted, format)
    else:
        file = file._replace(data=_text(file, format.encoding).encode(errors="replace"))
        named_json = extension(path) in (".json", ".jsonl", ".ndjson")
        if named_json or re.match(rb'(```\w*)?\s*(\[\s*)?\{\s*["}]', file.data):
            sheet = read_json_lines(file)
        else:
            sheet = read_delimited(file, wanted, format)
        if not _has_long_line(file.data) and sheet.unit == "line":
            return sheet
    check_cells(sheet)
    return sheet


def _contents(path: Path) -> Contents:
    _limits.check_bytes(str(path), path.stat().st_size)
    with path.open("rb") as stream:
        data = stream.read() if path.is_file() else _read_up_to(stream, _limits.MOST_BYTES)
    _limits.check_bytes(str(path), len(data))  # a pipe has no size to check beforehand
    file = Contents(str(path), data, len(data))
    if not data.startswith(b"\x1f\x8b"):
        return file
    try:
        with gzip.open(io.BytesIO(data)) as unpacking:
            data = _read_up_to(unpacking, _limits.room_to_unpack(file.size))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Ask for it again.") from None
    file.check_expansion(len(data))
    file.check_expansion(_limits.LINE_BYTES * max(map(data.count, b"\n\r[{")))
    file.check_expansion(_limits.CELL_BYTES * data.count(b","))
    return file._replace(data=data)


def _read_up_to(file: IO[bytes] | gzip.GzipFile, most: int) -> bytes:
    """All the bytes, or just over `most` of them."""
    data = io.BytesIO()
    while data.tell() <= most and (block := file.read(2**20)):
        data.write(block)
    return data.getvalue()


def _text(file: Contents, encoding: str | None) -> str:
    try:
        text = file.data.decode(encoding or _encoding(file)).removeprefix("\ufeff")
    except UnicodeError as error:
        line = file.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{file.name} line {line} has a byte that is not {encoding or 'UTF-8'}. Retype that "
            f"character, or name the file's encoding with {option('encoding')}."
        ) from None
    if text.count("\0", 0, 1000) > min(len(text), 1000) / 4:
        raise InputError(
            f"{file.name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name its "
            f"encoding with {option('encoding')}, or save it as CSV in UTF-8."
        )
    if not text or text.isspace():
        raise InputError(f"{file.name} is empty. Ask for it again, or leave it out.")
    return text


def _encoding(file: Contents) -> str:
    matches = charset_normalizer.from_bytes(
        file.data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=100,
        preemptive_behaviour=False,
    )
    found = matches[0].encoding if matches else "utf_8"
    return "utf_8" if found == "cp1252" and _holds_utf8(file.data) else found


def _holds_utf8(data: bytes) -> bool:
    """Whether over a twentieth of the bytes beyond ASCII spell UTF-8, which chance seldom does.

    Any bytes pass for Windows-1252, so one stray byte would otherwise respell a whole file.
    """
    beyond = len(data.translate(None, bytes(range(128))))
    strays = len(data) - len(data.decode(errors="ignore").encode())
    return strays < 0.95 * beyond


def _has_long_line(data: bytes) -> bool:
    """False if no line can hold too long a cell: such a line would span one of these blocks."""
    half = _limits.MOST_CELL_CHARACTERS // 2
    return any(data.find(b"\n", at - half, at) < 0 for at in range(half, len(data) + 1, half))


def check_cells(sheet: Sheet) -> None:
    for name, column in sheet.values.items():
        if may_hold_text(column):
            lengths = as_written(column).str.len().to_numpy()
            if len(long := np.flatnonzero(lengths > _limits.MOST_CELL_CHARACTERS)):
                row = sheet.rows[long[0]]
                raise _limits.long_cell(f"{sheet.name} {sheet.unit} {row}, column {quote(name)},")
