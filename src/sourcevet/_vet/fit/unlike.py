"""Sources whose rows are unlike the members', and whose labels the rule does not predict.

Either they guess, or the rule fails there. A rule that has learned from them tells which.
"""

from __future__ import annotations

from dataclasses import replace

from sourcevet._chance import CLEAR
from sourcevet._rule.learners import BuiltIn
from sourcevet._vet.fit.rounds import Fitted, Rounds
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.responses import GUESSING, skill
from sourcevet._vet.reference import Sources

# A source with more of its rows where the members have none may lie where nothing predicts a label.
MOST_ELSEWHERE = 0.75


def reconsider(rounds: Rounds, fitted: Fitted) -> Fitted:
    learner = rounds.trainer.learner
    if not fitted.judgement.responses.informative or not isinstance(learner, BuiltIn):
        return fitted
    # Trees could tell a source by its rows, and would then learn any labels that it gives.
    linear = replace(rounds.trainer, learner=replace(learner, with_trees=False))
    return _rejecting(rounds, _keeping(replace(rounds, trainer=linear), fitted))


def _keeping(rounds: Rounds, fitted: Fitted) -> Fitted:
    """Those that were rejected are kept, if one rule predicts their labels and the members'."""
    found = fitted.judgement
    unlike = _unpredicted(found, found.contradicting & (found.shift.apart > 0.5))
    if not unlike.any():
        return fitted
    heard = rounds.hear(found, unlike)
    responses = heard.judgement.responses
    cleared = (heard.judgement.rejected == found.rejected & ~unlike).all()
    follow = responses.informative and (responses.own.slope[unlike] > 0).all()
    return heard if cleared and follow else fitted


def _rejecting(rounds: Rounds, fitted: Fitted) -> Fitted:
    """Those that were excused are rejected, if not even their own labels predict each other."""
    found = fitted.judgement
    reference, responses = found.reference, found.responses
    elsewhere = (found.shift.sizes * reference.relevance)[:, ~reference.site].max(axis=1, initial=0)
    excused = ~found.rejected & (responses.unknown > 0.5) & (elsewhere < MOST_ELSEWHERE)
    excused = _unpredicted(found, excused & reference.roles.tested)
    if not excused.any():
        return fitted
    heard = rounds.hear(found, excused)
    return heard if (heard.judgement.rejected == found.rejected | excused).all() else fitted


def _unpredicted(found: Judgement, among: Sources) -> Sources:
    """Labels that clearly go with the rule or against it show that it bears on their rows."""
    among = among & (found.responses.explained < GUESSING)
    if not among.any():
        return among
    return among & (abs(skill(found.reference.events, found.counts.events)) < CLEAR)
