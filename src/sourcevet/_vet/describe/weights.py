"""What is given for each row and each item, block by block."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from sourcevet._table.table import Block, MemoryTable, Table
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.summarise.rows import Evaluated, Evaluator

# A label's weight is its chance of being right, to this power: a model loses about this many
# times more by a wrong label than it gains by a right one.
CAUTION = 3
MOST_PROBABILITIES = 300_000_000  # answers times classes, in memory


def weights_and_doubts(found: Judgement, rows: Evaluated) -> tuple[NDArray, NDArray]:
    if (held := rows.weighed.get(id(found))) is None:
        weight, right, doubt = found.weigh(rows)
        if (inference := rows.prediction.inference) is not None:
            # An answer that is clearly outvoted loses weight, however few there are.
            doubt, item = inference.doubt, rows.shared[0].item
            sound, best = 1.001 - doubt, np.zeros(len(inference.confidence), doubt.dtype)
            np.maximum.at(best, item, sound)
            right = np.minimum(right, 2 * sound / best[item] + found.vouched[rows.source])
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

    def by_item(self, table: Table, classes: tuple[Any, ...], rows: int) -> dict[str, Any]:
        """The `consensus` and, if there are `classes` and they fit in memory, `probabilities`."""
        task = self.found.reference.rule.task
        if isinstance(table, MemoryTable) and rows * len(classes) > MOST_PROBABILITIES:
            classes = ()
        names = {
            f"p{at}": classes[place] for place, at in enumerate(task.classes.get_indexer(classes))
        }
        found = table.collect(partial(self._by_item, bool(classes)))
        if not any(name in found.columns for name in names):
            return {"consensus": found}
        chances = found[list(names)].rename(columns=names)
        return {"consensus": found.drop(columns=list(names)), "probabilities": chances}

    def _by_item(self, with_chances: bool, block: Block) -> pd.DataFrame:
        task, rows, items = self.found.reference.rule.task, self.evaluator(block), block.rows.items
        assert items is not None
        codes, names = pd.factorize(items)
        first = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
        _, answers, inference, _ = rows.prediction
        bounds: Any = ()
        chances: Any = None
        if answers is not None and inference is not None:
            item = answers.item[first]
            label, confidence = task.decode(inference.label)[item], inference.confidence[item]
            bounds = () if inference.bounds is None else task.decode(inference.bounds[item]).T
            chances = (
                inference.chances[item] if with_chances and inference.chances is not None else None
            )
        else:
            doubt = weights_and_doubts(self.found, rows)[1]
            label = self._expected(rows, block.rows.y, doubt)[first]
            confidence = np.maximum(doubt, 1 - doubt)[first]
            bounds = (np.nan, np.nan) if task.level == "interval" else ()
            if with_chances and task.level != "sets":
                chances = _lone_chances(rows.belief[:, first], rows.target[first], doubt[first])
                label, confidence = task.decode(chances.argmax(axis=1)), chances.max(axis=1)
        columns = {"label": label, "confidence": confidence.astype(float)}
        columns["answers"] = np.bincount(codes[codes >= 0], minlength=len(names))
        columns |= dict(zip(("low", "high"), bounds, strict=False))
        if chances is not None:
            chances = chances.toarray() if sparse.issparse(chances) else chances
            columns |= {f"p{at}": each for at, each in enumerate(chances.T.astype(np.float32))}
        return pd.DataFrame(columns, index=pd.Index(names, name="item"))


def _lone_chances(belief: NDArray, target: NDArray, doubt: NDArray) -> NDArray:
    """By row and class. The other classes share the doubt as the rule would."""
    given = target == np.arange(len(belief))[:, None]
    return np.where(given, 1 - doubt, doubt * softmax(np.where(given, -np.inf, belief), axis=0)).T
