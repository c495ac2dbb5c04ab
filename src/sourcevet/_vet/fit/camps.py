"""Make sure that the rule is the majority's, and not just that of the first camp found."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sourcevet._chance import CLEAR
from sourcevet._majority import has_majority
from sourcevet._vet.fit.fitted import Fitted
from sourcevet._vet.fit.rounds import Rounds
from sourcevet._vet.judge.power import Power
from sourcevet._vet.judge.responses import skill
from sourcevet._vet.reference import Sources

MOST_CAMPS = 4
# A rule needs this many rows outside the commonest label.
FEWEST_ROWS = 10
# Ids are small beside sources with this many times their rows.
SMALL = 3


def find_majority(rounds: Rounds, anchors: Sources, sizes: NDArray) -> tuple[Fitted, list[Sources]]:
    """The rounds of the one camp that is anchored or has a majority. Failing that, the camps."""
    panel = rounds.sample.panel
    if anchors.any():
        fitted = rounds.settle(anchors, anchors) if _give_a_rule(rounds, anchors) else None
        if fitted and rounds.trainer.shared:
            # To be less good than an expert is not to be wrong: all who lean its way are members.
            found = fitted.judgement
            leaning = skill(found.reference.events, found.counts.events) > CLEAR / 2
            fitted = rounds.settle(anchors | leaning, anchors)
        if fitted is None or not fitted.judgement.responses.informative:
            fitted = rounds.settle(anchors | rounds.majority, anchors)
        return fitted, []

    first = rounds.settle(rounds.majority, anchors)
    if not first.judgement.responses.informative and (side := rounds.larger_side()).any():
        first = rounds.settle(side, anchors)
    heard, left = [first], panel & ~_kept(first)
    # Sources that can hardly be checked agree with every camp, so they cannot be what decides.
    checked = Power.of(first.judgement).detectable(first.judgement)[panel & ~left]
    close = left.sum() >= max(1, (checked <= 0.5).sum(), (checked <= 1).sum() / 3)
    close |= left.sum() > panel.sum() / 4 and not has_majority(_side(first)[panel])
    while (close or _outweighs(left, panel & ~left, sizes)) and left.any():
        rival = rounds.settle(rounds.majority_of(left), anchors, left)
        if not (left & _kept(rival)).any() or not rival.judgement.responses.informative:
            break
        heard.append(rival)
        left = left & ~_kept(rival)
        if has_majority(_kept(first)[panel]) or len(heard) == MOST_CAMPS:
            break
    if (winner := _winner(heard, panel, sizes)) is not None:
        return winner, []
    taken = np.logical_and.reduce([_follows(each) for each in heard]) & (len(heard) > 1) | ~panel
    camps = []
    for kept in [*map(_follows, heard), left]:
        camps.append(kept & ~taken)
        taken = taken | kept
    return first, [camp for camp in camps if camp.any()]


def _kept(fitted: Fitted) -> Sources:
    return ~fitted.judgement.contradicting


def _follows(fitted: Fitted) -> Sources:
    """Kept, and not merely for being too small to reject."""
    return _kept(fitted) & (fitted.judgement.responses.own.slope > 0)


def _side(fitted: Fitted) -> Sources:
    """The sources that are more like the members than like those rejected or weighed out.

    Those differ in their slope or, failing that, in their offsets.
    """
    found, responses = fitted.judgement, fitted.judgement.responses
    slope, offsets = responses.own.slope, responses.offsets.value
    side = _kept(fitted) & (found.source_weights > 0.5)
    against = found.contradicting | (~side & ~found.rejected)
    if (blurred := against & responses.blurred).any():
        side &= slope > (responses.usual + np.median(slope[blurred])) / 2
    if (leaning := against & ~blurred).any():
        ours = np.median(offsets[found.reference.members], axis=0)
        theirs = offsets[np.argmax(found.counts.rows * leaning)]
        side &= (offsets - (ours + theirs) / 2) @ (ours - theirs) >= 0
    return side


def _give_a_rule(rounds: Rounds, anchors: Sources) -> bool:
    """Rows of one label give no rule, and nor do a few answers to items that others share."""
    labels = rounds.trainer.task.group_of(
        rounds.sample.rows.target[anchors[rounds.sample.rows.source]]
    )
    return bool(len(labels) - np.bincount(labels, minlength=1).max() >= FEWEST_ROWS)


def _outweighs(few: Sources, many: Sources, sizes: NDArray) -> bool:
    """Whether a few large sources face many small ids, which one actor could have made up.

    No one source's size decides, so the largest is left out.
    """
    if not 0 < few.sum() < many.sum():
        return False
    larger = np.median(sizes[few]) > SMALL * np.median(sizes[many])
    return bool(larger and sizes[few].sum() - sizes[few].max() > sizes[many].sum())


def _winner(heard: list[Fitted], panel: Sources, sizes: NDArray) -> Fitted | None:
    passing = [each for each in heard if has_majority(_kept(each)[panel])]
    if len(passing) > 1:
        # A rival that rejects nobody new, or much the same sources, has much the same rule.
        first, rival = (_kept(each)[panel] for each in passing[:2])
        alike = not (first > rival).any() or rival[~first].mean() <= 0.5
        lead = _lead(passing[0], passing[1], panel)
        passing = [passing[int(lead < -0.5)]] if alike or abs(lead) > 0.5 else []
    for winner in passing:
        kept = panel & _follows(winner)
        rivals = [panel & _follows(each) for each in heard if each is not winner]
        if not any(_outweighs(r & ~kept, kept & ~r, sizes) for r in rivals):
            return winner
    return None


def _lead(first: Fitted, rival: Fitted, panel: Sources) -> float:
    """How many more sources have labels that the `first` rule clearly predicts better.

    One that follows neither rule has no say.
    """
    fits, skills, rows = (
        [],
        [],
        np.minimum(first.judgement.counts.rows, rival.judgement.counts.rows),
    )
    for found in (first.judgement, rival.judgement):
        events, table = found.reference.events, found.counts.events
        plain = np.ones(len(panel)), 0 * found.responses.own.offset - found.reference.levels.offset
        fit = events.log_likelihood(table, *plain) * events.dispersion
        fits.append(fit * rows / np.maximum(found.counts.rows, 1e-9))
        skills.append(skill(events, table))
    say = np.clip(np.maximum(*skills) / CLEAR, 0, 1) ** 2 * panel
    return float(say @ np.clip(np.subtract(*fits) / CLEAR, -1, 1))
