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

from sourcevet._errors import InputError
from sourcevet._wording import quote
from sourcevet.files import _limits
from sourcevet.files._cells import as_written, is_text
from sourcevet.files._delimited import read_delimited
from sourcevet.files._excel import read_excel
from sourcevet.files._format import Format
from sourcevet.files._json_lines import read_json_lines
from sourcevet.files._parquet import read_parquet
from sourcevet.files._sheet import Sheet

_UNREAD = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|\x1f\x8b|.{257}ustar": "an archive",
    rb"%PDF-": "a PDF document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml)": "a web page or an XML document",
    rb"(?i)(?:\s|%[^\n]*\n)*+@relation\s": "an ARFF file",
    rb"version https://git-lfs": "a Git LFS pointer and not the data",
}


def read_sheet(path: Path, wanted: Collection[str], format: Format) -> Sheet:
    """Read a file. The `wanted` column names help to find its header."""
    name, data = str(path), _contents(path)
    for signature, what in _UNREAD.items():
        if re.match(signature, data[:100_000], re.DOTALL):
            raise InputError(
                f"{name} is {what}, which is not read. Give the table as CSV with a header row, "
                "or as .xlsx, Parquet or JSON Lines."
            )
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:1000]):
        sheet = read_parquet(name, data)
    elif data.startswith(b"PK\x03\x04"):
        sheet = read_excel(name, data, wanted, format)
    else:
        data = _as_utf8(name, data, format)
        if re.match(rb'(```\w*)?\s*(\[\s*)?\{\s*["}]', data) or _says_json(path):
            sheet = read_json_lines(name, data)
        else:
            sheet = read_delimited(name, data, wanted, format)
    check_cells(sheet, len(data))
    return sheet


def _says_json(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))


def _contents(path: Path) -> bytes:
    _limits.check_bytes(str(path), path.stat().st_size)
    with path.open("rb") as file:
        data = _read_up_to(file, _limits.MOST_BYTES)
    _limits.check_bytes(str(path), len(data))  # a pipe has no size to check beforehand
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as file:
            unpacked = _read_up_to(file, _limits.room_to_unpack(len(data)))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Ask for it again.") from None
    lines = max(unpacked.count(b"\n"), unpacked.count(b"\r"))
    _limits.check_expansion(str(path), len(data), max(len(unpacked), _limits.LINE_BYTES * lines))
    return unpacked


def _read_up_to(file: IO[bytes] | gzip.GzipFile, most: int) -> bytes:
    """All the bytes, or just over `most` of them."""
    data = io.BytesIO()
    while data.tell() <= most and (block := file.read(2**20)):
        data.write(block)
    return data.getvalue()


def _as_utf8(name: str, data: bytes, format: Format) -> bytes:
    encodings = [format.encoding] if format.encoding else ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=encodings, threshold=100, preemptive_behaviour=False
    )
    # Its own ranking goes by how tidy the text looks, which a euro sign among digits can tip.
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
    text = "" if match is None else str(match)
    if match is None or text.count("\0", 0, 1000) > min(len(text), 1000) / 4:
        raise InputError(
            f"{name} is not text in {format.encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name its "
            "encoding with --encoding, or save it as CSV, .xlsx, Parquet or JSON Lines."
        )
    if not text or text.isspace():
        raise InputError(f"{name} is empty. Ask for it again, or leave it out.")
    return text.encode()


def check_cells(sheet: Sheet, size: int) -> None:
    if size <= _limits.MOST_CELL_CHARACTERS and sheet.unit == "line":
        return
    for name, column in sheet.values.items():
        if is_text(column) or column.dtype == object:
            lengths = as_written(column).str.len().to_numpy()
            if len(long := np.flatnonzero(lengths > _limits.MOST_CELL_CHARACTERS)):
                row = sheet.rows[long[0]]
                raise _limits.long_cell(f"{sheet.name} {sheet.unit} {row}, column {quote(name)},")
