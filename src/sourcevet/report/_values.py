"""Choose which values of a row to show, on a page that may be sent to the row's source."""

from __future__ import annotations

import pandas as pd

from sourcevet._result import Audit, SourceAudit

MOST_VALUES = 12


def cell_text(cell: object) -> str:
    return "" if pd.isna(cell) is True else " ".join(str(cell).split())


class ValueChooser:
    def __init__(self, audit: Audit) -> None:
        self._features = {name: kind for name, kind in audit.columns.items() if kind != "ignored"}
        self._classes = set(map(cell_text, audit.classes))
        # A number among the values is not taken for a source's name.
        ids = (cell_text(found.source) for found in audit.sources)
        self._ids = {text for text in ids if any(map(str.isalpha, text))}

    def choose(
        self, rows: pd.DataFrame, found: SourceAudit
    ) -> tuple[list[list[tuple[str, str]]], int]:
        """The (column, text) pairs of each of `found`'s examples, and how many are left out."""
        cells = rows.astype(object).to_numpy().T
        columns = [
            (str(name), list(map(cell_text, each)))
            for name, each in zip(rows.columns, cells, strict=True)
        ]
        news = [column for column in columns if self._adds(*column, found)]
        allowed = [n for n, column in enumerate(news) if not self._private(*column, found)]
        best = sorted(allowed, key=lambda n: self._dullness(news[n][0], found))[:MOST_VALUES]
        shown = [news[n] for n in sorted(best)]
        values = [[(name, texts[row]) for name, texts in shown] for row in range(len(rows))]
        return values, len(news) - len(shown)

    def _adds(self, name: str, texts: list[str], found: SourceAudit) -> bool:
        """An empty column may be another file's. Others only repeat the source or the label."""
        pairs = zip(texts, found.examples, strict=False)
        repeats = all(text in (str(found.source), str(each.given)) for text, each in pairs)
        return any(texts) and (name in self._features or not repeats)

    def _private(self, name: str, texts: list[str], found: SourceAudit) -> bool:
        """Whether it names another source, or holds somebody else's labels, such as a key."""
        values = set(texts) - {"", cell_text(found.source)}
        labels = name not in self._features and bool(values) and values <= self._classes
        return labels or not values.isdisjoint(self._ids)

    def _dullness(self, name: str, found: SourceAudit) -> int:
        if name in found.columns or (len(name) > 1 and name in found.evidence):
            return 0
        # Ids and texts let a person recognise the row.
        return 1 if self._features.get(name, "text") == "text" else 2
