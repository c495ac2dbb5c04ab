"""One label for each shared item, from its answers weighed by their sources' quality."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._data.table import Block
from sourcevet._filter.reading import Reading
from sourcevet._filter.reference import Reference


@dataclass(frozen=True)
class Consensus:
    """`voices` is 0 for a rejected source."""

    reading: Reading
    reference: Reference
    voices: NDArray[np.float64]

    def __call__(self, block: Block) -> pd.DataFrame:
        rows, items = self.reading.code(block), block.rows.items
        assert items is not None
        items = items.loc[rows.position]
        counted = np.flatnonzero((self.voices[rows.source] > 0) & items.notna())
        rows = rows.take(counted)
        first, label, confidence = self.reference.consensus(rows, self.voices)
        answers = np.unique(rows.item, return_counts=True)[1]
        return pd.DataFrame(
            {
                "label": self.reading.task.decode(label),
                "confidence": confidence,
                "answers": answers,
            },
            index=pd.Index(items.iloc[counted[first]], name="item"),
        ).iloc[np.argsort(first)]
