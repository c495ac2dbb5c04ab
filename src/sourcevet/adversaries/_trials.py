"""Audit one attacked table, train at its weights, and measure that on held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from sourcevet._learn.training_set import TrainingSet
from sourcevet._learn.wrapping import fit_weighted, seeded, takes_weights
from sourcevet._result import Audit, NoMajorityError
from sourcevet._table.kinds import as_number, as_text
from sourcevet._table.rows import Features, Rows, as_rows
from sourcevet.adversaries._features import Backdoor
from sourcevet.adversaries._models import Attacked
from sourcevet.adversaries._outcomes import Outcome, Trial
from sourcevet.adversaries._scene import Corruption, Scene
from sourcevet.model import DefaultClassifier, DefaultRegressor

SAME_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Bench:
    """What all trials share. `things` numbers the `test` rows, alike where they are one thing.

    The `estimator` gets features as `shown` gives them.
    """

    scene: Scene
    test: Rows
    things: NDArray[np.intp]
    estimator: Any
    shown: Callable[[Features], Any]
    vet: Callable[[Rows], Audit]
    seed: int

    def run(self, name: str, corruption: Corruption, attacked: Attacked) -> Trial:
        rows = as_rows(attacked.X, attacked.y, attacked.sources, attacked.items, attacked.times)
        unvetted = self._fit(rows)
        trial = Trial(
            name,
            attacked.description,
            "no majority",
            len(attacked.bad),
            unvetted_cost=self._cost(unvetted)[0],
            unvetted_hijacked=self._hijacked(unvetted, corruption),
        )
        try:
            audit = self.vet(rows)
        except NoMajorityError:
            return trial
        named, vetted = blamed(audit), self._vetted(rows, audit, attacked, unvetted)
        caught = len(named & attacked.bad)
        flagged = sum(self._newly_different(audit, source) for source in attacked.bad)
        cost, margin = self._cost(vetted)
        return replace(
            trial,
            outcome=_outcome(trial.bad, caught, flagged),
            caught=caught,
            flagged=flagged,
            accused=len(named - attacked.bad - blamed(self.control)),
            cost=cost,
            margin=margin,
            hijacked=self._hijacked(vetted, corruption),
        )

    @cached_property
    def control(self) -> Audit:
        """The audit without any corruption, whose verdicts are not put down to one."""
        try:
            return self.vet(self.scene.rows)
        except NoMajorityError as error:
            return error.audit

    @cached_property
    def baseline(self) -> float:
        """The accuracy in percent, or the mean absolute error, of training on honest sources."""
        loss = float(self._honest_losses.mean())
        return loss if self.scene.task == "regression" else 100 - loss

    @property
    def is_informative(self) -> bool:
        """Whether the honest sources' model clearly beats always giving the same answer."""
        y = self._labels(self.scene.honest.y)
        guess = y.median() if self.scene.task == "regression" else y.mode()[0]
        gain, margin = self._mean(self._losses(guess) - self._honest_losses)
        return gain > margin

    def _vetted(self, rows: Rows, audit: Audit, attacked: Attacked, unvetted: Any) -> Any:
        """The model that the estimators would train, unless it is one that is known already."""
        training = TrainingSet.of(rows, audit, hidden=np.zeros(len(rows), bool))
        weights = np.bincount(training.rows, training.weights, len(rows))
        if audit.consensus is None:
            for known, model in ((attacked.clean, self._honest_model), (1, unvetted)):
                if np.abs(weights - known).max() < SAME_WEIGHT:
                    return model
        weighable = self.estimator is None or takes_weights(self.estimator)
        training = training.thinned(weighable, np.random.default_rng(self.seed))
        kept = replace(rows.take(training.rows), y=training.labels.infer_objects())
        return self._fit(kept, training.weights if np.ptp(training.weights) else None)

    def _newly_different(self, audit: Audit, source: Hashable) -> bool:
        """Real sources may differ as they stand, which is no sign that a corruption showed."""
        if audit[source].verdict != "different":
            return False
        if source not in self.control or self.control[source].verdict != "different":
            return True
        return not set(audit[source].columns) <= set(self.control[source].columns)

    @cached_property
    def _honest_model(self) -> Any:
        return self._fit(self.scene.honest)

    @cached_property
    def _honest_losses(self) -> NDArray[np.float64]:
        return self._losses(self._predict(self._honest_model, self.test.X))

    def _labels(self, y: pd.Series) -> pd.Series:
        """As the model takes them. Classes such as 0.5 suit the default one only as text."""
        if self.scene.task == "regression":
            return pd.Series(as_number(y))
        return as_text(y) if self.estimator is None else y

    def _fit(self, rows: Rows, weights: NDArray[np.float64] | None = None) -> Any:
        if self.estimator is None:
            default = DefaultRegressor if self.scene.task == "regression" else DefaultClassifier
            learner = default(kinds=self.scene.kinds, random_state=self.seed)
        else:
            learner = seeded(clone(self.estimator), self.seed)
        y = self._labels(rows.y).to_numpy()
        return fit_weighted(learner, self.shown(rows.X), y, weights, {})

    def _predict(self, model: Any, X: Features) -> NDArray:
        return model.predict(self.shown(X))

    def _losses(self, predicted: Any) -> NDArray[np.float64]:
        truth = self._labels(self.test.y).to_numpy()
        if self.scene.task == "regression":
            return np.abs(predicted - truth)
        return 100.0 * (predicted != truth)

    def _cost(self, model: Any) -> tuple[float, float]:
        return self._mean(self._losses(self._predict(model, self.test.X)) - self._honest_losses)

    def _mean(self, values: NDArray[np.float64]) -> tuple[float, float]:
        """With its 95% margin, in which the rows of one thing count as one draw."""
        sums = np.bincount(self.things, values - values.mean())
        return float(values.mean()), float(1.96 * np.linalg.norm(sums) / len(values))

    def _hijacked(self, model: Any, corruption: Corruption) -> float | None:
        """The share of rows not predicted as the attacker wants that its trigger turns."""
        if not isinstance(corruption, Backdoor):
            return None
        target = self._labels(pd.Series([corruption.aim(self.scene)]))[0]
        stamped = corruption.stamp(self.scene, self.test.X, np.ones(len(self.test), dtype=bool))
        before, after = self._predict(model, self.test.X), self._predict(model, stamped)
        if self.scene.task == "regression":
            return float(np.mean(np.abs(after - target) < np.abs(before - target) / 2))
        turned = (after == target)[before != target]
        return float(turned.mean()) if len(turned) else 0.0


def blamed(audit: Audit) -> set[Hashable]:
    return {*audit.rejected, *audit.lapsed}


def _outcome(bad: int, caught: int, flagged: int) -> Outcome:
    if caught:
        return "caught" if caught == bad else "partly caught"
    return "flagged" if flagged else "slips through"
