"""What voids Theorem 1 for a run, whatever the sizes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from sourcevet._errors import option
from sourcevet._wording import quote
from sourcevet.pac._hypotheses import Pool, Rule
from sourcevet.pac._selection import Selection


def obstacle(selection: Selection, clean: Pool, rule: Rule) -> str | None:
    """Why there can be no certificate, if there cannot."""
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
