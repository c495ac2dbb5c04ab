"""What is given for each row and each item, block by block."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._table.table import Block
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.summarise.rows import Evaluated, Evaluator

# A label's weight is its chance of being right, to this power: a model loses about this many
# times more by a wrong label than it gains by a right one.
CAUTION = 3


def weights_and_doubts(found: Judgement, rows: Evaluated) -> tuple[NDArray, NDArray]:
    if (held := rows.weighed.get(id(found))) is None:
        weight, right, doubt = found.weigh(rows)
        if (inference := rows.prediction.inference) is not None:
            doubt = inference.doubt
        held = rows.weighed[id(found)] = weight * right**CAUTION, doubt
    return held


@dataclass(frozen=True)
class Outputs:
    evaluator: Evaluator
    found: Judgement

    def fill(self, whole: bool) -> dict[str, Any]:
        """The values of rows that lack a label or a source. A `whole` table has none."""
        label = self.found.reference.rule.task.decode(np.zeros(1, int))[0]
        typed = isinstance(label, np.floating) or (whole and isinstance(label, np.generic))
        expected = (np.nan if isinstance(label, np.floating) else label) if typed else None
        return {"keep": False, "weights": 0.0, "doubt": np.nan, "expected": expected}

    def by_row(self, block: Block) -> pd.DataFrame:
        """The last reading of the table."""
        rows = self.evaluator(block)
        self.evaluator.forget(block)
        weights, doubt = weights_and_doubts(self.found, rows)
        columns = {"weights": weights, "doubt": doubt}
        columns["keep"] = ~self.found.rejected[rows.source] & ~self.found.lapsed(rows)
        columns["expected"] = self._expected(rows, block.rows.y, doubt)
        return pd.DataFrame(columns, index=rows.position, copy=False)

    def _expected(self, rows: Evaluated, labels: pd.Series, doubt: NDArray) -> NDArray:
        task, (belief, answers, inference, _) = self.found.reference.rule.task, rows.prediction
        if answers is not None and inference is not None:
            return task.decode(inference.label)[answers.item]
        at = np.flatnonzero(doubt > 0.5)
        instead = task.decode(task.instead(belief[:, at], rows.target[at]))
        expected = labels.to_numpy(instead.dtype, copy=True)
        expected[at] = instead
        return expected

    def by_item(self, block: Block) -> pd.DataFrame:
        """The consensus, indexed by item."""
        task, rows, items = self.found.reference.rule.task, self.evaluator(block), block.rows.items
        assert items is not None
        codes, names = pd.factorize(items)
        first = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
        _, answers, inference, _ = rows.prediction
        if answers is not None and inference is not None:
            item = answers.item[first]
            columns = {"label": task.decode(inference.label)[item]}
            columns["confidence"] = inference.confidence[item]
            extra = {name: task.decode(each)[item] for name, each in inference.extra.items()}
        else:
            doubt = weights_and_doubts(self.found, rows)[1]
            expected = self._expected(rows, block.rows.y, doubt)
            columns = {"label": expected[first], "confidence": np.maximum(doubt, 1 - doubt)[first]}
            extra = {}
        columns["answers"] = np.bincount(codes[codes >= 0], minlength=len(names))
        return pd.DataFrame(columns | extra, index=pd.Index(names, name="item"))
