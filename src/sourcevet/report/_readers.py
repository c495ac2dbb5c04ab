"""What each reader may be shown. All text from the data reaches a source's page through here."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from sourcevet._result import Finding, Region

LONGEST_SHOWN = 2_000
_WORDS = re.compile(r"[^\W_]+")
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


class Names:
    """Names are found within longer words, whatever their case, accents and punctuation.

    Two Latin letters count only as a word, and a number only in full. One character, or a number
    under four digits, is too common to name anybody.
    """

    def __init__(self, sources: Iterable[Hashable]) -> None:
        spellings = (each for source in sources for each in _spellings(source))
        self._names = {name for name in spellings if len(name) >= (4 if name.isdigit() else 2)}
        self._lengths = defaultdict(set)
        for name in self._names:
            self._lengths[name[:2]].add(len(name))
        self._search = cache(self._spans)

    def holds(self, text: object, but: Hashable = "") -> bool:
        """Whether `text` holds a name, other than as a part of the name `but`."""
        folded, spans = self._search(str(text)[:LONGEST_SHOWN])
        owns = _spellings(but) - {""} if spans else ()
        return not all(
            any(own in folded[max(0, stop - len(own)) : start + len(own)] for own in owns)
            for start, stop in spans
        )

    def _spans(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        folded = f" {_fold(text)} "
        return folded, [
            (at, at + length)
            for at in range(len(folded))
            for length in self._lengths.get(folded[at : at + 2], ())
            if (name := folded[at : at + length]) in self._names
            and _stands_out(name, folded[at - 1] + folded[at + length : at + length + 1])
        ]


def _stands_out(name: str, neighbours: str) -> bool:
    if name.isdigit():
        return not any(map(str.isdigit, neighbours))
    short_word = len(name) == 2 and name.isascii() and name.isalpha()
    return not (short_word and any(map(str.isalpha, neighbours)))


def _spellings(source: Hashable) -> set[str]:
    folded = _fold(str(source))
    return {folded, folded.replace(" ", "")}


def _fold(text: str) -> str:
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    return " ".join(_WORDS.findall(text.casefold()))
