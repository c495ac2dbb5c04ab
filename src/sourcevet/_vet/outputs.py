"""What is given for each row and each item, block by block."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.table import Block
from sourcevet._vet.assess import Assessment, Sources
from sourcevet._vet.constants import CAUTION
from sourcevet._vet.judged import Judge, Judged


@dataclass(frozen=True)
class Outputs:
    judge: Judge
    found: Assessment
    strangers: Sources

    def fill(self, whole: bool) -> dict[str, Any]:
        """The values of rows that lack a label or a source. A `whole` table has none."""
        task = self.found.lens.rule.task
        label = task.decode(np.zeros(1, int))[0]
        typed = isinstance(label, np.floating) or (whole and isinstance(label, np.generic))
        expected = (np.nan if isinstance(label, np.floating) else label) if typed else None
        return {"keep": False, "weights": 0.0, "doubt": np.nan, "expected": expected}

    def by_row(self, block: Block) -> pd.DataFrame:
        """The last reading of the table."""
        judged = self.judge(block)
        self.judge.forget(block)
        weights, doubt = self.of_rows(judged)
        columns = {
            "weights": weights,
            "doubt": doubt,
            "keep": ~self.found.rejected[judged.source] & ~self.found.lapsed(judged),
        }
        columns["expected"] = self._expected(judged, block.rows.y, doubt)
        return pd.DataFrame(columns, index=judged.position, copy=False)

    def of_rows(self, judged: Judged) -> tuple[NDArray, NDArray]:
        """Each row's weight, and its doubt."""
        say, right, doubt = self.found.weigh(judged, self.strangers)
        weights = say * right**CAUTION
        if (inference := judged.ruling.inference) is not None:
            return weights, inference.doubt
        # The rule cannot speak for a row with a faulty cell.
        doubt[judged.faulty] = self.found.noise.shares[judged.source[judged.faulty]]
        return weights, doubt

    def mean_weights(self, source: NDArray, weights: NDArray) -> NDArray:
        """Of a source outside the sample, it is what its share of wrong labels would give."""
        found, sources = self.found, len(self.strangers)
        rows, lost = np.bincount(source, minlength=sources), found.noise.shares
        guess = found.blocs.weight * ~found.rejected * (1 - lost * found.noise.noisy)
        sums = np.bincount(source, weights, sources)
        return np.where(rows > 0, sums / np.maximum(rows, 1), guess)

    def _expected(self, judged: Judged, labels: pd.Series, doubt: NDArray) -> NDArray:
        task, (belief, answers, inference, _) = self.found.lens.rule.task, judged.ruling
        if answers is not None and inference is not None:
            return task.decode(inference.label)[answers.item]
        at = np.flatnonzero(doubt > 0.5)
        instead = task.decode(task.instead(belief[:, at], judged.target[at]))
        expected = labels.to_numpy(instead.dtype, copy=True)
        expected[at] = instead
        return expected

    def by_item(self, block: Block) -> pd.DataFrame:
        """The consensus, indexed by item."""
        task, judged, items = self.found.lens.rule.task, self.judge(block), block.rows.items
        assert items is not None
        codes, names = pd.factorize(items)
        first = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
        _, answers, inference, _ = judged.ruling
        if answers is not None and inference is not None:
            item = answers.item[first]
            columns = {"label": task.decode(inference.label)[item]}
            columns["confidence"] = inference.confidence[item]
            extra = {name: task.decode(each)[item] for name, each in inference.extra.items()}
        else:
            doubt = self.of_rows(judged)[1]
            expected = self._expected(judged, block.rows.y, doubt)
            columns = {"label": expected[first], "confidence": np.maximum(doubt, 1 - doubt)[first]}
            extra = {}
        columns["answers"] = np.bincount(codes[codes >= 0], minlength=len(names))
        return pd.DataFrame(columns | extra, index=pd.Index(names, name="item"))
