"""An apostrophe keeps a spreadsheet from running a cell of a text file. Reading takes it off."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

FORMULA = "[\\x00-\\x20]*[-+=@\uff0b\uff0d\uff1d\uff20]"
# A signed amount, perhaps with a short unit, can call no function and start no program.
_AMOUNT = (
    "\\s*[-+]?[$€£]?([\\d.,' \xa0\u202f]*([eE][-+]?\\d+)?%?|-|inf"
    "|[\\d.,]+ ?[\\pL°$€£][\\pL°/]{0,7})\\s*"
)


def guarded(text: pa.Array) -> pa.Array:
    """Text that looks guarded already gets one more apostrophe, so that it reads back whole."""
    risky = pc.match_substring_regex(text, f"^'*{FORMULA}")
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, f"^(?:{_AMOUNT})$"))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unguarded(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'('*{FORMULA})", r"\1")
