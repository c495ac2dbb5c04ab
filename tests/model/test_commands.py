import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sourcevet import files
from sourcevet._learn import holdout
from sourcevet.cli import main
from sourcevet.model import load

TRAIN = "train rows.csv --source vendor --out a.model"
KEPT = Path(__file__).parent / "format_1"


def run(line, *more):
    return CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)


def table(rows, seed=0, bad=("v0",), vendors=5):
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=rows).round(4), rng.choice(["red", "blue"], rows)
    vendor = np.array([f"v{row % vendors}" for row in range(rows)])
    amount = (size + 0.5 * (colour == "red") - 0.25) * np.where(np.isin(vendor, bad), -1, 1)
    amount = (amount + 0.1 * rng.normal(size=rows)).round(3)
    answer = np.where(amount > 0, "yes", "no")
    return pd.DataFrame(
        {"vendor": vendor, "size": size, "colour": colour, "amount": amount, "answer": answer}
    )


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_train_then_predict_on_a_file_with_other_columns_in_another_order():
    table(2000).to_csv("rows.csv", index=False)
    trained = run(f"{TRAIN} --label answer --ignore amount")
    assert trained.exit_code == 0
    assert "the error rate is at most" in trained.stdout
    assert load("a.model").audit.rejected == ["v0"]

    new = table(200, seed=1, bad=()).assign(code="007")[["code", "answer", "colour", "size"]]
    new.loc[0, "colour"] = "mauve"
    new["colour"] = new["colour"].replace("red", "RED ")
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    applied = run("predict a.model new.csv --out out.csv --probabilities")
    out = pd.read_csv("out.csv", dtype={"code": str})
    assert list(out) == [*new, "prediction", "probability_no", "probability_yes"]
    assert (out["prediction"] == new["answer"]).mean() > 0.93
    assert set(out["code"]) == {"007"}
    assert "In 1 row, 'colour'" in applied.stderr


def test_few_rows_all_go_to_training_and_a_serial_number_is_not_needed():
    rows = table(400).sort_values("answer").assign(record=range(400))
    rows.to_csv("rows.csv", index=False)
    result = run(f"{TRAIN} --label answer --ignore amount")
    assert "No certificate" in result.stdout
    assert "--certify 0.2" in result.stdout
    model = load("a.model")
    assert (model.certificate, model.audit.rows, list(model.kinds)) == (
        None,
        400,
        ["size", "colour"],
    )


def test_a_numeric_label_gets_a_regressor_and_a_visible_loss():
    table(600).to_csv("rows.csv", index=False)
    result = run(f"{TRAIN} --label amount --ignore answer --certify 0.3 --loss-scale 2 --max-bad 1")
    assert "min(|error| / 2, 1)" in result.stdout
    assert "At least 4 of the 5 sources" in result.stdout
    run("predict a.model rows.csv --out out.parquet")
    errors = pd.read_parquet("out.parquet")["prediction"] - table(600, bad=())["amount"]
    assert errors.abs().mean() < 0.15
    assert run("predict a.model rows.csv --out out.csv --probabilities").exit_code == 2


def test_the_exact_filter_saves_its_rule_with_theorem_1():
    table(9000, vendors=3).to_csv("rows.csv", index=False)
    result = run(f"{TRAIN} --label answer --ignore amount --filter exact")
    model = load("a.model")
    assert (model.audit.method, model.audit.rejected, model.rule.column) == (
        "exact",
        ["v0"],
        "size",
    )
    assert model.certificate.summary in result.stdout
    run("predict a.model rows.csv --out out.csv")
    right = pd.read_csv("out.csv")["prediction"] == table(9000, bad=())["answer"]
    assert right.mean() > 0.85


