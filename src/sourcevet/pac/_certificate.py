"""Theorem 1 for one run: how much worse than the best rule Algorithm 2's rule can be."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from math import lgamma, log
from typing import Any, Literal

import numpy as np
import pandas as pd

from sourcevet._arguments import check_whole
from sourcevet._errors import InputError, option
from sourcevet._majority import bare_majority
from sourcevet._wording import count, printable, quote
from sourcevet.pac._hypotheses import Minimum, Pool, Rate, Rule
from sourcevet.pac._selection import Selection

Adversary = Literal["fixed_set", "flexible_set"]

_ADVERSARIES = {
    "fixed_set": "Which sources are corrupt was settled before the data was drawn; they may have "
    "seen all of it since.",
    "flexible_set": "The adversary may have seen all the data before choosing its sources.",
}


@dataclass(frozen=True, repr=False)
class Certificate:
    """Bounds that hold together with probability 1 - `delta`, under `assumptions`.

    Attributes
    ----------
    excess_risk, terms
        The bound on the rule's risk minus the least risk in its class, and the parts that add up
        to it. It stops the proof at eq. 36, where the observed discrepancies can be put in.
    theorem_bound, theorem_terms
        The same as Theorem 1 states it (eq. 22 or 23), which is never smaller.
    risk_bound, empirical_risk
        The bound on the rule's risk itself, and its mean loss over the trusted sources.
    could_reject
        False where the thresholds would have passed every source, whatever its rows held.
    reason
        Why there are no bounds, where they are None.
    """

    excess_risk: float | None
    terms: Mapping[str, float]
    theorem_bound: float | None
    theorem_terms: Mapping[str, float]
    risk_bound: float | None
    empirical_risk: float
    delta: float
    adversary: Adversary
    sources: int
    corrupt: int
    rate: str
    could_reject: bool
    assumptions: tuple[str, ...]
    reason: str | None = None

    @property
    def vacuous(self) -> bool:
        """Whether it says nothing: an excess risk is at most 1 anyway."""
        return self.excess_risk is None or self.excess_risk >= 1

    @property
    def summary(self) -> str:
        if self.excess_risk is None:
            return f"No certificate: {printable(self.reason)}"
        if self.vacuous:
            text = (
                f"The certificate is vacuous: it bounds the excess risk by {self.excess_risk:.3g}, "
                "and no excess risk exceeds 1. Each source needs more rows."
            )
        else:
            text = (
                f"With probability at least {100 * (1 - self.delta):.10g}%, if at most "
                f"{self.corrupt:,} of the {count(self.sources, 'source')} are corrupt, the rule's "
                f"risk is at most {_up(self.risk_bound)}, and within {_up(self.excess_risk)} of "
                "the best in its class."
            )
        if not self.could_reject:
            text += " At these sizes the thresholds could not have rejected anyone."
        return text

    def to_dict(self) -> dict[str, Any]:
        """The fields, in JSON's types."""
        return asdict(self) | {"assumptions": list(self.assumptions)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Certificate:
        try:
            certificate = cls(**{**stored, "assumptions": tuple(stored["assumptions"])})
            repr(certificate)  # reads every number
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(f"This is not a whole certificate ({error!r}).") from None
        return certificate

    def __repr__(self) -> str:
        if self.excess_risk is None:
            return self.summary
        sums = {"Excess risk": self.terms, "As Theorem 1 states it": self.theorem_terms}
        lines = [
            f"{title}: {_up(sum(terms.values()))} = "
            + " + ".join(f"{value:.3f} ({printable(name)})" for name, value in terms.items())
            for title, terms in sums.items()
        ]
        assumed = [f"- {printable(each)}" for each in self.assumptions]
        return "\n".join(
            [self.summary, *lines, f"Rate: {printable(self.rate)}. Assumed:", *assumed]
        )


def pooled_log_delta(delta: float, sources: int, corrupt: int, adversary: Adversary) -> float:
    """The clean pool's share of delta. A flexible adversary picks among C(N, k) pools."""
    choices = lgamma(sources + 1) - lgamma(corrupt + 1) - lgamma(sources - corrupt + 1)
    return log(delta) - log(2) - (choices if adversary == "flexible_set" else 0)


def theorem_terms(pooled: float, widest: float, alpha: float) -> dict[str, float]:
    """The two terms of eq. 22 and 23, from the clean pool's radius and the widest source's."""
    return {"sampling": 2 * pooled, "unnoticed sources": 6 * alpha * widest}


def check_minority(corrupt: int, sources: int) -> None:
    check_whole("corrupt", corrupt, least=0)
    most = sources - bare_majority(sources)
    if corrupt > most:
        raise InputError(
            f"Theorem 1 needs more than half of the sources to be clean. Of "
            f"{count(sources, 'source')}, at most {most:,} may be corrupt, not {corrupt:,}."
        )


def check_adversary(adversary: str) -> None:
    if adversary not in tuple(_ADVERSARIES):
        raise InputError(f"`adversary` must be 'fixed_set' or 'flexible_set', not {adversary!r}.")


def certify(
    selection: Selection, clean: Pool, rate: Rate, minimum: Minimum, adversary: Adversary
) -> Certificate:
    """`clean` is any k of the trusted sources: on the proof's event, G is one such choice."""
    sources = len(selection.sources)
    corrupt = sources - clean.k
    reason, empirical_risk = _obstacle(selection, clean, minimum.rule), max(0.0, minimum.loss)
    terms, stated = {}, {}
    if reason is None:
        pooled = rate.radius(clean, pooled_log_delta(selection.delta, sources, corrupt, adversary))
        terms = _observed_terms(selection, clean, pooled)
        stated = theorem_terms(pooled, float(selection.radii.max()), corrupt / sources)
    excess = sum(terms.values())
    return Certificate(
        excess_risk=None if reason else excess,
        terms=terms,
        theorem_bound=None if reason else sum(stated.values()),
        theorem_terms=stated,
        risk_bound=None if reason else min(1.0, empirical_risk + excess / 2),
        empirical_risk=empirical_risk,
        delta=float(selection.delta),
        adversary=adversary,
        sources=sources,
        corrupt=corrupt,
        rate=repr(rate),
        could_reject=selection.could_reject,
        assumptions=(
            f"At least {clean.k:,} of the {count(sources, 'source')} are clean: all their rows are "
            "independent draws from the one distribution on which risk is measured.",
            _ADVERSARIES[adversary],
            rate.assumption,
        ),
        reason=reason,
    )


def _observed_terms(selection: Selection, clean: Pool, pooled: float) -> dict[str, float]:
    trusted = clean.members
    unknown = len(trusted) - clean.k
    # Source i strays from the true risks by at most d_ij + s_j if j is clean, and one of any
    # `unknown` + 1 trusted sources is. The worst that could be corrupt are counted as such.
    through = selection.discrepancies[np.ix_(trusted, trusted)] + selection.radii[trusted]
    strays = np.minimum(1, np.sort(through, axis=1)[:, unknown])
    return {
        "sampling": 2 * pooled * clean.k / len(trusted),
        "unnoticed sources": float(2 * np.sort(strays)[clean.k :].sum() / len(trusted)),
    }


def _obstacle(selection: Selection, clean: Pool, rule: Rule) -> str | None:
    """What voids Theorem 1 for this run whatever the sizes, if anything does."""
    if not selection.exact:
        return "a learner only bounds the discrepancy from below, so a bad source may have passed."
    if len(clean.members) < clean.k:
        return (
            f"{len(selection.rejected):,} of the sources failed, which contradicts the assumption "
            f"that at most {len(selection.sources) - clean.k:,} are corrupt."
        )
    return _repeats(clean) or _suspect_column(clean, rule)


def _repeats(clean: Pool) -> str | None:
    sample = clean.sample
    kept = np.isin(sample.source, clean.members)
    if sample.rows.items is not None:
        if sample.rows.items[kept].dropna().duplicated().any():
            return "some items are labelled more than once, so the rows are not independent draws."
        return None
    # Rounded measurements coincide now and then, and one source may have copied the others.
    cases = sample.schema.case_numbers(sample.rows)
    own = pd.DataFrame({"case": cases, "source": sample.source}).duplicated(keep=False)
    holders = np.bincount(cases[kept], 1.0 - own[kept], cases.max() + 1)
    shared = own.to_numpy() | (holders[cases] > 1)
    if np.median(sample.means(shared)[clean.members]) > 0.5:
        return (
            "most rows are copies of others, so they are not independent draws. If they are "
            f"separate cases, give each an id of its own with {option('items')}."
        )
    return None


def _suspect_column(clean: Pool, rule: Rule) -> str | None:
    """The user's own rules see every column, so try whether this one reads any that misleads."""
    sample, schema = clean.sample, clean.sample.schema
    suspects = [*schema.leaks, *(name for found in schema.doubts for name in found.columns)]
    if not suspects:
        return None
    X, losses = sample.rows.X, clean.hypotheses.losses(rule, sample)
    order = np.random.default_rng(0).permutation(len(sample))
    for name in suspects:
        rows = replace(sample.rows, X=X.assign(**{name: X[name].array[order]}))
        if (clean.hypotheses.losses(rule, replace(sample, rows=rows)) != losses).any():
            return (
                f"the rule reads {quote(name)}, which may give the label away in these rows only. "
                f"Leave it out or, if it is a real feature, name it in {option('kinds')}."
            )
    return None


def _up(bound: Any) -> str:
    """Rounded up, so that the printed bound is still a bound."""
    return f"{np.ceil(bound * 1000 - 1e-9) / 1000:.3f}"
