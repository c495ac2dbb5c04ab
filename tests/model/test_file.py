import json
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from sourcevet import InputError, VettedClassifier, VettedRegressor, pac
from sourcevet.model import DefaultClassifier, SavedModel, _file, load, save

KEPT = Path(__file__).parent / "format_1"
KEPT_2 = KEPT.with_name("format_2")
MODEL = KEPT / "classifier.model"
ROWS = pd.read_csv(KEPT / "rows.csv")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "changed.model"


def members(model=MODEL):
    with zipfile.ZipFile(model) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in (members() | changes).items():
            if content is not None:
                archive.writestr(name, content)
    return path


def with_head(path, **changes):
    head = json.loads(members()["model.json"]) | changes
    return rewritten(path, {"model.json": json.dumps(head)})


def test_format_1_files_predict_what_they_did_when_written():
    model = load(MODEL)
    assert model.predict(ROWS).tolist() == ROWS["classifier"].tolist()
    np.testing.assert_allclose(model.predict_proba(ROWS), ROWS.filter(like="chance_"), atol=1e-9)
    assert model.audit.rejected == ["s0"]
    assert 0 < model.certificate.risk_bound < 1
    np.testing.assert_allclose(load(KEPT / "regressor.model").predict(ROWS), ROWS["regressor"])
    chances = load(KEPT / "linear.model").predict_proba(ROWS)
    np.testing.assert_allclose(chances[:, 0], ROWS["linear_high"])
    assert load(KEPT / "stump.model").predict(ROWS).tolist() == ROWS["stump"].tolist()


def test_format_2_files_predict_what_they_did_when_written():
    rows = pd.read_csv(KEPT_2 / "rows.csv", dtype=dict.fromkeys(["income", "born"], str))
    model, tags = load(KEPT_2 / "classifier.model"), load(KEPT_2 / "tags.model")
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], rows["chance"], atol=1e-9)
    assert list(map(" ".join, tags.predict(rows))) == rows["tags"].tolist()
    assert (model.audit.rejected, model.notations["weight"].unit) == (["s0"], "kg")


@pytest.mark.parametrize("task", ["numbers", "booleans", "sparse", "regression"])
def test_a_saved_model_is_the_fitted_one(task, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = {"booleans": X[:, 0] > 0, "regression": X[:, 0] ** 2}.get(
        task, np.digitize(X[:, 0], [0, 1])
    )
    if task == "sparse":
        X = sparse.hstack([X, sparse.csr_array((300, 400))], format="csr")
    vetted = (VettedRegressor if task == "regression" else VettedClassifier)(certify=0.2)
    save(vetted.fit(X, y, sources=np.arange(300) % 3), tmp_path / "a")
    model = load(tmp_path / "a")
    np.testing.assert_array_equal(model.predict(X), vetted.predict(X), strict=True)
    assert model.certificate == vetted.certificate_
    assert model.audit.to_dict() == vetted.audit_.to_dict()
    save(model, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_exact_rule_is_saved_with_its_own_certificate(tmp_path):
    X = np.random.default_rng(0).normal(size=(600, 2))
    exact = pac.ExactClassifier().fit(X, X[:, 1] > 0.5, sources=np.arange(600) % 3)
    save(exact, tmp_path / "a")
    model = load(tmp_path / "a")
    assert (model.rule, model.certificate) == (exact.rule_, exact.certificate_)


def test_what_cannot_be_saved_is_refused_and_leaves_the_old_file(tmp_path):
    X = np.random.default_rng(0).normal(size=(45, 2))
    other = VettedClassifier(LogisticRegression()).fit(X, X[:, 0] > 0, sources=np.arange(45) % 3)
    days = np.where(X[:, 0] > 0, 1, 2).astype("datetime64[D]").astype("datetime64[ns]")
    dated = SavedModel(DefaultClassifier().fit(X, days).predictor_, other.audit_)
    (tmp_path / "a").write_text("old")
    for model, cause in [
        (other, "LogisticRegression"),
        (VettedClassifier(), "fit"),
        (dated, "text"),
    ]:
        with pytest.raises(InputError, match=cause):
            save(model, tmp_path / "a")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_newer_file_asks_for_an_upgrade(scratch):
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        load(with_head(scratch, format=3, predictor="something new"))


def test_a_pickle_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "a").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(InputError, match="not a sourcevet model"):
        load(tmp_path / "a")
    assert not (tmp_path / "ran").exists()


def test_nothing_is_decompressed_and_size_is_limited(scratch, monkeypatch):
    with pytest.raises(InputError, match="compressed"):
        load(rewritten(scratch, {}, zipfile.ZIP_DEFLATED))
    monkeypatch.setattr(_file, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="larger"):
        load(MODEL)


@pytest.mark.parametrize("member", list(members()))
def test_a_missing_or_shortened_member_is_refused(member, scratch):
    for content in (None, members()[member][:-8]):
        with pytest.raises(InputError, match="damaged"):
            load(rewritten(scratch, {member: content}))


@pytest.mark.parametrize(("name", "value"), [("left", 0), ("right", 10**9), ("column", 999)])
def test_trees_that_loop_or_point_outside_are_refused(name, value, scratch):
    array = np.frombuffer(members()[f"trees/{name}"], "<i4").copy()
    array[0] = value
    with pytest.raises(InputError, match="tree"):
        load(rewritten(scratch, {f"trees/{name}": array.tobytes()}))


def test_deeply_nested_json_is_refused(scratch):
    with pytest.raises(InputError, match="damaged"):
        load(rewritten(scratch, {"model.json": "[" * 100_000}))


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_a_changed_byte_or_a_cut_never_changes_a_prediction(scratch, place, flip, from_the_end):
    content = bytearray(MODEL.read_bytes())
    at = -1 - int(place * 1500) if from_the_end else int(place * len(content))
    scratch.write_bytes(content[:at])
    with pytest.raises(InputError):
        load(scratch)
    content[at] ^= flip
    scratch.write_bytes(content)
    with suppress(InputError):
        assert load(scratch).predict(ROWS).tolist() == ROWS["classifier"].tolist()


ODD_VALUES = [None, -1, 10**400, 1.5, True, "", "\ud800", [], [[]], ["a", "a"], {}, {"a": 1}]


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (MODEL, ["predictor", "certificate", "format"]),
        (KEPT_2 / "tags.model", ["tags", "notations"]),
    ],
)
@pytest.mark.filterwarnings("ignore:Column")
@settings(max_examples=60)
@given(data=st.data(), odd=st.sampled_from(ODD_VALUES))
def test_any_odd_value_in_the_schema_is_refused_or_harmless(scratch, model, keys, data, odd):
    head = json.loads(members(model)["model.json"])
    parent, key = head, data.draw(st.sampled_from(keys))
    while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 3)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent if isinstance(parent, dict) else [0, -1])))
    parent[key] = odd
    rewritten(scratch, members(model) | {"model.json": json.dumps(head)})
    with suppress(InputError):
        assert len(load(scratch).predict(pd.read_csv(model.with_name("rows.csv"))[:3])) == 3
