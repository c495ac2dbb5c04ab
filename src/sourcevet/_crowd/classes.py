"""Shared answers that are classes or grades: Dawid and Skene's model, with shrunk confusions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from sourcevet._crowd.answers import Answers, Inference


@dataclass(frozen=True)
class Classes:
    """The share of each class, and each source's chance of each answer given each class."""

    shares: NDArray
    confusions: NDArray
    copies: tuple[NDArray[np.intp], ...] = ()

    @classmethod
    def fit(
        cls,
        answers: Answers,
        *,
        sources: int,
        classes: int,
        ordered: bool,
        trusted: NDArray[np.bool_],
        members: NDArray[np.bool_] | None,
        seed: int,
    ) -> Classes:
        """Fit by expectation and maximisation, starting from the members' vote."""
        cell = answers.source * classes + answers.target
        given = sparse.csr_array(
            (np.ones(len(cell)), (cell, answers.item)), shape=(sources * classes, answers.items)
        )
        belief = np.full((answers.items, classes), 1e-3)
        say = 1.0 if members is None else 0.01 + (members | trusted)[answers.source]
        np.add.at(belief, (answers.item, answers.target), say)
        belief /= belief.sum(1, keepdims=True)
        eye = np.eye(classes)
        for _ in range(20):
            belief[answers.gold_items] = eye[answers.gold]
            counts = (given @ belief).reshape(sources, classes, classes)
            right = (np.einsum("jkk->j", counts) + 3) / (counts.sum((1, 2)) + 4)
            right = right[:, None, None]
            counts += 2 * classes * (right * eye + (1 - right) * (1 - eye) / max(classes - 1, 1))
            model = cls(belief.mean(0) + 1e-9, counts / counts.sum(1, keepdims=True))
            belief = softmax(model._evidence(answers)[1], axis=1)
        return model

    def _evidence(self, answers: Answers) -> tuple[NDArray, NDArray]:
        own = np.log(self.confusions[answers.source, answers.target])
        total = np.tile(np.log(self.shares), (answers.items, 1))
        if answers.prior is not None:
            total = (total + np.log(answers.prior + 1e-3)) / 2
        np.add.at(total, answers.item, own)
        return own, total

    def infer(self, answers: Answers) -> Inference:
        """Give each item's consensus, and what the rest say of each answer."""
        own, total = self._evidence(answers)
        total[answers.gold_items] = -np.inf
        total[answers.gold_items, answers.gold] = 0
        belief = softmax(total, axis=1)
        others = softmax(total[answers.item] - own, axis=1)
        doubt = 1 - belief[answers.item, answers.target]
        return Inference(belief.argmax(1), belief.max(1), others, doubt, {})
