"""A model reads new cells as it read those that it learned from."""

import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sourcevet import InputError
from sourcevet.cli import main
from sourcevet.model import DefaultRegressor, load

FORMS = {
    "weight": lambda x: f"{70 + 10 * x:.1f} kg".replace(".", ","),
    "share": lambda x: f"{50 + 10 * x:.0f}%",
    "income": lambda x: f"{50_000 + 9_000 * x:,.0f}".replace(",", "."),
    "born": lambda x: f"{pd.Timestamp('1950') + pd.Timedelta(days=round(900 * x)):%m/%d/%y}",
    "colour": lambda x: "red" if x > 0 else "blue",
}
ONE = pd.DataFrame([["81,5 kg", "62%", "61.725", "02/03/54", "RED "]], columns=list(FORMS))
CLEAN = pd.DataFrame([[81.5, 0.62, 61_725, pd.Timestamp("1954-02-03"), "red"]], columns=list(FORMS))


def table(rows=400):
    hidden = np.random.default_rng(0).normal(size=(len(FORMS), rows)).clip(-3, 3)
    X = pd.DataFrame({name: map(FORMS[name], x) for name, x in zip(FORMS, hidden, strict=True)})
    return X, hidden.sum(axis=0)


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("cells"), table()
    rows = X.assign(y=y.round(2), vendor=np.arange(len(y)) % 4)
    rows.to_csv(folder / "rows.csv", sep=";", decimal=",", index=False)
    run("train", folder / "rows.csv", "--label", "y", "--source", "vendor", "--out", folder / "m")
    return folder / "m"


@pytest.fixture(scope="module", params=["saved", "fitted"])
def model(request, trained):
    X, y = table()
    if request.param == "saved":
        return load(trained)
    X.loc[:99, "income"] += ",5"  # a data frame has no semicolons to show what 45.300 means
    return DefaultRegressor().fit(X, y)


def test_one_row_as_written_is_the_clean_row(model):
    with warnings.catch_warnings(action="error"):
        assert model.predict(ONE) == pytest.approx(model.predict(CLEAN))
        for name in FORMS:
            assert model.predict(ONE.assign(**{name: ""})) < model.predict(ONE) - 0.1
            model.predict(ONE.assign(**{name: None}))


def test_what_cannot_be_read_is_reported_by_column(model):
    for name in ("weight", "born"):
        with pytest.warns(UserWarning, match=f"'{name}' has 1 cell without"):
            model.predict(ONE.assign(**{name: "ask Sam"}))
    for name, cell in [("born", 7), ("weight", pd.Timestamp("2024"))]:
        with pytest.warns(UserWarning, match=f"'{name}' has 1 cell without"):
            model.predict(ONE.assign(**{name: cell}))
    with pytest.warns(UserWarning, match="'share'"):
        assert model.predict(ONE.assign(share=62)) == pytest.approx(model.predict(CLEAN))
    with pytest.warns(UserWarning, match="'weight' has 1 cell in another unit"):
        model.predict(pd.concat([ONE, ONE, ONE.assign(weight="180 lb")]))
    with pytest.raises(InputError, match="'weight' was learned in 'kg'"):
        model.predict(ONE.assign(weight="180 lb"))


@pytest.mark.parametrize(("share", "value"), [("62%", 0.62), ("6200%", 62), ("62", 0.62)])
def test_a_file_of_one_row_is_read_once_and_as_in_training(trained, tmp_path, share, value):
    ONE.assign(share=share, weight="81 kg").to_csv(tmp_path / "new.tsv", sep="\t", index=False)
    done = run("predict", trained, tmp_path / "new.tsv", "--out", tmp_path / "out.csv")
    right = load(trained).predict(CLEAN.assign(share=f"{100 * value}%", weight=81))
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == pytest.approx(right)
    assert ("'share'" in done.stderr) == ("%" not in share)
