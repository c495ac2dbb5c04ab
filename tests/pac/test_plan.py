import json
from math import comb, log, sqrt

import pytest
from click.testing import CliRunner

from sourcevet import pac
from sourcevet.cli import main


def run(options):
    return CliRunner().invoke(main, ["plan", *options.split()])


@pytest.mark.parametrize(("n", "b", "m"), [(20, 4, 1000), (3, 0, 1), (100_000, 40_000, 50)])
def test_json_gives_the_papers_bounds(n, b, m):
    def s(rows, log_inverse_delta):
        return sqrt((log(2 * 896) + log_inverse_delta) / (2 * rows))

    alpha, bad = b / n, 6 * b / n * s(m, log(2 * n / 0.01))
    found = run(f"--sources {n} --corrupt {b} --rows {m} --hypotheses 896 --delta 0.01 --json")
    assert json.loads(found.stdout) == pytest.approx(
        {
            "fixed_set": min(1, 2 * s((n - b) * m, log(200)) + bad),
            "flexible_set": min(1, 2 * s((n - b) * m, log(200 * comb(n, b))) + bad),
            "lower_merged": alpha / (8 * (1 - alpha)),
            "lower_any_learner": alpha / (8 * m),
        },
        rel=1e-9,
    )


def test_a_vc_dimension_adds_the_agnostic_lower_bound():
    found = json.loads(run("--sources 10 --corrupt 2 --rows 500 --vc 5 --json").stdout)
    assert found["lower_agnostic"] == pytest.approx(sqrt(5 / (1280 * 5000)) + 0.2 / 8000)
    rate = pac.VC(5)
    assert found["fixed_set"] == pytest.approx(2 * rate(4000, 0.025) + 1.2 * rate(500, 0.0025))
    assert pac.plan(10, 2, 500, vc_dimension=1).lower_agnostic is None


@pytest.mark.parametrize("size", [{"hypotheses": 10**400}, {"vc_dimension": 30}])
@pytest.mark.parametrize("adversary", ["fixed_set", "flexible_set"])
def test_rows_for_is_the_fewest_that_suffice(size, adversary):
    rows = pac.plan(50, 10, **size).rows_for(0.05, adversary)
    enough, short = (getattr(pac.plan(50, 10, m, **size), adversary) for m in (rows, rows - 1))
    assert enough <= 0.05 < short


def test_it_answers_in_reverse_without_rows():
    options = "--sources 20 --corrupt 4 --hypotheses 896 --excess-risk 0.1"
    found = json.loads(run(f"{options} --json").stdout)
    assert found.keys() == {"rows_fixed_set", "rows_flexible_set"}
    assert f"needs {found['rows_fixed_set']:,} rows" in run(options).stdout


def test_fewer_wrong_labels_need_more_rows_to_catch():
    few, many = (
        json.loads(run(f"--sources 20 --corrupt 4 --wrong-share {share} --json").stdout)
        for share in (0.2, 0.6)
    )
    assert few["rows_default_filter"] > many["rows_default_filter"] > 1
    assert "not a proof" in run("--sources 20 --corrupt 4 --wrong-share 0.3").stdout
    guessing = "--sources 20 --corrupt 4 --wrong-share 0.3 --error-rate 0.5"
    assert "at any size" in run(guessing).stdout
    assert json.loads(run(f"{guessing} --json").stdout) == {"rows_default_filter": None}


def test_it_says_when_a_bound_is_vacuous():
    small, large = (run(f"--sources 9 --corrupt 4 --rows {m} --vc 3").stdout for m in (5, 10**5))
    for words in ("vacuous", "could not reject anyone"):
        assert words in small
        assert words not in large


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--corrupt 5 --rows 9 --hypotheses 2", "at most 4 may be corrupt"),
        ("--corrupt -1 --rows 9 --hypotheses 2", "at least 0"),
        ("--corrupt 1 --rows 0 --hypotheses 2", "`rows` must be"),
        ("--corrupt 1 --rows 9", "--hypotheses"),
        ("--corrupt 1 --rows 9 --hypotheses 2 --vc 2", "given twice"),
        ("--corrupt 1 --hypotheses 2", "Give --rows"),
        ("--corrupt 1 --rows 9 --hypotheses 2 --delta nan", "between 0 and 1"),
        ("--corrupt 1 --hypotheses 2 --excess-risk 1e-300", "over 10^18 rows"),
    ],
)
def test_bad_options_are_explained(options, message):
    found = run(f"--sources 10 {options}")
    assert found.exit_code == 2
    assert message in found.stderr
    assert not found.stdout


@pytest.mark.parametrize("rows", [1, 30, 10**4])
def test_no_bound_exceeds_1_and_no_lower_bound_the_upper(rows):
    bounds = pac.plan(5, 2, rows, vc_dimension=10**4).to_dict()
    assert bounds["lower_agnostic"] < min(0.05, bounds["fixed_set"])
    assert max(bounds.values()) <= 1
