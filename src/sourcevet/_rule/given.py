"""Choose what gives the rule its scores, from the argument `reference`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError
from sourcevet._rule.learners import BuiltIn, Estimator, Given, Learner
from sourcevet._table.coding import Coded
from sourcevet._table.encoding import Encoder
from sourcevet._table.form import Blanks, Form
from sourcevet._table.rows import Features
from sourcevet._table.schema import Schema
from sourcevet._tasks import Task
from sourcevet._wording import count


@dataclass(frozen=True)
class UserRule:
    """What was `given`, if anything, the `form` of X, and how many `rows` the table has."""

    given: Any
    form: Form
    rows: int

    def learner(
        self, task: Task, encoder: Encoder, schema: Schema, sample: Coded, seed: int
    ) -> Learner | Given | None:
        """None where there are no features to learn from."""
        if self.given is None:
            width = sample.features.dense.shape[1] + sample.features.sparse.shape[1]
            return BuiltIn.suited_to(task, encoder, len(sample), seed) if width else None
        if hasattr(self.given, "fit"):
            if not sample.block.X.shape[1]:
                raise InputError("`reference` is an estimator, so it needs features. Pass X.")
            return Estimator(self.given, _Shown(Blanks.of(sample.block.X, schema), self.form), seed)
        given = self.given.compute() if hasattr(self.given, "__dask_graph__") else self.given
        if np.ndim(given) not in (1, 2) or len(given) != self.rows:
            raise InputError(
                f"`reference` must be an estimator, or its out-of-fold predictions for each of "
                f"the {count(self.rows, 'row')}, but its shape is {np.shape(given)}."
            )
        if np.mean(pd.isna(np.asarray(given))) > 0.5:
            raise InputError(
                "Most of `reference` is missing. Give a prediction for every labelled row."
            )
        columns = pd.Index(given.columns) if hasattr(given, "columns") else None
        return Given(task.scores(task.prior_of(given, columns))[0].astype(np.float32))


@dataclass(frozen=True)
class _Shown:
    """Rows as the user gave them, but without the columns that would give the label away."""

    blanks: Blanks
    form: Form

    def __call__(self, X: Features) -> Any:
        return self.form.restore(self.blanks(X))
