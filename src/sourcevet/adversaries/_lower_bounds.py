"""The constructions behind the paper's lower bounds, Theorems 2 and 3.

Both use a common point and a rare one, and two rules that differ only on the rare one. The
adversary makes the data look the same under either rule, so a learner must guess:

    world = TwoPoints.against_merging(sources=10, corrupt=2)
    attacked = FixedSet(Cancel(), bad=[8, 9]).attack(*world.sample(10, 1000))
    world.risk(model.fit(attacked.X, attacked.y))  # compare with world.floor
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.rows import Rows
from sourcevet.adversaries._models import Seed
from sourcevet.adversaries._scene import Forgery, Scene, by_source


@dataclass(frozen=True)
class TwoPoints:
    """One feature: 0, which has the label 1, or with chance `rare` 1, which has the label `truth`.

    The theorems say that each learner fails for one of the two values of `truth`, 1 and -1.
    """

    rare: float
    truth: int = 1

    def __post_init__(self) -> None:
        if not 0 < self.rare <= 1 or self.truth not in (1, -1):
            raise InputError("`rare` must be a chance above 0, and `truth` must be 1 or -1.")

    @classmethod
    def against_merging(cls, sources: int, corrupt: int, truth: int = 1) -> TwoPoints:
        """Eq. 65, to be attacked with `Cancel`. It exists for up to two thirds corrupt."""
        _check_counts(sources, corrupt, most=2 * sources // 3)
        return cls(corrupt / (sources - corrupt) / 2, truth)

    @classmethod
    def against_any_learner(
        cls, sources: int, corrupt: int, rows: int, truth: int = 1
    ) -> TwoPoints:
        """Eq. 81, to be attacked with `Mirror`."""
        _check_counts(sources, corrupt, most=sources - 1)
        if rows < 1:
            raise InputError(f"`rows` is {rows}, but each source needs at least one.")
        return cls(corrupt / sources / (2 * rows), truth)

    @property
    def floor(self) -> float:
        """The risk that the theorem says is exceeded in more than 1 run of 20."""
        return self.rare / 4

    @property
    def hypotheses(self) -> list[partial[NDArray]]:
        """The two rules, for `pac.Finite`. One of them makes no errors."""
        return [partial(_label, 1), partial(_label, -1)]

    def sample(
        self, sources: int, rows: int, random_state: Seed = 0
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Clean X, y and source ids from 0. A seed gives the same X for either `truth`."""
        X = (np.random.default_rng(random_state).random((sources * rows, 1)) < self.rare) * 1
        return X, _label(self.truth, X), np.repeat(np.arange(sources), rows)

    def risk(self, model: Any) -> float:
        """The exact error rate of a fitted model, or of a function of X."""
        points = np.array([[0], [1]])
        wrong = getattr(model, "predict", model)(points) != _label(self.truth, points)
        return float(np.dot(wrong, [1 - self.rare, self.rare]))


@dataclass(frozen=True)
class Cancel:
    """Eq. 68: one wrongly labelled rare point for each clean one, so that merged data is a tie."""

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        rare = np.arange(len(scene.own)) < _is_rare(scene.honest).sum()
        return Forgery(_forged(scene, rare), "each clean rare point is cancelled by a wrong one")


@dataclass(frozen=True)
class Mirror:
    """Eq. 84: a wrongly labelled copy of each clean source that holds the rare point.

    Where too many sources hold it, nothing is changed.
    """

    def __call__(self, scene: Scene, rng: np.random.Generator) -> Forgery:
        if scene.rows.sources.value_counts().nunique() > 1:
            raise InputError("Mirror copies whole sources, so all must have the same size.")
        slots = by_source(scene.own)
        if scene.rows.sources[_is_rare(scene.rows)].nunique() > len(slots):
            return Forgery(scene.own, "too many sources hold the rare point, so nothing is changed")
        honest = _is_rare(scene.honest)
        originals = [honest[rows] for rows in by_source(scene.honest) if honest[rows].any()]
        rare = np.zeros(len(scene.own), dtype=bool)
        for slot, original in zip(slots, originals, strict=False):
            rare[slot] = original
        return Forgery(_forged(scene, rare), "sources with the rare point are copied, relabelled")


def _label(truth: int, X: Any) -> NDArray:
    return np.where(np.asarray(X)[:, 0] == 1, truth, 1)


def _is_rare(rows: Rows) -> NDArray[np.bool_]:
    values = np.asarray(rows.X)
    if values.shape[1:] != (1,) or not (
        np.isin(values, [0, 1]).all() and rows.y.isin([1, -1]).all()
    ):
        raise InputError("This attack needs the paper's two points. Use TwoPoints(...).sample().")
    return values[:, 0] == 1


def _forged(scene: Scene, rare: NDArray[np.bool_]) -> Rows:
    """Wrongly labelled rare points where `rare`, and common ones in the other rows."""
    truth = scene.rows.y[_is_rare(scene.rows)].to_numpy().max(initial=-1)
    X = pd.DataFrame(rare[:, None] * 1, columns=scene.rows.X.columns)
    return replace(scene.own, X=X, y=pd.Series(_label(-truth, X)))


def _check_counts(sources: int, corrupt: int, most: int) -> None:
    if not 1 <= corrupt <= most:
        raise InputError(f"Of {sources:,} sources, `corrupt` must be from 1 to {most:,}.")
