from dataclasses import replace

import numpy as np
import pytest
from report.audits import audit_of, crowd, source, vendors
from scipy.spatial.distance import pdist

from sourcevet.report._charts import GRID, agreement_map, funnel


def test_marks_ticks_and_lines_share_their_axes():
    audit = audit_of(
        source("a", rows=10, quality=0.2),
        source("b", rows=1000, quality=0.8),
        typical_quality=0.8,
        limits=((1000, 0.8), (1, -np.inf), (10, 0.2)),
    )
    chart = funnel(audit)
    x, y = ({tick.text: tick.at for tick in ticks} for ticks in (chart.x_ticks, chart.y_ticks))
    expected = np.array([(x["10"], y["0.2"]), (x["1k"], y["0.8"])])
    assert np.array([mark[:2] for mark in chart.points.marks]) == pytest.approx(expected)
    assert np.array(chart.limit) == pytest.approx(expected, abs=1e-4)
    assert chart.typical == pytest.approx(y["0.8"])
    assert x["100"] == pytest.approx((x["10"] + x["1k"]) / 2)
    assert y["0.8"] < y["0.2"]


@pytest.mark.parametrize("sizes", [(1,), (7, 7), (35,), (1, 10**9), (499, 501)])
def test_any_sizes_fit_and_get_a_readable_axis(sizes):
    chart = funnel(audit_of(*(source(n, rows=rows) for n, rows in enumerate(sizes))))
    assert all(0 < mark.x < 1 for mark in chart.points.marks)
    assert 1 <= len(chart.x_ticks) <= 7


def test_the_map_keeps_distances_in_proportion():
    marks = agreement_map(vendors()).marks
    ratios = pdist([mark[:2] for mark in marks]) / pdist([mark.found.position for mark in marks])
    assert ratios == pytest.approx(ratios[0])


def test_sources_in_one_place_lie_in_the_middle():
    audit = audit_of(source("a", position=(2, 2)), source("b", position=(2, 2)), source("c"))
    assert [mark[:2] for mark in agreement_map(audit).marks] == [(0.5, 0.5)] * 2


def test_a_crowd_shares_marks_but_a_lone_rejection_keeps_its_own():
    audit = crowd(5_000, 0)
    hidden = replace(audit.sources[-1], source="hidden", verdict="rejected")
    marks = funnel(replace(audit, sources=(hidden, *audit.sources))).points.marks
    assert len(marks) < GRID**2
    assert sum(mark.sources for mark in marks) == 5_001
    assert (marks[-1].found, marks[-1].sources) == (hidden, 1)


def test_the_map_names_each_camp_beside_one_of_its_members():
    sources = (source(n, "unchecked", position=(n % 2, n / 100)) for n in range(20))
    camps = (tuple(range(1, 20, 2)), tuple(range(0, 20, 2)))
    names = agreement_map(audit_of(*sources, camps=camps)).names
    assert sorted((name.text, name.x > 0.5) for name in names) == [
        ("Camp 1", True),
        ("Camp 2", False),
    ]


def test_long_names_that_start_alike_are_told_apart():
    sources = (source(f"delivery_2024_03_v1{n}", quality=n / 4) for n in (1, 2, 3))
    names = funnel(audit_of(*sources)).points.names
    assert sorted(name.text for name in names) == ["...v11", "...v12", "...v13"]
