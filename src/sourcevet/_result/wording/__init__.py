"""Turn findings into sentences. Nothing reads a sentence back.

A kind's name and numbers are stored in audits, so they stay once they are released.
"""

from sourcevet._result.wording import columns, exact, gate, labels, periods, table
from sourcevet._result.wording.phrases import Wording

KINDS: dict[str, Wording] = {
    "remark": Wording(lambda found: found.remark),
    **columns.KINDS,
    **exact.KINDS,
    **gate.KINDS,
    **labels.KINDS,
    **periods.KINDS,
    **table.KINDS,
}


def of(kind: str) -> Wording:
    return KINDS[kind]
