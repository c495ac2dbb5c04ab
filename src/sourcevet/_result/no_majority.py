"""The error that carries an audit."""

from sourcevet._errors import InputError
from sourcevet._result.audit import Audit


class NoMajorityError(InputError):
    """No majority of the sources agrees, so there is nothing to judge by or to train on.

    `audit` holds what was found: its `camps` name the groups, and its `keep` is all False.
    """

    def __init__(self, audit: Audit) -> None:
        super().__init__(audit)
        self.audit = audit

    def __str__(self) -> str:
        return self.audit.conclusion
