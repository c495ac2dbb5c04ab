"""What each reader may be shown. All text from the data reaches a source's page through here."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from sourcevet._result import Audit, Finding, Region

LONGEST_SHOWN = 2_000
_WORDS = re.compile(r"[^\W_]+")
_LETTERS = re.compile(r"[^\W\d_]+")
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
    under four digits, is too common to name anybody. The words of `labels` were not made from
    names: 'evaluation' does not name Eva, though 'ask Eva' and 'askEva' do.
    """

    def __init__(self, sources: Iterable[Hashable], labels: Iterable[object] = ()) -> None:
        spellings = (each for source in sources for each in _spellings(source))
        self._names = {name for name in spellings if len(name) >= (4 if name.isdigit() else 2)}
        self._lengths = defaultdict(set)
        for name in self._names:
            self._lengths[name[:2]].add(len(name))
        words = {word for label in labels for word in _words(str(label)[:LONGEST_SHOWN])}
        self._ordinary = {_fold(word) for word in words if self._is_ordinary(word)}
        self._search = cache(self._outside_ordinary_words)

    @classmethod
    def of(cls, audit: Audit) -> Names:
        return cls((found.source for found in audit.sources), _shared_labels(audit))

    def holds(self, text: object, but: Hashable = "") -> bool:
        """Whether `text` holds a name, other than as a part of the name `but`."""
        folded, spans = self._search(str(text)[:LONGEST_SHOWN])
        owns = _spellings(but) - {""} if spans else ()
        return not all(
            any(own in folded[max(0, stop - len(own)) : start + len(own)] for own in owns)
            for start, stop in spans
        )

    def _is_ordinary(self, word: str) -> bool:
        """Whether the word holds names, but none that starts and ends where one of its parts does.

        A script without capitals may have no spaces either, so nothing shows where its words end.
        """
        folded, spans = self._spans(word)
        if not spans:
            return False
        edges = {1 + len(_fold(word[:at])) for at in (0, *_starts_of_parts(word), len(word))}
        return all(folded[a:b].islower() and not {a, b} <= edges for a, b in spans)

    def _outside_ordinary_words(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        folded, spans = self._spans(text)
        words = _LETTERS.finditer(folded) if spans and self._ordinary else ()
        ordinary = [word.span() for word in words if word[0] in self._ordinary]
        return folded, [(a, b) for a, b in spans if not any(i <= a and b <= j for i, j in ordinary)]

    def _spans(self, text: str) -> tuple[str, list[tuple[int, int]]]:
        folded = f" {_fold(text)} "
        return folded, [
            (at, at + length)
            for at in range(len(folded))
            for length in self._lengths.get(folded[at : at + 2], ())
            if (name := folded[at : at + length]) in self._names
            and _stands_out(name, folded[at - 1] + folded[at + length : at + length + 1])
        ]


def _shared_labels(audit: Audit) -> Iterable[object]:
    """The classes that several sources use, since one source's own may be a remark on another.

    Where there are more classes than any source's confusions list, all are taken to be shared.
    """
    listed = [found.confusions for found in audit.sources]
    if len(audit.classes) > max(map(len, listed), default=0):
        return audit.classes
    used = ({label for each in own for label in (each.expected, each.given)} for own in listed)
    users = Counter(label for labels in used for label in labels)
    return [label for label, sources in users.items() if sources > 1]


def _words(text: str) -> list[str]:
    return _LETTERS.findall(_unaccented(text))


def _starts_of_parts(word: str) -> list[int]:
    """Where the case shows a new part, as twice in 'askEVANow'."""
    return [
        at
        for at, (before, letter) in enumerate(pairwise(word), 1)
        if letter.isupper() and (before.islower() or word[at + 1 : at + 2].islower())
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
    return " ".join(_WORDS.findall(_unaccented(text).casefold()))


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text)
    return "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
