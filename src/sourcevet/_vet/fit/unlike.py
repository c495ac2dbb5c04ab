"""Sources with unlike rows, whose labels the rule does not predict.

Either the labels are wrong, or the rule fails on such rows. A second rule, which has also learned
from those sources' other cases, tells which.
"""

from __future__ import annotations

import numpy as np

from sourcevet._chance import CLEAR
from sourcevet._tasks.task import Array
from sourcevet._vet.judge.judgement import Judgement
from sourcevet._vet.judge.responses import GUESSING, skill
from sourcevet._vet.reference import Roles, Sources

# A column tells a source's rows from the members' if this share of them lies elsewhere in it.
MOST_ELSEWHERE = 0.75


def disputed(found: Judgement, once_rejected: Sources) -> Sources:
    """Those that are excused for their rows but may be guessing, or are rejected despite them."""
    reference, shift = found.reference, found.shift
    excused = ~found.rejected & found.responses.unfamiliar
    # Far out in a column that the rule relies on, nothing may predict a label.
    near = (shift.sizes * reference.relevance)[:, ~reference.site].max(axis=1, initial=0)
    # Given any column that singles a source out, the second rule could learn its very fault.
    mingled = shift.sizes.max(axis=1, initial=0) < MOST_ELSEWHERE
    unlike = excused & (near < MOST_ELSEWHERE) | found.contradicting & (shift.apart > 0.5) & mingled
    return (unlike & _missed(found) if unlike.any() else unlike) | excused & once_rejected


def decided(found: Judgement, second: Judgement, disputed: Sources) -> tuple[Roles, Sources]:
    """The roles that follow from the `second` rule, and the sources that it has decided on.

    One that it rejects too has no excuse. It exempts the disputed only if it accepts them all, as
    a bad one among its teachers would vouch for its like.
    """
    roles = found.reference.roles
    if not (failed := disputed & (second.source_weights < 0.5)).any():
        # Not one whose labels the first rule, turned round, predicts clearly better.
        inverted = -_skill(found) > np.hypot(_skill(second).clip(min=0), CLEAR)
        return roles._replace(exempt=roles.exempt | disputed & _missed(found) & ~inverted), disputed
    guessing = failed & second.rejected & ~found.rejected
    # The rest of a bloc would be lost from sight if only some of it were rejected.
    if not guessing[bloc := disputed & (found.blocs.weight < 0.5)].all():
        guessing, failed = guessing & ~bloc, failed | bloc
    return roles._replace(familiar=roles.familiar | guessing), failed


def _missed(found: Judgement) -> Sources:
    """Whose labels the rule shows no skill at, though it has some."""
    responses, trusted = found.responses, found.reference.roles.trusted
    weak = (responses.explained < GUESSING) & (_skill(found) < CLEAR)
    return weak & responses.informative & ~trusted


def _skill(found: Judgement) -> Array:
    return skill(found.reference.events, found.counts.events)
