"""Whether known answers overturn the majority."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import CLEAR
from sourcevet._tasks.task import Array
from sourcevet._vet.fit.rounds import Rounds
from sourcevet._vet.reference import Sources


def _counts(rounds: Rounds) -> tuple[NDArray, Array]:
    """Each source's rows with gold, and how many of them are right. The sample holds them all."""
    rows, trainer = rounds.sample.rows, rounds.trainer
    at = np.flatnonzero(rows.gold >= 0)
    right = trainer.task.match(
        trainer.task.answers(rows.labels.iloc[at]), trainer.gold[rows.gold[at]]
    )
    given, sources = rows.source[at], len(trainer.trusted)
    return np.bincount(given, minlength=sources), np.bincount(given, right, sources)


def anchors(rounds: Rounds) -> Sources:
    """The sources that gold shows to be good, where it shows that the majority is not.

    That is where they clearly outscore the majority, and make under half of its errors.
    """
    nobody = np.zeros(len(rounds.sample.panel), bool)
    if not (rounds.sample.rows.gold >= 0).any():
        return nobody
    rows, right = _counts(rounds)
    majority = rounds.majority if rounds.sample.panel.sum() > 2 else rounds.sample.panel
    usual = (right[majority].sum() + 1) / (rows[majority].sum() + 2)
    lead = (right - usual * rows) / np.sqrt(usual * (1 - usual) * rows + 0.25)
    better = (lead > CLEAR) & (rows - right < (1 - usual) * rows / 2)
    return better if usual < 2 / 3 else nobody
