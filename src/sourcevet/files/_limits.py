"""How much is read. Each limit is checked before the memory that it guards is spent."""

from typing import NamedTuple

from sourcevet._errors import InputError

MOST_FILES = 100_000
MOST_BYTES = 4 * 10**9
MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 500_000_000
MOST_CELL_CHARACTERS = 1_000_000
# An archive may unpack to FREE_BYTES, or to MOST_EXPANSION times its size if that is more.
FREE_BYTES = 128 * 10**6
MOST_EXPANSION = 100
# What a line and a cell count for, however short they are.
LINE_BYTES = 64
CELL_BYTES = 8

_CURE = "Use a sample of its rows, or save it as Parquet and run `sourcevet audit --dask`."


def check_bytes(name: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} holds more than the limit of {MOST_BYTES / 10**9:g} GB. " + _CURE)


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has more than the limit of {MOST_COLUMNS:,} columns. Drop some, or pass a "
            "sparse matrix from Python."
        )
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{name} has more than the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells. "
            + _CURE
        )


def room_to_unpack(packed: int) -> int:
    return min(MOST_BYTES, max(FREE_BYTES, MOST_EXPANSION * packed))


class Contents(NamedTuple):
    """A file's bytes, unpacked, and the `size` on disk against which their expansion is held."""

    name: str
    data: bytes
    size: int

    def check_expansion(self, unpacked: int) -> None:
        if unpacked > room_to_unpack(self.size):
            check_bytes(self.name, min(unpacked, MOST_EXPANSION * self.size))
            raise self.expands()

    def expands(self) -> InputError:
        return InputError(
            f"{self.name} expands past the limit of {MOST_EXPANSION} times its size and "
            f"{FREE_BYTES / 10**6:g} MB. If you trust it, give it as an uncompressed CSV file."
        )

    def check_table(self, rows: int, columns: int) -> None:
        check_shape(self.name, rows, columns)
        self.check_expansion(CELL_BYTES * rows * columns)


def long_cell(place: str) -> InputError:
    return InputError(
        f"{place} has a cell of more than the limit of {MOST_CELL_CHARACTERS:,} characters. "
        "Shorten it, or close the quotation mark that it opens."
    )
