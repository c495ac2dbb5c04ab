"""Rows to check, as a reader is shown them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sourcevet._result import Finding
from sourcevet.report._numbers import label_text
from sourcevet.report._readers import Reader
from sourcevet.report._rows import Rows, cell_text

MOST_VALUES = 12


class Roles(NamedTuple):
    """The columns that hold the label and the item, and the kind of each feature."""

    label: str | None
    item: str | None
    kinds: Mapping[str, str]


class ExampleRow(NamedTuple):
    """`given` is the label as it was written. `read_as` is what it was renamed to, if it was."""

    file: str
    row: str
    given: str
    read_as: str
    expected: str
    values: list[tuple[str, str]]


class Examples(NamedTuple):
    rows: list[ExampleRow]
    columns_left_out: int


def columns_of(findings: Iterable[Finding]) -> set[str]:
    return {name for each in findings for name in (*each.columns, *(each.region or ())[:1])}


def examples(rows: Rows, roles: Roles, at_issue: Collection[str], reader: Reader) -> Examples:
    """The columns `at_issue` come before ids and texts, which let a person recognise the row."""

    def dullness(name: str) -> int:
        if name == roles.item or name in at_issue:
            return 0
        return 1 if roles.kinds.get(name, "ignored") in ("text", "ignored") else 2

    given = [label_text(each.given) for each in rows.examples]
    written = given
    if roles.label in rows.cells:
        written = [cell_text(cell) or "(empty)" for cell in rows.cells[roles.label]]
    others = [name for name in rows.cells if name != roles.label]
    shown: dict[str, list[str]] = {}
    for name in sorted(others, key=dullness):
        if len(shown) == MOST_VALUES:
            break
        cells = list(map(cell_text, rows.cells[name]))
        # An empty column may be another file's.
        if (any(cells) or name in at_issue) and reader.sees(name, cells, name in at_issue):
            shown[name] = cells
    text = reader.text
    return Examples(
        [
            ExampleRow(
                text(rows.files[n]),
                rows.numbers[n],
                text(written[n]),
                text(given[n]) if _renamed(written[n], each.given) else "",
                text(label_text(each.expected)),
                [(text(name), text(cells[n])) for name, cells in shown.items()],
            )
            for n, each in enumerate(rows.examples)
        ],
        len(others) - len(shown),
    )


def _renamed(written: str, given: object) -> bool:
    """A number or a set of tags has many spellings, and those need no remark."""
    if isinstance(given, str):
        return written.casefold().split() != given.casefold().split()
    return isinstance(given, int) and written.isalnum() and written.lower() != str(given).lower()
