"""The audit command on annotators' answers, which have items and no features."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sourcevet import Audit
from sourcevet.cli import main

AUDIT = "audit answers.csv --source who --item id --label answer"
IDS = [f"{number:03}" for number in range(150)]
TRUTH = pd.Series(np.random.default_rng(0).choice(["cat", "dog", "fox"], len(IDS)), IDS)


def run(line):
    return CliRunner().invoke(main, shlex.split(line))


def read(name):
    return pd.read_csv(name, dtype={"id": str, "item": str})


@pytest.fixture(autouse=True)
def answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(1), []
    for who, guessed in {"ann": 0.1, "bo": 0.1, "cy": 0.1, "di": 0.1, "ed": 1}.items():
        answer = TRUTH.mask(rng.random(len(IDS)) < guessed, rng.choice(TRUTH, len(IDS)))
        rows.append(pd.DataFrame({"id": IDS, "who": who, "answer": answer.to_numpy()}))
    pd.concat(rows).to_csv("answers.csv", index=False)
    return read("answers.csv")


def test_the_queue_the_weights_and_the_consensus(answers):
    result = run(f"{AUDIT} --relabel q.csv --consensus c.csv --keep k.csv --weights")
    assert result.exit_code == 0, result.stderr
    assert "Krippendorff's alpha" in result.stdout
    assert "Gwet's AC1" in result.stdout
    queue, kept, agreed = map(read, ("q.csv", "k.csv", "c.csv"))
    assert list(queue) == ["id", "who", "answer", "expected", "doubt"]
    assert queue["doubt"].is_monotonic_decreasing
    assert (queue["expected"] == queue["id"].map(TRUTH)).mean() > 0.95
    wrong = answers["answer"] != answers["id"].map(TRUTH)
    assert len(queue) == pytest.approx(wrong.sum(), rel=0.05)
    assert kept.drop(columns="weight").equals(answers[answers["who"] != "ed"])
    assert kept["weight"][wrong[:600]].mean() < 0.5 < kept["weight"][~wrong[:600]].mean()
    assert (agreed["label"] == agreed["item"].map(TRUTH)).mean() > 0.98


def test_gold_is_scored_and_never_overwritten(answers):
    TRUTH[:30].rename("gold").rename_axis("id").to_csv("gold.csv")
    result = run(f"{AUDIT} --gold gold.csv --verdicts v.csv")
    known = answers[answers["id"].isin(IDS[:30])]
    right = (known["answer"] == known["id"].map(TRUTH)).groupby(known["who"]).mean()
    scores = read("v.csv").set_index("source")["gold_score"]
    assert scores.to_dict() == pytest.approx(right.to_dict(), abs=1e-3)
    assert f"{right['ed']:.0%} of 30" in result.stdout
    assert "is an input" in run(f"{AUDIT} --gold gold.csv --relabel gold.csv").stderr


def test_a_column_for_each_annotator(answers):
    answers.pivot(index="id", columns="who", values="answer").add_prefix("by ").to_csv("wide.csv")
    result = run("audit wide.csv --item id --wide 'by *' --json")
    assert Audit.from_json(result.stdout).rejected == ["by ed"]


def test_speed_and_skips_come_from_a_tools_export(answers):
    names = {"id": "HITId", "who": "WorkerId", "answer": "Answer.animal"}
    export = answers.rename(columns=names).assign(
        AssignmentId=answers.index,
        AssignmentStatus="Submitted",
        WorkTimeInSeconds=np.where(answers["who"] == "ed", 2, 30),
    )
    export.to_csv("batch.csv", index=False)
    audit = Audit.from_json(run("audit batch.csv --json").stdout)
    assert (audit.rejected, audit["ed"].seconds, audit["bo"].seconds) == (["ed"], 2, 30)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{AUDIT} --weights", "--weights needs --keep"),
        (f"{AUDIT} --filter exact --relabel q.csv", "need the default filter"),
        (f"{AUDIT} --report r.html --report-source ed --report-column x", "none of the features"),
        ("audit answers.csv --source who", "--label"),
        ("audit answers.csv --source who --label answer --ignore id", "--item"),
        (AUDIT.replace("audit", "stress"), "needs features"),
    ],
)
def test_a_mistake_is_told_in_the_command_lines_own_words(line, message):
    result = run(line)
    assert result.exit_code == 2
    assert message in result.stderr


def test_probabilities_stand_beside_the_consensus():
    assert run(f"{AUDIT} --consensus c.csv --probabilities").exit_code == 0
    agreed = read("c.csv")
    chances = agreed[[f"probability_{name}" for name in ("cat", "dog", "fox")]]
    assert chances.max(axis=1).to_numpy() == pytest.approx(agreed["confidence"].to_numpy())
    assert "--probabilities needs --consensus" in run(f"{AUDIT} --probabilities").stderr
