"""The consensus of answers that are amounts, with its interval and each source's habits.

With t the true amount, and e the root mean square error of a typical member at that size,

    confidence = P(|label - t| <= e)        doubt = P(|answer - t| > 3 e)

Doubt is of the answer as given, so a reversed or rescaled source has low quality even though the
consensus learns from it. The features' prediction counts as one more source, whose error is
measured like the others'. An error that all the sources share shows only against gold.

On real ratings the model is as often a little worse than the plain mean as a little better, and
the answers cannot tell which. So unless gold or a trusted source sets the scale, the label is
drawn to the mean of the members that are not grossly wrong: halfway, or more on few answers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sourcevet._crowd.amounts_fit import MAD, fit_factor
from sourcevet._crowd.amounts_model import TINY, Factor, Floats, Votes, medians
from sourcevet._crowd.answers import Answers, Inference
from sourcevet._crowd.copies import find_copies

FOLDS = 10  # `others` leaves out just the source, or a tenth of them where an item has more.
KNOWN = 10  # With this many items of known amount, EM starts from those alone.
GROSS = 3.0  # A typical source's normal errors pass this 3 times in 1,000.
SLIP = 8.0  # An answer this many typical errors off is left out of the plain mean.
EVIDENCE = 100  # With this many answers a source, the model has half of its greatest say.
BANDS = 10  # Copies are sought by which tenth of all the answers they give.


@dataclass(frozen=True)
class Amounts:
    """The `model` is in units of `unit` from `centre`, and its last source is the features.

    `error` is a typical member's, and `shared` the variance that gold shows beyond the model's.
    Near copies have one `voice`. The label moves by `pull` to the `ordinary` sources' mean.
    """

    model: Factor
    centre: float
    unit: float
    features: bool
    error: float
    voice: NDArray[np.intp]
    ordinary: NDArray[np.bool_]
    pull: float = 0.0
    shared: float = 0.0

    @property
    def offset(self) -> Floats:
        """How much too high each source is on an average item."""
        return self.unit * self.model.offset[:-1]

    @property
    def slope(self) -> Floats:
        """1 for a source on the right scale, and negative for a reversed one."""
        return self.model.gain[:-1]

    @property
    def scatter(self) -> Floats:
        """The standard deviation of each source's answers about its own line, wild ones apart."""
        return self.unit * np.sqrt(self.model.variance[:-1] * self.model.growth)

    @classmethod
    def fit(
        cls,
        answers: Answers,
        *,
        sources: int,
        trusted: NDArray[np.bool_],
        members: NDArray[np.bool_] | None,
        seed: int,
    ) -> Amounts:
        """`trusted` and `members` are masks over the sources. Nothing is drawn at random."""
        members = np.append(np.ones(sources, bool) if members is None else members | trusted, False)
        trusted, gold = np.append(trusted, False), answers.gold_items
        cuts = np.quantile(answers.target, np.arange(1, BANDS) / BANDS)
        banded = replace(answers, target=np.searchsorted(cuts, answers.target))
        voice = find_copies(banded, sources + 1, BANDS)
        votes = _votes(answers, voice, features=False)
        say = np.where(trusted, 1e4, np.where(members, 1, 1e-4))[votes.source]
        guess = medians(votes.item, votes.items, votes.value, votes.share * say)
        guess[gold] = answers.gold
        centre, unit = _centre_and_unit(guess[np.unique(votes.item)])
        guess = _standard(guess, centre, unit)

        # Only items with a second source, or gold, say anything of a source's habits.
        known = np.isin(np.arange(answers.items), gold)
        compared = known | (votes.by_item() > 1.5)
        known[votes.item[trusted[votes.source]]] = True
        ones = np.ones(sources + 1)
        model = Factor(0 * ones, ones, ones / 100, ones / 100, -centre / unit)
        if not compared[votes.item].any():
            return cls(model, centre, unit, False, 0.1, voice, members)
        votes = _votes(answers, voice, features=True)
        votes = votes._replace(value=_standard(votes.value, centre, unit))
        votes = votes.take(compared[votes.item])
        start = known if known[np.unique(votes.item)].sum() >= KNOWN else compared
        model = fit_factor(
            model, votes, guess, start=start, gold=gold, trusted=trusted, members=members
        )

        seen = votes.by_source() > 0
        square = _typical_square(model, seen & members if (seen & members).any() else seen)
        # A source that the sample lacks is taken as right, to within the typical error.
        model = replace(
            model,
            intercept=np.where(seen, model.intercept, 0),
            gain=np.where(seen, model.gain, 1),
            variance=np.where(seen, model.variance, square),
        )
        shared = _shared(model, votes.take(np.isin(votes.item, gold)), guess)
        errors = _squares(model, 0, 1) / square
        ordinary = members & (errors < GROSS**2)
        ordinary[-1] = errors[-1] < 1
        answered = np.median(votes.by_source()[votes.source])
        pull = float(1 - answered / (answered + EVIDENCE) / 2) if known.sum() < KNOWN else 0.0
        error = float(np.sqrt(square + shared))
        return cls(model, centre, unit, bool(seen[-1]), error, voice, ordinary, pull, shared)

    def infer(self, answers: Answers, delta: float = 0.05) -> Inference:
        """`extra` has `low` and `high`, which hold the true amount with chance 1 - `delta`."""
        model, gold, count = self.model, answers.gold_items, len(answers.item)
        votes = _votes(answers, self.voice, features=self.features)
        votes = votes._replace(value=_standard(votes.value, self.centre, self.unit))
        post, item, golden = model.posterior(votes), votes.item, np.isin(votes.item, gold)
        sd, own = np.sqrt(post.variance + self.shared * post.growth), np.sqrt(post.noise)
        post.mean[gold] = _standard(answers.gold, self.centre, self.unit)
        sd[gold], post.chance[gold], post.alone[golden] = TINY, 1, 0

        error = self.error * np.sqrt(model.growth_at(post.mean))
        # Where errors grow with the amount, the model may have an item's amount far too small.
        gap = votes.value - post.mean[item]
        reach = SLIP * np.maximum(error, self.error * np.sqrt(model.growth))
        counted = self.ordinary[votes.source] & (np.abs(gap) < reach[item]) & ~golden
        shift = self.pull * votes.by_item(counted * gap) / (votes.by_item(counted) + TINY)
        middle, spread = post.mean + shift, np.hypot(sd, shift)

        # The interval is stretched over any other case that is likelier than its tail.
        z, rival, lost = ndtri(1 - delta / 2), post.alone > delta / 2, post.lost > delta
        low, high = middle - z * spread, middle + z * spread
        np.minimum.at(low, item[rival], (post.reading - z * own)[rival])
        np.maximum.at(high, item[rival], (post.reading + z * own)[rival])
        low[lost] = np.minimum(low[lost], model.mean - z * model.spread)
        high[lost] = np.maximum(high[lost], model.mean + z * model.spread)
        label, low, high = (self.centre + self.unit * v for v in (middle, low, high))
        label[gold] = low[gold] = high[gold] = answers.gold

        limit = GROSS * error[item]
        right = post.chance[item] * _within(gap, sd[item], limit)
        right += post.alone * _within(votes.value - post.reading, own, limit)
        others = self._others(votes, count)
        others[golden[:count]] = label[answers.item[golden[:count]], None] * [1, 0]
        confidence = post.chance * _within(shift, sd, error)
        doubt = np.clip(1 - right[:count], 0, 1)
        return Inference(label, confidence, others, doubt, {"low": low, "high": high}, 1 - doubt)

    def _others(self, votes: Votes, count: int) -> Floats:
        """Solved afresh without the source, whose answer would else choose which others count."""
        model, others = self.model, np.empty((count, 2))
        ballots = votes.item * votes.sources + self.voice[votes.source]
        turns, turn = np.unique(ballots, return_inverse=True)
        item = turns // votes.sources
        fold = ((np.arange(len(turns)) - np.searchsorted(item, item)) % FOLDS)[turn]
        fold[count:] = -1
        for k in range(fold.max(initial=-1) + 1):
            out = fold == k
            rest = votes.take((votes.by_item(out) > 0)[votes.item] & ~out)
            post = model.posterior(rest)
            gap = post.reading - post.mean[rest.item]
            variance = (
                post.chance * post.variance
                + rest.by_item(post.alone * (post.noise + gap**2))
                + post.lost * (model.spread**2 + (post.mean - model.mean) ** 2)
                + self.shared * post.growth
            )
            others[out[:count]] = np.column_stack([post.mean, np.sqrt(variance)])[votes.item[out]]
        return others * self.unit + [self.centre, 0]


