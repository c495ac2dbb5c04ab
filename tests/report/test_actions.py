"""The list of actions, and the ranking of differences."""

import pytest
from report.audits import audit_of, delivery, source, spell

from sourcevet import Check, Finding, InputError
from sourcevet._result import wording
from sourcevet._result.actions import differences, in_order, notes, steps


def with_findings(name, verdict, *findings):
    return source(name, verdict, findings=findings)


def listed(*sources):
    return [(step.title, step.rows, step.effect) for step in steps(audit_of(*sources))]


def test_one_wrong_unit_is_not_buried_by_many_sources():
    guessers = (
        with_findings(n, "rejected", Finding("guesses", 9, effect=0.01)) for n in range(150)
    )
    unit = with_findings("far", "different", Finding("pounds", 90, columns=("kg",), effect=2.0))
    assert listed(*guessers, unit) == [
        ("Correct kg in far", 90, 2.0),
        ("Drop 150 sources", 15_000, pytest.approx(1.5)),
    ]


def test_without_estimates_the_urgent_comes_first():
    assert listed(
        with_findings("a", "trusted", Finding("wobbles", 100)),
        with_findings("b", "lapsed", spell("2024-03-12", "2024-06-01", to_last=True)),
        source("c", "rejected", 5),
    ) == [
        ("Drop c", 5, None),
        ("Send back the rows of b since 2024-03-12", 80, None),
        ("Review a", 100, None),
    ]


def test_no_source_is_dropped_twice_nor_counted_for_more_rows_than_it_has():
    faults = [Finding(kind, 70) for kind in ("flips", "guesses", "wobbles")]
    units = [Finding("pounds", 70, columns=(name,)) for name in "xy"]
    assert listed(with_findings("a", "rejected", *faults, *units)) == [
        ("Drop a", 100, None),
        ("Correct x and y in a", 100, None),
    ]


def test_a_finding_about_the_table_is_a_step_or_a_note():
    audit = audit_of(source("a"), notes=["Mind the gap."]).noting(Finding("doubts", 7))
    assert [(step.action, step.rows) for step in steps(audit)] == [("relabel", 7)]
    assert notes(audit) == ["Mind the gap."]


def test_a_few_large_differences_stand_out_from_ordinary_variation():
    sizes = {n: 0.1 + n / 1000 for n in range(66)} | {"large": 0.6, "largest": 0.8}
    sites = [
        with_findings(name, "different", Finding("elders", 9, {"size": size}, ("age",)))
        for name, size in sizes.items()
    ]
    faulty = with_findings("faulty", "different", Finding("pounds"))
    largest, rest = differences(audit_of(faulty, *sites))
    assert [(each.found.source, each.size) for each in largest] == [
        ("largest", 0.8),
        ("large", 0.6),
    ]
    assert rest.startswith("66 more sources differ by less, mostly in age.")
    ranked = [found.source for found in in_order(audit_of(*sites, faulty, source("x", "rejected")))]
    assert ranked[:5] == ["x", "faulty", "largest", "large", 65]


def test_faults_with_one_remedy_are_one_step(monkeypatch):
    monkeypatch.setitem(wording.KINDS, "guesses", wording.KINDS["flips"])
    first, second = (
        with_findings(kind, "rejected", Finding(kind)) for kind in ("flips", "guesses")
    )
    assert listed(first, second) == [("Drop flips and guesses", 200, None)]


def test_only_a_finding_with_an_action_stops_a_delivery():
    check = delivery()
    assert [(found.kind, len(rows)) for found, rows in check.reasons] == [("unit", 1)]
    assert not check.to_dict()["passed"]
    assert Check(9, 99, check.findings[:1], unchecked=check.findings).passed


def test_a_check_is_read_back_whole():
    check = Check.from_json(delivery().to_json())
    assert (check.findings, check.examples) == (delivery().findings, delivery().examples)
    assert check.to_dict() == delivery().to_dict()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 99}'])
def test_what_is_no_check_is_refused(text):
    with pytest.raises(InputError, match="check"):
        Check.from_json(text)
