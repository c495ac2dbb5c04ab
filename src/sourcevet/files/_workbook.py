"""Write a workbook of one plain sheet. Libraries do that a cell at a time, ten times slower."""

from __future__ import annotations

import re
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sourcevet._errors import InputError
from sourcevet._table.cells import NO_AMOUNT, full
from sourcevet._wording import quote
from sourcevet.files import _written
from sourcevet.files._formulas import FORMULA
from sourcevet.files._written import SURE_DIGITS, TEXT, joined, where

MOST_ROWS, MOST_COLUMNS, MOST_CELL_CHARACTERS = 1_048_576, 16_384, 32_767

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_SHEET = "xl/worksheets/sheet1.xml"
_PARTS = {
    "[Content_Types].xml": f"""<Types xmlns="{_SCHEMAS}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>
<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/>
<Override PartName="/{_SHEET}" ContentType="{_TYPE}.worksheet+xml"/></Types>""",
    "_rels/.rels": f"""<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">
<Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/>
</Relationships>""",
    "xl/_rels/workbook.xml.rels": f"""<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">
<Relationship Id="rId1" Type="{_LINKS}/worksheet" Target="worksheets/sheet1.xml"/>
<Relationship Id="rId2" Type="{_LINKS}/styles" Target="styles.xml"/></Relationships>""",
    "xl/workbook.xml": f"""<workbook {_MAIN} xmlns:r="{_LINKS}">
<sheets><sheet name="data" sheetId="1" r:id="rId1"/></sheets></workbook>""",
    # Styles: 1 is text that stays text when it is edited, 2 a date, 3 a date and a time.
    "xl/styles.xml": f"""<styleSheet {_MAIN}><numFmts count="2">
<numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>
<numFmt numFmtId="165" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>
<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>
<cellXfs count="4"><xf xfId="0"/><xf xfId="0" quotePrefix="1"/>
<xf xfId="0" numFmtId="164" applyNumberFormat="1"/>
<xf xfId="0" numFmtId="165" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>""",
}
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
# XML cannot hold control characters, so a workbook writes them as _x001B_.
_SPECIAL = "[&<>\\x00-\\x08\\x0b-\\x1f\ufffe\uffff]|_x[0-9A-Fa-f]{4}_"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_DAY_ZERO, _FIRST_SOUND_DAY = np.datetime64("1899-12-30"), np.datetime64("1900-03-01")


def write_workbook(frame: pd.DataFrame, file: IO[bytes]) -> None:
    """No cell is a formula, and what a workbook would round is written as text."""
    columns = [_cells(column) for _, column in frame.items()]
    header = [pa.array([name], TEXT) for name in frame.columns]
    corner = f"{_letters(max(0, len(columns) - 1))}{len(frame) + 1}"
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as book:
        for name, part in _PARTS.items():
            with book.open(name, "w") as written:
                written.write((_DECLARATION + part).encode())
        size = sum(each.nbytes + 32 * len(each) for each in columns)
        with book.open(_SHEET, "w", force_zip64=size > 2**30) as sheet:
            opening = f'<worksheet {_MAIN}><dimension ref="A1:{corner}"/><sheetData>'
            sheet.write((_DECLARATION + opening).encode())
            sheet.write(_rows(list(map(_texts, header)), range(1, 2)))
            for rows in _written.batches(frame):
                cells = [column[rows] for column in columns]
                sheet.write(_rows(cells, range(rows.start + 2, rows.stop + 2)))
            sheet.write(b"</sheetData></worksheet>")


def _rows(columns: list[pa.Array], numbers: range) -> pa.Buffer:
    number = pa.array(np.arange(numbers.start, numbers.stop)).cast(TEXT)
    cells = [
        joined(f'<c r="{_letters(at)}', number, '"', column, "</c>").fill_null("")
        for at, column in enumerate(columns)
    ]
    return _written.as_bytes(joined('<row r="', number, '">', *cells, "</row>"))


def _letters(column: int) -> str:
    before, last = divmod(column, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)


def _cells(column: pd.Series) -> pa.Array:
    """Each cell's XML from just after its address, and null for an empty one."""
    cells = _written.typed(_written.as_arrow(column))
    if pa.types.is_boolean(cells.type):
        return joined(' t="b"><v>', cells.cast(pa.int8()), "</v>")
    if (dates := _dates(cells)) is not None:
        return dates
    if (text := _written.spelled_numbers(cells)) is not None:
        floats = pa.types.is_floating(cells.type)
        exact = pc.is_finite(cells.cast(pa.float64())) if floats else _is_short(text)
    else:
        text = cells.cast(TEXT) if _written.is_string(cells) else _written.as_text(column)
        exact = _amounts_among(text)
        if (pc.max(pc.utf8_length(text)).as_py() or 0) > MOST_CELL_CHARACTERS:
            raise InputError(
                f"Column {quote(column.name)} has a cell longer than the {MOST_CELL_CHARACTERS:,} "
                "characters that a workbook can hold. Use .csv or .parquet."
            )
    numbers = where(exact, text, lambda some: joined("><v>", some, "</v>"))
    return where(pc.invert(exact), numbers, _texts)


def _is_short(digits: pa.Array) -> pa.Array:
    return pc.less_equal(pc.binary_length(digits), SURE_DIGITS)


def _amounts_among(text: pa.Array) -> pa.Array:
    """A workbook has a type for each cell, so a number among gaps or stray words stays one."""
    numeric = full(text, r"0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9]")
    gap = pc.is_in(pc.utf8_lower(text), pa.array(NO_AMOUNT, TEXT))
    if not pc.all(pc.or_(numeric, gap)).as_py():  # these may be ids
        numeric = pc.and_(numeric, pc.starts_with(text, "-"))
    return pc.and_(numeric, _is_short(text))


def _dates(cells: pa.Array) -> pa.Array | None:
    """None unless these are whole seconds with no time zone, in the years that a workbook has."""
    if not (pa.types.is_date(cells.type) or getattr(cells.type, "tz", "") is None):
        return None
    moments = cells.drop_null().to_numpy(zero_copy_only=False)
    if ((moments < _FIRST_SOUND_DAY) | (moments != moments.astype("M8[s]"))).any():
        return None
    seconds = cells.to_numpy(zero_copy_only=False).astype("M8[s]")
    days = pa.array((seconds - _DAY_ZERO) / np.timedelta64(1, "D"), from_pandas=True)
    style = 2 if (moments == moments.astype("M8[D]")).all() else 3
    return joined(f' s="{style}"><v>', days, "</v>")


def _texts(text: pa.Array) -> pa.Array:
    style = pc.if_else(pc.match_substring_regex(text, f"^{FORMULA}"), ' s="1"', "")
    special = pc.match_substring_regex(text, _SPECIAL)
    text = where(special, text, lambda some: [re.sub(_SPECIAL, _escape, t) for t in some.tolist()])
    return joined(style, ' t="inlineStr"><is><t xml:space="preserve">', text, "</t></is>")


def _escape(found: re.Match[str]) -> str:
    return _ENTITIES.get(found[0]) or f"_x{ord(found[0][0]):04X}_{found[0][1:]}"
