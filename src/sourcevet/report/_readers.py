"""What each reader may be shown. All text from the data reaches a source's page through here."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

from sourcevet._result import Finding, Region
from sourcevet.report._names import Names

WITHHELD = "(withheld)"
_AMOUNT = re.compile(r"[-+.,:/%\d ]*|[-+]?[\d.]+[eE][-+]?\d+")


class Owner:
    """Whoever ran the audit, who may see everything."""

    def text(self, value: Any) -> Any:
        return value

    def finding(self, finding: Finding) -> Finding:
        return finding

    def sees(self, column: str, cells: Collection[str], at_issue: bool) -> bool:
        return True


@dataclass(frozen=True)
class Supplier:
    """One source, who sees only what is listed here.

    That is the audit's figures, its own name, labels, the names of its files and of columns, and
    the cells of `columns`. Of a column that its findings name, it sees cells that are bare numbers.
    Any of these that holds another source's name is withheld.
    """

    source: Hashable
    names: Names
    columns: Collection[str]

    def text(self, value: Any) -> Any:
        named = value is not None and self.names.holds(value, but=self.source)
        return WITHHELD if named else value

    def finding(self, finding: Finding) -> Finding:
        region = finding.region
        if region:  # a category or a word is a cell, perhaps of another source's row
            ordered = region.relation in ("<", ">=") or isinstance(region.value, int | float)
            cut = region.value if ordered else None
            region = Region(self.text(region.column), region.relation, self.text(cut))
        return Finding(
            finding.kind,
            finding.rows,
            finding.numbers,
            columns=tuple(map(self.text, finding.columns)),
            classes=tuple(map(self.text, finding.classes)),
            region=region,
            period=finding.period,
            effect=finding.effect,
            remark=self.text(finding.remark),
            value=finding.value if isinstance(finding.value, int | float) else None,
        )

    def sees(self, column: str, cells: Collection[str], at_issue: bool) -> bool:
        return column in self.columns or (at_issue and all(map(_AMOUNT.fullmatch, cells)))


Reader = Owner | Supplier
