"""`sourcevet check`, on files as they are saved."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from gate.deliveries import delivery, faults, inverted, people

from sourcevet import Check
from sourcevet.cli import main

NEW = delivery(150, seed=2)
NAMED = ["--label", "label", "--source", "vendor"]


@pytest.fixture(autouse=True)
def _accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(600).to_csv("old.csv", index=False)


def run(new, *options, **writing):
    new.to_csv("new.csv", index=False, **writing)
    return CliRunner().invoke(main, ["check", "new.csv", "--against", "old.csv", *options])


def rewritten(plain, *options):
    new = plain.assign(label=plain.label.str.upper(), city=plain.city.str.lower())
    return run(new.rename(columns=str.title).iloc[:, ::-1], *NAMED, *options, sep=";", decimal=",")


def test_another_way_of_writing_the_same_rows_passes():
    outcome = rewritten(delivery(150, seed=3))
    assert outcome.exit_code == 0, outcome.output


@pytest.mark.parametrize("seed", [2, 3])
def test_another_way_of_writing_the_same_rows_changes_nothing(seed):
    plain = delivery(150, seed)
    found = Check.from_json(rewritten(plain, "--json").stdout)
    assert found.findings == Check.from_json(run(plain, *NAMED, "--json").stdout).findings
    assert not any(each.columns for each in found.findings)


def test_a_stop_points_to_lines_of_the_file():
    new = NEW.assign(height=NEW.height.mask(NEW.index >= 100, -1))
    outcome = run(new, *NAMED, "--report", "out.html")
    assert outcome.exit_code == 1
    assert "new.csv row 102" in outcome.stdout
    assert "height is -1" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("new", "kind"),
    [
        (NEW.drop(columns="age"), "absent_columns"),
        (NEW.drop(columns="label"), "blank_labels"),
        (NEW.drop(columns="vendor"), "blank_sources"),
        (NEW.assign(label=NEW.label.str[0]), "unknown_labels"),
        (NEW.assign(city=NEW.city.factorize()[0]), "recoded_column"),
        (NEW.assign(label=inverted(NEW.label)), "inverted"),
        (NEW[:0], "no_rows"),
    ],
)
def test_what_the_new_file_lacks_is_a_stop_and_no_error(new, kind):
    outcome = run(new, *NAMED, "--json")
    assert outcome.exit_code == 1, outcome.output
    assert [each for each, _ in faults(Check.from_json(outcome.stdout))] == [kind]


def test_labels_are_mapped_in_a_source_that_is_only_new():
    new = NEW.assign(label=NEW.label.str[0], vendor="v9")
    assert run(new, *NAMED, "--map-labels-in", "v9", "y=yes,n=no").exit_code == 0


def test_the_accepted_file_settles_dates_and_units():
    def written(rows, days, unit):
        dates = pd.Timestamp("2025-03-01") + pd.to_timedelta(rows.index % days, "D")
        heights = rows.height.astype(str) + unit
        return rows.drop(columns="vendor").assign(day=dates.strftime("%d/%m/%Y"), height=heights)

    written(people(600), 28, " cm").to_csv("old.csv", index=False)
    assert run(written(NEW, 9, " cm"), "--label", "label").exit_code == 0
    assert run(written(NEW, 9, " in"), "--label", "label").exit_code == 1


def test_wide_tables_with_gold_and_exports_are_read_alike():
    def wide(rows, first):
        slips = {f"rater {n}": rows.label.mask(rows.index % 11 == n, "no") for n in range(3)}
        return pd.DataFrame({"id": first + rows.index, "key": rows.label[:60], **slips})

    wide(people(300), 0).to_csv("old.csv", index=False)
    options, new = ["--wide", "rater *", "--item", "id", "--gold", "key"], wide(NEW, 1_000)
    assert run(new, *options).exit_code == 0
    assert run(new.assign(key=inverted(new.key)), *options).exit_code == 1

    def turk(rows):
        long = rows.drop(columns="key").melt("id", var_name="WorkerId", value_name="Answer.mood")
        long = long.assign(HITId=long.id, AssignmentId=long.index + 10 * long.id.min())
        return long.drop(columns="id").assign(AssignmentStatus="Approved")

    turk(wide(people(300), 0)).to_csv("old.csv", index=False)
    assert run(turk(new)).exit_code == 0
    assert run(turk(new.assign(**{"rater 1": inverted(NEW.label)}))).exit_code == 1


def test_rows_without_labels_are_checked_on_their_columns():
    new, options = NEW.drop(columns="label"), ["--source", "vendor", "--ignore", "label"]
    outcome = run(new, *options)
    assert outcome.exit_code == 0, outcome.output
    assert "No labels" in outcome.stderr

    spoiled = new.assign(height=NEW.height.mask(NEW.index >= 100, -1))
    outcome = run(spoiled, *options, "--report", "out.html")
    assert outcome.exit_code == 1, outcome.output
    assert "new.csv row 102\n" in outcome.stdout
    page = Path("out.html").read_text(encoding="utf-8")
    assert "height is -1" in page
    assert "Label given" not in page


def test_a_label_that_is_neither_named_nor_ignored_is_an_absent_column():
    outcome = run(NEW.drop(columns="label"), "--source", "vendor", "--json")
    assert faults(Check.from_json(outcome.stdout)) == [("absent_columns", ("label",))]


def test_rows_that_differ_in_their_time_are_no_copies():
    old = people(600).assign(day="2025-03-01")
    old.to_csv("old.csv", index=False)
    assert run(old[:150], *NAMED, "--time", "day").exit_code == 1
    assert run(old[:150].assign(day="2025-03-02"), *NAMED, "--time", "day").exit_code == 0


@pytest.mark.parametrize(
    "options",
    [
        ["--task", "regression"],
        ["--label", "lable"],
        [*NAMED, "--filter", "exact"],
        [*NAMED, "--against", "none.csv"],
    ],
)
def test_bad_input_ends_with_status_2(options):
    assert run(NEW, *options).exit_code == 2
