"""The errors that users are meant to read."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sourcevet._result import Audit


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the cure."""


class NoMajorityError(InputError):
    """No majority of the sources agrees, so there is nothing to judge by or to train on.

    `audit` holds what was found: its `camps` name the groups, and its `keep` is all False.
    """

    def __init__(self, audit: Audit) -> None:
        super().__init__(audit)
        self.audit = audit

    def __str__(self) -> str:
        return self.audit.conclusion
