"""Each fault is stopped, named and located, and what is only different passes."""

import numpy as np
import pandas as pd
import pytest
from gate.deliveries import checked, delivery, faults, inverted, people

from sourcevet import Check

NEW = delivery()
FIFTH = NEW.index % 5 == 0

FAULTS = {
    "months": (NEW.assign(age=NEW.age * 12), "unit", ("age",)),
    "an idle column in inches": (NEW.assign(height=NEW.height / 2.54), "unit", ("height",)),
    "miles": (NEW.assign(pension=NEW.pension * 1.61), "unit", ("pension",)),
    "another zero too": (NEW.assign(hours=NEW.hours * 1.8 - 100), "out_of_range", ("hours",)),
    "some in cents": (
        NEW.assign(pension=NEW.pension.mask(FIFTH, NEW.pension * 100)),
        "unit",
        ("pension",),
    ),
    "swapped": (NEW.assign(age=NEW.hours, hours=NEW.age), "swapped_columns", ("age", "hours")),
    "words swapped": (
        NEW.assign(city=NEW.status, status=NEW.city),
        "swapped_columns",
        ("city", "status"),
    ),
    "empty": (NEW.assign(height=np.nan), "empty_column", ("height",)),
    "words for numbers": (NEW.assign(height="tall"), "empty_column", ("height",)),
    "stuck": (NEW.assign(hours=40), "stuck_column", ("hours",)),
    "a category stuck": (NEW.assign(status="working"), "stuck_column", ("status",)),
    "absent": (NEW.drop(columns="city"), "absent_columns", ("city",)),
    "renamed": (NEW.assign(city=NEW.city.str[0]), "recoded_column", ("city",)),
    "one renamed": (NEW.replace("Linz", "Lienz"), "recoded_column", ("city",)),
    "-1": (NEW.assign(hours=NEW.hours.mask(NEW.index < 9, -1)), "stand_in", ("hours",)),
    "the mean": (NEW.assign(height=NEW.height.mask(FIFTH, 170.03)), "stand_in", ("height",)),
    "unknown": (NEW.assign(city=NEW.city.mask(FIFTH, "unknown")), "stand_in", ("city",)),
    "blank": (NEW.assign(label=NEW.label.mask(FIFTH)), "blank_labels", ()),
    "all blank": (NEW.assign(label=None), "blank_labels", ()),
    "other labels": (NEW.assign(label=1 * (NEW.label == "yes")), "unknown_labels", ()),
    "one label": (NEW.assign(label="no"), "one_label", ()),
    "inverted": (NEW.assign(label=inverted(NEW.label)), "inverted", ()),
    "one row off": (NEW.assign(label=np.roll(NEW.label, 1)), "guessing", ()),
    "a fifth wrong": (NEW.assign(label=NEW.label.mask(FIFTH, inverted(NEW.label))), "noisy", ()),
    "padded": (pd.concat([NEW, NEW[:100]]), "padded", ()),
    "no rows": (NEW[:0], "no_rows", ()),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_the_one_reason(case, gate):
    new, kind, columns = FAULTS[case]
    result = gate(new)
    assert [(each, tuple(sorted(names))) for each, names in faults(result)] == [(kind, columns)]
    ((finding, examples),) = result.reasons
    assert not len(new) or (examples and {"then", "now"} <= finding.numbers.keys())
    assert repr(Check.from_json(result.to_json())) == repr(result)


def test_codes_that_changed_places_are_stopped(gate):
    result = gate(NEW.replace({"student": "retired", "retired": "student"}))
    ((finding, examples),) = result.reasons
    assert (finding.kind, finding.columns[0]) == ("mismatched_columns", "status")
    assert all(NEW.status[each.row] != "working" for each in examples)


def test_columns_in_one_new_unit_do_not_excuse_each_other(gate):
    result = gate(NEW.assign(age=NEW.age / 2, pension=NEW.pension / 2))
    assert faults(result) == [("unit", ("age", "pension"))]


def test_a_single_wild_value_is_told_and_passes(gate):
    result = gate(NEW.assign(height=NEW.height.mask(NEW.index == 7, 1e9)))
    assert result.passed
    assert (result.findings[0].columns, result.examples[0][0].row) == (("height",), 7)


def test_the_figures_and_rows_are_those_of_the_fault(gate, accepted):
    ((unit, _),) = gate(FAULTS["months"][0]).reasons
    assert unit.numbers["then"] == pytest.approx(accepted.age.median(), abs=1)
    assert unit.numbers["now"] == pytest.approx(12 * NEW.age.median(), abs=12)
    ((blank, rows),) = gate(FAULTS["blank"][0]).reasons
    assert (blank.rows, blank.numbers["then"], blank.numbers["now"]) == (60, 0, 0.2)
    assert [each.row for each in rows] == [0, 5, 10, 15, 20]
    ((_, rows),) = gate(FAULTS["a fifth wrong"][0]).reasons
    assert all(FIFTH[row] and expected == NEW.label[row] != given for row, given, expected in rows)


def test_rows_sent_before_are_found_in_any_order_and_type(gate, accepted):
    again = accepted.sample(60, random_state=0).astype({"age": float, "hours": str})
    ((finding, examples),) = gate(pd.concat([NEW[:240], again]).assign(vendor="new")).reasons
    assert (finding.kind, finding.rows, examples[0].row) == ("sent_before", 60, 240)


def test_where_single_rows_coincide_runs_of_them_tell(accepted):
    coarse = ["status", "city", "label", "vendor"]
    old = accepted[coarse]
    assert checked(NEW[coarse], old).passed
    assert faults(checked(old[old.vendor == "v2"], old)) == [("sent_before", ())]


@pytest.mark.parametrize(
    "spoil",
    [lambda own: own.assign(label=inverted(own.label)), lambda own: own.assign(age=own.age * 12)],
)
def test_one_source_of_several_is_named(spoil, gate):
    new = people(600, 2)
    new = pd.concat([new[new.vendor != "v1"], spoil(new[new.vendor == "v1"])])
    ((finding, examples),) = gate(new).reasons
    assert finding.sources == ("v1",)
    assert min(each.row for each in examples) >= 500


def test_sources_too_small_to_check_are_checked_together(gate):
    new = NEW.assign(label=np.roll(NEW.label, 1), vendor=NEW.index // 2)
    assert "guessing" in dict(faults(gate(new)))


MANY = delivery(1_500)
HONEST = {
    "older people": MANY[MANY.age >= 60],
    "large pensions": MANY[MANY.pension > 18_000],
    "students": MANY[MANY.status == "student"],
    "positive cases": MANY[MANY.label == "yes"],
    "two columns that lean to each other": MANY[(MANY.age < 50) & (MANY.hours > 39)],
    "a new city too": NEW.assign(city=NEW.city.mask(FIFTH, "Steyr")),
    "a new vendor, columns reordered": NEW.assign(vendor="new").iloc[:, ::-1],
    "labels in capitals": NEW.assign(label=NEW.label.str.upper()),
    "one more column": NEW.assign(remark="none"),
    "a blank label": NEW.assign(label=NEW.label.mask(NEW.index == 3)),
    "one row": NEW[:1],
}


@pytest.mark.parametrize("case", HONEST)
def test_a_difference_is_no_fault(case, gate):
    assert faults(gate(HONEST[case])) == []


def test_what_was_too_small_is_told(gate):
    assert gate(NEW).unchecked == ()
    kinds = [finding.kind for finding in gate(NEW[:1]).unchecked]
    assert kinds == ["unchecked", "columns_unchecked"]


def test_at_most_delta_of_honest_deliveries_are_stopped(gate):
    sizes = np.geomspace(4, 1_000, 40).astype(int)
    stopped = sum(not gate(delivery(rows, 10 + n)).passed for n, rows in enumerate(sizes))
    assert stopped <= 2


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_few_new_sources_are_judged_against_many_accepted_ones(task):
    old = people(2400, task=task).assign(vendor=np.arange(2400) % 20)
    new = delivery(600, task=task).assign(vendor=20 + np.arange(600) % 3)
    assert checked(new, old).passed
    new.loc[new["vendor"] == 20, "label"] = new["label"].to_numpy()[:200]
    assert [finding.sources for finding, _ in checked(new, old).reasons] == [(20,)]


def test_one_source_whose_labels_are_in_another_unit_is_one_fault():
    old, new = people(1600, task="regression"), delivery(600, task="regression")
    new["vendor"] = np.array(["a", "b", "c"]).repeat(200)
    new.loc[:199, "label"] *= 100
    [(finding, _)] = checked(new, old).reasons
    assert (finding.kind, finding.sources) == ("unit", ("a",))
