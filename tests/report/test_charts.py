from dataclasses import replace

import numpy as np
import pytest
from report.audits import audit_of, crowd, source, spell

from sourcevet._result import Finding, Period, Stretch
from sourcevet.report._charts import GRID, funnel
from sourcevet.report._timeline import lanes, timeline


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
    assert np.array([mark[:2] for mark in chart.marks]) == pytest.approx(expected)
    assert np.array(chart.limit) == pytest.approx(expected, abs=1e-4)
    assert chart.typical == pytest.approx(y["0.8"])
    assert x["100"] == pytest.approx((x["10"] + x["1k"]) / 2)
    assert y["0.8"] < y["0.2"]


@pytest.mark.parametrize("sizes", [(1,), (7, 7), (35,), (1, 10**9), (499, 501)])
def test_any_sizes_fit_and_get_a_readable_axis(sizes):
    chart = funnel(audit_of(*(source(n, rows=rows) for n, rows in enumerate(sizes))))
    assert all(0 < mark.x < 1 for mark in chart.marks)
    assert 1 <= len(chart.x_ticks) <= 7


def test_a_crowd_shares_marks_but_a_lone_rejection_keeps_its_own():
    audit = crowd(5_000, 0)
    hidden = replace(audit.sources[-1], source="hidden", verdict="rejected")
    marks = funnel(replace(audit, sources=(hidden, *audit.sources))).marks
    assert len(marks) < GRID**2
    assert sum(mark.sources for mark in marks) == 5_001
    assert (marks[-1].found, marks[-1].sources) == (hidden, 1)


def test_long_names_that_start_alike_are_told_apart():
    sources = (source(f"delivery_2024_03_v1{n}", quality=n / 4) for n in (1, 2, 3))
    names = funnel(audit_of(*sources)).names
    assert sorted(name.text for name in names) == ["...v11", "...v12", "...v13"]


def test_a_timeline_is_to_scale_and_shows_the_doubt_about_a_period():
    stretches = (Stretch(0, 10, 5, 0.9), Stretch(10, 100, 5, 0.2))
    lapse = Finding("spells", period=Period(10, 100, (5, 20), (100, 100), to_last=True))
    chart = timeline(source("a", timeline=stretches, findings=(lapse,)))
    assert [each[:2] for each in chart.stretches] == [(0, 0.1), (0.1, 1)]
    assert chart.periods == [("since 10", (0.1, 1), (0.05, 1))]
    assert timeline(source("a")) is None


def test_periods_of_all_sources_share_one_axis():
    year = (Stretch("2023-01-01", "2023-04-11T00:00:00+00:00", 9, 0.9),)
    audit = audit_of(
        source("a", "lapsed", findings=(spell("2023-01-11", "2023-01-21"),)),
        source("b", timeline=year),
    ).noting(spell("2023-02-20", "2023-04-11"))
    found = [(each and each.source, chart.periods[0].at) for each, chart in lanes(audit)]
    assert found == [(None, (0.5, 1)), ("a", (0.1, 0.2))]
