from itertools import combinations, product
from math import e, log, sqrt

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from sourcevet import InputError, pac
from sourcevet._table.rows import as_rows
from sourcevet.pac._hypotheses import Pool


def pool(X, y, sources, hypotheses, k):
    sample = pac.Sample.of(as_rows(X, y, sources), X)
    return Pool(hypotheses, sample, np.arange(len(sample.ids)), k)


def test_rates_equal_their_formulas():
    assert pac.Hoeffding(896)(1000, 0.01) == pytest.approx(sqrt(log(2 * 896 / 0.01) / 2000))
    assert pac.Hoeffding(3, power=4)(50, 0.1) == pytest.approx(pac.Hoeffding(81)(50, 0.1))
    for rate, labellings in [(pac.VC(3), (e * 6500 / 3) ** 3), (pac.Growth(20), 20 * 6501)]:
        expected = (1 / 8 + 65 / 64 * sqrt(log(4 * labellings / 0.05))) / sqrt(200)
        assert rate(100, 0.05) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "delta"), list(product([1, 20, 5000], [0.5, 0.01, 1e-6])))
def test_rates_cover_the_exact_laws_of_their_simplest_classes(rows, delta):
    # Thresholds on a uniform feature deviate by Kolmogorov's statistic, and one rule by a binomial.
    assert stats.kstwo(rows).sf(pac.VC(1)(rows, delta)) <= delta
    assert stats.kstwo(rows).sf(pac.Growth(1)(rows, delta)) <= delta
    assert 2 * stats.binom(rows, 0.5).sf(rows * (0.5 + pac.Hoeffding(1)(rows, delta))) <= delta


def test_a_pooled_radius_covers_every_choice_of_clean_sources():
    sizes = [1, 4, 30, 200, 7]
    sources = np.repeat(np.arange(5), sizes)
    unknown = pool(sources[:, None], sources % 2, sources, pac.Stumps(), k=3)
    for rate in (pac.Hoeffding(5), pac.VC(2)):
        each = [
            rate.deviation(9 / sum(1 / m for m in chosen), sum(chosen), -3)
            for chosen in combinations(sizes, 3)
        ]
        assert max(each) <= rate.radius(unknown, -3) + 1e-12 < 1.2 * max(each)


def test_the_rademacher_rate_matches_enumerating_the_signs():
    X, y = np.arange(6)[:, None], np.array([0, 1, 1, 0, 1, 0])
    rules = [lambda X, cut=cut: X[:, 0] >= cut for cut in range(7)]
    losses = np.array([rule(X) != y for rule in rules])
    exact = np.mean([(losses @ signs).max() / 6 for signs in product([-1, 1], repeat=6)])
    slack, draws = sqrt(log(4 / 0.1) / 12), 1500
    rate = pac.Rademacher(draws, cap=False, random_state=0)
    found = rate.radius(pool(X, y, [0] * 6, pac.Finite(rules), 1), log(0.1))
    assert found == pytest.approx(2 * (exact + slack / sqrt(draws)) + 3 * slack, abs=0.02)
    # Three of the rows as one source, beside another: the radius must cover either one alone.
    both = rate.radius(pool(X, y, [0, 0, 0, 1, 1, 1], pac.Finite(rules), 1), log(0.1))
    assert both == pytest.approx(4 * (exact + slack / sqrt(draws)) + 3 * slack * sqrt(2), abs=0.04)


def test_a_source_cannot_widen_its_radius_past_the_cap():
    sources = np.repeat(np.arange(3), 4000)
    cell = np.where(sources == 2, np.arange(12_000) % 2000, 0)  # spread out, to look complex
    table = cell[:, None], np.arange(12_000) % 5 < 2, sources, pac.Cells(lambda X: X[:, 0], 2000)
    free, capped = (
        pac.filter_sources(*table, rate=pac.Rademacher(cap=cap, random_state=0)).radii
        for cap in (False, True)
    )
    cap = pac.Hoeffding(2, power=2000)(4000, 0.05 / 12)
    assert free[2] > cap == pytest.approx(capped[2])
    assert capped[0] < cap / 3  # the data-dependent rate is what helps the simple sources


@pytest.mark.parametrize(
    ("hypotheses", "rate", "classes"),
    [
        (pac.Stumps(), pac.Hoeffding(896), 2),  # thresholds from the data are not a fixed list
        (pac.Finite([np.ravel] * 3), pac.Hoeffding(2), 2),
        (pac.Stumps(), pac.Growth(1), 2),
        (pac.Stumps(), pac.VC(3), 3),
        (pac.Learner(LogisticRegression()), pac.Hoeffding(1000), 2),
        (pac.Learner(LogisticRegression()), pac.Rademacher(), 2),
    ],
)
def test_a_rate_that_does_not_cover_the_class_is_refused(hypotheses, rate, classes):
    rows = np.arange(12)
    with pytest.raises(InputError, match="Leave `rate` out"):
        pac.filter_sources(rows[:, None], rows % classes, rows // 4, hypotheses, rate=rate)