def test_no_majority_writes_no_model():
    table(800, bad=("v0", "v1"), vendors=4).to_csv("rows.csv", index=False)
    result = run(f"{TRAIN} --label answer --ignore amount")
    assert (result.exit_code, Path("a.model").exists()) == (2, False)
    assert "No majority" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict rows.csv rows.csv --out out.csv", "not a sourcevet model"),
        ("predict a.model rows.csv --out out.csv", "'day'"),
        ("predict a.model rows.csv --out rows.csv", "never overwritten"),
        ("train rows.csv --label answer --source vendor --out rows.csv", "never overwritten"),
        (f"{TRAIN} --label answer --filter exact --certify 0.2", "Leave out --certify"),
        (f"{TRAIN} --label answer --loss-scale 1", "numeric labels"),
        (f"{TRAIN} --label answer --max-bad 5 --certify 0.2", "only 5 sources"),
    ],
)
def test_refusals_name_the_cause_and_change_no_file(line, cause):
    table(100).to_csv("rows.csv", index=False)
    Path("a.model").write_bytes((KEPT / "classifier.model").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_column_that_is_said_to_be_left_out_changes_no_prediction():
    rows = table(1500).drop(columns="amount").sort_values(["vendor", "answer"], ignore_index=True)
    rows.assign(crate=[f"K{row // 25}" for row in rows.index]).to_csv("rows.csv", index=False)
    run(f"{TRAIN} --label answer")
    model = load("a.model")
    assert (model.audit.columns["crate"], list(model.kinds)) == ("ignored", ["size", "colour"])


def test_a_declared_class_is_not_asked_about_again_and_stays_whole():
    rows = table(600)
    rows["mood"] = np.sign(rows.pop("amount").round()).astype("Int64").mask(rows.index == 7)
    rows.to_csv("rows.csv", index=False)
    assert run(f"{TRAIN} --label mood --ignore answer").exit_code == 2
    assert run(f"{TRAIN} --label mood --ignore answer --map-labels -1=-1").exit_code == 0
    run("predict a.model rows.csv --out out.csv")
    assert set(pd.read_csv("out.csv", dtype=str)["prediction"]) == {"-1", "0", "1"}


def test_applying_a_model_waits_for_no_library_that_only_fits_one():
    table(50).to_csv("rows.csv", index=False)
    run(f"{TRAIN} --label answer --ignore amount")
    code = (
        "import sys; from sourcevet.cli import predict; "
        "predict.predict('a.model rows.csv --out out.csv'.split(), standalone_mode=False); "
        "sys.exit(bool({'sklearn', 'scipy.stats'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    assert Path("out.csv").exists()


def test_grades_train_a_classifier():
    rows = table(600).drop(columns="answer")
    rows["amount"] = pd.cut(rows["amount"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    rows.to_csv("rows.csv", index=False)
    run(f"{TRAIN} --label amount --task ordinal --map-labels low=-1,mid=0,high=1")
    model = load("a.model")
    assert (model.audit.task, model.audit.rejected) == ("ordinal", ["v0"])
    assert model.predict(pd.DataFrame({"size": [-2, 2], "colour": "red"})).tolist() == [-1, 1]


def test_tags_are_trained_saved_and_written_so_that_they_read_back():
    rows = table(600).drop(columns="amount")
    pairs = zip(rows["answer"], rows["size"].abs(), strict=True)
    rows["answer"] = [str(["seen", *["ripe"] * (a == "yes"), *["odd"] * (b > 1)]) for a, b in pairs]
    rows.to_csv("rows.csv", index=False)
    assert run(f"{TRAIN} --label answer").exit_code == 0
    new = pd.DataFrame({"vendor": ["a", "b", "c"], "size": [2, -0.7, -2], "colour": "blue"})
    right = [("odd", "ripe", "seen"), ("seen",), ("odd", "seen")]
    assert load("a.model").predict(new).tolist() == right
    new.to_csv("new.csv", index=False)
    for out in ("out.csv", "out.parquet", "out.jsonl", "out.xlsx"):
        run(f"predict a.model new.csv --out {out} --probabilities")
        found = files.read_sources(out, label="prediction", source="vendor")
        assert (found.y.tolist(), found.X["probability_seen"].tolist()) == (right, [1, 1, 1])


def test_gold_and_times_reach_the_audit(monkeypatch):
    rows = table(300).drop(columns="amount").assign(item=range(300), week=np.arange(300) // 30)
    rows.assign(known=rows["answer"].where(rows.index % 10 == 1)).to_csv("rows.csv", index=False)
    monkeypatch.setattr(holdout, "audit", vet := Mock(wraps=holdout.audit))
    run(f"{TRAIN} --label answer --item item --gold known --time week")
    assert (len(vet.call_args.kwargs["gold"]), max(vet.call_args.kwargs["times"])) == (30, 9)
    assert list(load("a.model").kinds) == ["size", "colour"]


def test_many_small_sources_get_a_bound_that_allows_for_a_tenth_of_them():
    table(2400, bad=()).assign(vendor=np.arange(2400) % 150).to_csv("rows.csv", index=False)
    assert "allows for 15 bad ones" in run(f"{TRAIN} --label answer --ignore amount").stdout
    certificate = load("a.model").certificate
    assert certificate.good_sources == 135
    assert certificate.risk_bound < certificate.observed_risk + 0.06


def test_held_out_rows_that_give_no_bound_are_explained_and_trained_on():
    table(1500, bad=("v0", "v1")).to_csv("rows.csv", index=False)
    result = run(f"{TRAIN} --label answer --ignore amount --certify 0.3 --max-bad 0")
    assert "No bound" in result.stdout
    assert (load("a.model").certificate, load("a.model").audit.rows) == (None, 1500)
