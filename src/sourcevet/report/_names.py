"""Tell whether a text holds a source's name."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache

LONGEST_SHOWN = 2_000
_WORDS = re.compile(r"[^\W_]+")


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
