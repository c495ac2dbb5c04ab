"""Choose between a linear model, boosted trees and their average, by the loss on held-out rows."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sourcevet._arguments import own_stream
from sourcevet._linear import Linear, Matrix, blocks
from sourcevet.model._boosting import ExportError, fit_trees
from sourcevet.model._targets import Targets, fit_linear
from sourcevet.model._trees import Trees

MOST_CLASSES_FOR_TREES = 50
PENALTIES = 10.0 ** np.arange(1.5, -4.1, -0.5)
FOLDS = 5
MOST_ROWS_TO_REFIT = 100_000  # past this, the held-out rows add nothing worth doubling the time


class Parts(NamedTuple):
    """The fields of a `Predictor` that are learned from the targets."""

    linear: Linear | None = None
    trees: Trees | None = None
    digest: Linear | None = None


class Fold(NamedTuple):
    train: NDArray[np.intp]
    test: NDArray[np.intp]

    @classmethod
    def testing(cls, rows: NDArray[np.bool_]) -> Fold:
        return cls(np.flatnonzero(~rows), np.flatnonzero(rows))


def fold_numbers(items: NDArray[np.intp], targets: Targets, seed: int) -> NDArray[np.intp]:
    """Each row's fold. An item stays together, and each class is spread evenly."""
    first = np.unique(items, return_index=True)[1]
    order = own_stream(seed, "folds").permutation(len(first))
    if targets.classes is not None:
        order = order[np.argsort(targets.values[first][order], kind="stable")]
    numbers = np.argsort(order) % max(FOLDS, len(first) // 20_000)
    if targets.classes is not None:
        # One item of each class is never held out, so that every fold learns every class.
        numbers[items[np.unique(targets.values, return_index=True)[1]]] = -1
    return numbers[items]


@dataclass(frozen=True)
class Contest:
    """The same rows as a linear model's `matrix` and as the trees' `dense` columns."""

    matrix: Matrix
    dense: NDArray[np.float64]
    level_counts: list[int]
    has_words: bool
    targets: Targets
    fold_of: NDArray[np.intp]
    seed: int

    @cached_property
    def folds(self) -> list[Fold]:
        """Enough folds to test on about 4,000 rows, and fewer where many classes make them slow."""
        wanted = min(
            FOLDS, np.ceil(20_000 / len(self.targets)), np.ceil(250 / self.targets.outputs)
        )
        numbers = np.unique(self.fold_of[self.fold_of >= 0])[: int(wanted)]
        return [Fold.testing(self.fold_of == number) for number in numbers]

    def winner(self) -> Parts:
        """The best candidate, refitted on all rows."""
        penalty, rivals = self._best_penalty()
        linear = fit_linear(self.matrix, self.targets, penalty, rivals[0])
        if self.targets.outputs > MOST_CLASSES_FOR_TREES or not self.dense.shape[1]:
            return Parts(linear)
        contest, digest = self, None
        if self.has_words:  # trees cannot read words, but they can read what `linear` makes of them
            dense = np.hstack([self._out_of_fold(linear, penalty), self.dense])
            contest, digest = replace(self, dense=dense), linear
        try:
            share, rounds, trees = contest._try_trees(rivals)
            if trees and len(self.targets) < MOST_ROWS_TO_REFIT:
                trees = contest._trees(slice(None), rounds=rounds)
        except ExportError as error:
            warnings.warn(
                "The default model is linear, because sourcevet cannot read this scikit-learn's "
                f"trees ({error}). Upgrade sourcevet.",
                stacklevel=2,
            )
            trees = None
        if trees is None:
            return Parts(linear)
        return Parts(linear.scaled(1 - share) if share < 1 else None, trees.scaled(share), digest)

    def _linear(self, rows: NDArray, penalty: float, start: Linear | None) -> Linear:
        return fit_linear(self.matrix[rows], self.targets.take(rows), penalty, start)

    def _trees(self, rows: NDArray | slice, **stopping: Any) -> Trees | None:
        table, targets = self.dense[rows], self.targets.take(rows)
        return fit_trees(table, self.level_counts, targets, self.seed, **stopping)

    def _best_penalty(self) -> tuple[float, list[Linear]]:
        """Loosen the penalty while the held-out loss clearly falls. Gives each fold's model too."""
        best, lowest = PENALTIES[0], None
        models: list[Linear] = []
        for penalty in PENALTIES[:: 1 if self.targets.outputs < 100 else 2]:
            tried, losses = [], []
            for fold, start in zip_longest(self.folds, models):
                tried.append(self._linear(fold.train, penalty, start))
                for block in blocks(len(fold.test), self.targets.outputs):
                    scores = tried[-1].scores(self.matrix[fold.test[block]])
                    losses.append(self.targets.take(fold.test[block]).losses(scores))
            if lowest is not None and not _beats(np.concatenate(losses), lowest, errors=0.75):
                break
            best, lowest, models = penalty, np.concatenate(losses), tried
        return float(best), models

    def _out_of_fold(self, linear: Linear, penalty: float) -> NDArray[np.float64]:
        """Each row's scores from a linear model that has not seen it, as a new row's will be."""
        scores = linear.scores(self.matrix)
        for number in range(FOLDS):
            fold = Fold.testing((self.fold_of % FOLDS == number) & (self.fold_of >= 0))
            model = self._linear(fold.train, penalty, None)
            scores[fold.test] = model.scores(self.matrix[fold.test])
        return scores

    def _try_trees(self, rivals: list[Linear]) -> tuple[float, int, Trees | None]:
        """The trees' share of the model (0, a half or 1), their rounds, and the last fold's."""
        shares, outputs = (0.0, 0.5, 1.0), self.targets.outputs
        losses, rounds = np.zeros((len(shares), 0)), []
        # Each class has trees of its own, so many classes make do with fewer folds.
        for fold, linear in zip(self.folds[: max(1, 10 // outputs)], rivals, strict=False):
            table, test = self.dense[fold.test], self.targets.take(fold.test)
            trees = self._trees(fold.train, held_out=(table, test))
            if trees is None:
                return 0.0, 0, None
            rounds.append(len(trees.roots) // outputs)
            flat = linear.scores(self.matrix[fold.test])
            gap = trees.scores(table, self.level_counts) - flat
            losses = np.hstack([losses, [test.losses(flat + share * gap) for share in shares]])
            if _beats(losses[0], losses[1], errors=2):
                return 0.0, 0, None
        alone = 2 if _beats(losses[2], losses[0], errors=0) else 0
        chosen = 1 if _beats(losses[1], losses[alone], errors=1) else alone
        return shares[chosen], round(np.mean(rounds)), trees if chosen else None


def _beats(losses: NDArray, rival: NDArray, errors: float) -> bool:
    """Whether the mean loss is below the rival's by that many standard errors."""
    gains = rival - losses
    return bool(gains.mean() > errors * gains.std() / np.sqrt(len(gains)))
