"""The exact filter and its guarantees.

After Konstantinov, Frantar, Alistarh and Lampert, "On the Sample Complexity of Adversarial
Multi-Source PAC Learning" (ICML 2020). Equation numbers point into that paper's appendix. What is
added here is proved in `docs/paper.md`, whose notation the rates' own derivations follow.
"""

from sourcevet.pac._algorithms import Solution, audit, discrepancy, filter_sources, learn
from sourcevet.pac._cells import CellRule, Cells, Grid
from sourcevet.pac._certificate import Certificate
from sourcevet.pac._estimator import ExactClassifier
from sourcevet.pac._finite import Finite, Member
from sourcevet.pac._hypotheses import DistributionFree, HypothesisClass, Minimum, Rate, Rule
from sourcevet.pac._learner import Learner
from sourcevet.pac._plan import Plan, plan
from sourcevet.pac._rademacher import Rademacher
from sourcevet.pac._rates import VC, Growth, Hoeffding
from sourcevet.pac._sample import Sample
from sourcevet.pac._selection import Selection
from sourcevet.pac._stumps import Stump, Stumps

__all__ = [
    "VC",
    "CellRule",
    "Cells",
    "Certificate",
    "DistributionFree",
    "ExactClassifier",
    "Finite",
    "Grid",
    "Growth",
    "Hoeffding",
    "HypothesisClass",
    "Learner",
    "Member",
    "Minimum",
    "Plan",
    "Rademacher",
    "Rate",
    "Rule",
    "Sample",
    "Selection",
    "Solution",
    "Stump",
    "Stumps",
    "audit",
    "discrepancy",
    "filter_sources",
    "learn",
    "plan",
]
