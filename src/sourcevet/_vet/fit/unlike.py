"""Sources that were excused for their unlike rows, and whose labels the rule does not predict.

Either they guess, or the rule fails there. A rule that has learned from them tells which.
"""

from __future__ import annotations

from sourcevet._chance import CLEAR
from sourcevet._vet.fit.rounds import Fitted, Rounds
from sourcevet._vet.judge.responses import GUESSING, skill

# A source with more of its rows where the members have none may lie where nothing predicts a label.
MOST_ELSEWHERE = 0.75


def without_guessers(rounds: Rounds, fitted: Fitted) -> Fitted:
    found = fitted.judgement
    reference, responses = found.reference, found.responses
    elsewhere = (found.shift.sizes * reference.relevance)[:, ~reference.site].max(axis=1, initial=0)
    excused = ~found.rejected & (responses.unknown > 0.5) & (elsewhere < MOST_ELSEWHERE)
    excused &= (responses.explained < GUESSING) & responses.informative & reference.roles.tested
    if excused.any():
        excused &= skill(reference.events, found.counts.events) < CLEAR
    if not excused.any():
        return fitted
    heard = rounds.hear(found, excused)
    return heard if (heard.judgement.rejected == found.rejected | excused).all() else fitted