def _votes(answers: Answers, voice: NDArray[np.intp], *, features: bool) -> Votes:
    sources = len(voice)
    source, item, value = answers.source, answers.item, np.asarray(answers.target, float)
    if features and answers.prior is not None:
        told = np.flatnonzero(np.isfinite(answers.prior[:, 0]))
        source = np.append(source, np.full(len(told), sources - 1))
        item, value = np.append(item, told), np.append(value, answers.prior[told, 0])
    turn = pd.factorize(item * sources + voice[source])[0]
    return Votes(source, item, value, 1 / np.bincount(turn)[turn], sources, answers.items)


def _squares(model: Factor, level: float, slope: float) -> Floats:
    """Each source's mean square error, about a line."""
    bias = (model.offset - level) ** 2 + ((model.gain - slope) * model.spread) ** 2
    return (model.variance + bias / model.growth) / max(slope**2, 1)


def _typical_square(model: Factor, members: NDArray[np.bool_]) -> float:
    """A member's mean square error, which a majority that gold shows wrong must not inflate."""
    offset, gain = model.offset[members], model.gain[members]

    def about(level: float, slope: float) -> float:
        squares = _squares(model, level, slope)[members]
        # If most members are noise, twice the error of the best quarter is the bound.
        return float(np.min(np.quantile(squares, [0.5, 0.25], method="lower") * [1, 4]))

    return min(about(0, 1), about(np.median(offset), np.median(gain))) + TINY


def _shared(model: Factor, golden: Votes, gold: Floats) -> float:
    items = np.unique(golden.item)
    if len(items) < KNOWN:
        return 0.0
    post = model.posterior(golden)
    excess = ((gold - post.mean) ** 2 - post.variance) / post.growth
    return max(float(np.average(excess[items], weights=post.chance[items] + TINY)), 0.0)


def _centre_and_unit(amounts: Floats) -> tuple[float, float]:
    centre = float(np.median(amounts)) if len(amounts) else 0.0
    gaps = np.abs(amounts - centre)
    return centre, MAD * float(np.median(gaps[gaps > 0])) if gaps.any() else abs(centre) or 1.0


def _standard(amounts: Floats, centre: float, unit: float) -> Floats:
    """Clipped where an answer is as wild as can be, and its powers would soon overflow."""
    return np.clip(amounts - centre, -1e30 * unit, 1e30 * unit) / unit


def _within(gap: Floats, sd: Floats, limit: Floats) -> Floats:
    return ndtr((limit - np.abs(gap)) / sd) - ndtr((-limit - np.abs(gap)) / sd)
