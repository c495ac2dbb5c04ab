"""Findings of the exact filter. Where one names a rule, its `remark` describes that rule."""

from __future__ import annotations

from sourcevet._result.wording.phrases import Wording
from sourcevet._wording import listing

_MORE_ROWS = (
    "The exact filter needs more rows from each source. The default filter needs far fewer."
)

KINDS: dict[str, Wording] = {
    "exact_rule": Wording(
        lambda found: (
            f"Quality is agreement with the best rule on the kept sources: {found.remark}."
        )
    ),
    "exact_no_rule": Wording(
        lambda _: (
            "With no majority's rule to judge by, quality is the share of other sources that "
            "agree. Only the default filter can start from a known-good source."
        )
    ),
    "exact_cannot_reject": Wording(
        lambda found: (
            "The thresholds could not have rejected anyone: they are at least "
            f"{found.numbers['threshold']:.2f}, and no discrepancy exceeds 1."
        ),
        "review",
        _MORE_ROWS,
    ),
    "exact_cannot_see_labels": Wording(
        lambda found: (
            "The thresholds could not have rejected anyone for wrong labels: they are at least "
            f"{found.numbers['threshold']:.2f}, and wholly wrong labels move the rule's risk by "
            f"{found.numbers['reach']:.2f}."
        ),
        "review",
        _MORE_ROWS,
    ),
    "exact_kept_disagree": Wording(
        lambda found: (
            f"Kept sources contradict each other ({listing(found.sources)}), so some are not "
            "clean, though each agrees with a majority."
        ),
        "review",
    ),
    "exact_widest_gap": Wording(
        lambda found: (
            f"{listing(found.sources)} differ by {100 * found.numbers['gap']:.1f} points on the "
            f"rule [{found.remark}]."
        ),
        "review",
        "If it reads a column that only identifies the row or the source, leave that column out.",
    ),
    "exact_one_population": Wording(
        lambda _: (
            "The exact filter takes clean sources to be independent draws from one distribution, "
            "so it also rejects a source whose labels are right but whose population differs."
        )
    ),
    "exact_approximate": Wording(
        lambda _: "This is approximate: a learner can miss a discrepancy that exists."
    ),
    "exact_text_unused": Wording(
        lambda found: f"Stumps do not read text, so {listing(found.columns)} went unused."
    ),
}
