"""What an audit returns: verdicts and findings as values, their wording, and their stored form."""

from sourcevet._result.agreement import Agreement, ConfusedPair, Kappa
from sourcevet._result.audit import (
    VERDICTS,
    Audit,
    Confusion,
    Dispute,
    Example,
    SourceAudit,
    Stretch,
    Verdict,
)
from sourcevet._result.check import Check
from sourcevet._result.finding import ACTIONS, Action, Finding, Period, Region
from sourcevet._result.no_majority import NoMajorityError

__all__ = [
    "ACTIONS",
    "VERDICTS",
    "Action",
    "Agreement",
    "Audit",
    "Check",
    "ConfusedPair",
    "Confusion",
    "Dispute",
    "Example",
    "Finding",
    "Kappa",
    "NoMajorityError",
    "Period",
    "Region",
    "SourceAudit",
    "Stretch",
    "Verdict",
]
