"""Columns get their roles, and identical rows their reading, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sourcevet._table.rows import as_rows
from sourcevet._table.schema import GuessedKinds, Schema

N = 2_700


def read(X, y, sources, task="classification", given=None, items=None):
    return Schema.of(as_rows(X, y, sources, items), task, given)


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def plain(rng, n=N, sources=9):
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["u", "v", "w"])
    return X, (X.u - X.v + rng.normal(size=n) > 0).to_numpy(int), rng.integers(0, sources, n)


def ordered(X, y, sources, *keys):
    order = np.lexsort(keys)
    return X.iloc[order].reset_index(drop=True), y[order], sources[order]


def seconds(rng, n=N):
    return rng.exponential(600, n).cumsum()


STAMPS = {
    "counter": lambda rng, s: 7 + np.arange(N),
    "with gaps": lambda rng, s: rng.integers(1, 9, N).cumsum(),
    "restarting": lambda rng, s: pd.Series(s).groupby(s).cumcount(),
    "epoch": lambda rng, s: 1.7e9 + seconds(rng),
    "moment": lambda rng, s: pd.to_datetime(1.7e9 + seconds(rng), unit="s"),
    "day": lambda rng, s: pd.to_datetime(19_000 + np.arange(N) // 40, unit="D").astype(str),
    "box": lambda rng, s: [f"B{row // 45}" for row in range(N)],
}


@pytest.mark.parametrize("stamp", STAMPS)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_what_follows_the_order_of_a_sorted_table_is_left_out(rng, stamp, task):
    X, y, sources = plain(rng)
    y = y if task == "classification" else X.u.to_numpy() + rng.normal(size=N)
    X, y, sources = ordered(X, y, sources, y)
    y = np.where(sources == 0, 1 - y, y)
    schema = read(X.assign(t=STAMPS[stamp](rng, sources)), y, sources, task)
    assert schema.ignored == schema.leaks == ["t"]
    assert [found.columns for found in schema.findings] == [("t",)]
    assert "'t'" in schema.findings[0].text


def test_a_counter_is_found_in_a_shuffled_table_and_in_a_thin_sample(rng):
    X, y, sources = plain(rng)
    assert read(X.assign(n=rng.permutation(N)), y, sources).ignored == ["n"]
    rows = as_rows(X.assign(n=np.sort(rng.choice(10**8, N, replace=False))), y, sources)
    assert not Schema.of(rows, "classification").ignored
    rows.y.index = rows.sources.index = rows.X.n - 1
    assert Schema.of(rows, "classification").ignored == ["n"]


def test_real_features_stay_however_the_table_is_sorted(rng):
    X, y, sources = plain(rng)
    X = X.assign(age=rng.integers(18, 90, N), cents=rng.integers(0, 10**6, N), flat=1.0)
    X["town"] = rng.integers(0, 60, N).astype(str)
    for keys in ([y], [X.u], [X.age], [X.cents], [X.town.astype(int)], [y, sources]):
        assert not read(*ordered(X, y, sources, *keys)).roles


def test_a_sorting_feature_that_decides_the_label_stays_but_is_doubted(rng):
    X, _, sources = plain(rng)
    schema = read(*ordered(X, (X.u > 0).to_numpy(), sources, X.u))
    assert not schema.ignored
    assert [found.columns for found in schema.doubts] == [("u",)]


def test_a_date_stays_and_is_doubted_only_if_the_label_drifts(rng):
    X, y, sources = plain(rng)
    X["at"] = pd.to_datetime(1.7e9 + seconds(rng), unit="s")
    assert not read(X, y, sources).roles
    drifting = X.u + np.linspace(-1, 1, N) + rng.normal(size=N) > 0
    assert read(X, drifting, sources).roles == {"at": "column_runs_with_label"}


@pytest.mark.parametrize("bad", [0, 1, 4])
def test_names_of_sources_and_batches_are_left_out(rng, bad):
    X, _, sources = plain(rng)
    y = (X.u + rng.normal(size=N) > 1) ^ (sources >= 9 - bad)
    lot = 50 * sources + rng.integers(0, 50, N)
    X = X.assign(
        site=sources, firm=[f"f{s}" for s in sources], lot=lot, tray=[f"t{n // 10}" for n in lot]
    )
    X["sent"] = pd.to_datetime(19_000 + lot, unit="D")
    assert read(X, y, sources).leaks == ["site", "firm", "lot", "tray", "sent"]


def test_numbered_boxes_of_one_label_are_left_out(rng):
    X, y, sources = plain(rng)
    X, y, sources = ordered(X, y, sources, y, sources)
    X["box"] = np.arange(N) // 20
    shuffled = rng.permutation(N)
    assert read(X.iloc[shuffled], y[shuffled], sources[shuffled]).leaks == ["box"]


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("bad", [False, True])
def test_a_real_feature_whose_range_follows_the_source_stays(rng, width, bad):
    X, _, sources = plain(rng)
    X["age"] = np.array([20, 24, 28, 32, 36, 40, 44, 72, 76])[sources] + rng.integers(0, width, N)
    y = 0.1 * (X.age - 38) + 3 * X.u + rng.logistic(size=N) > 0
    assert not read(X, y | (bad & (sources == 2)), sources).roles


ECHOES = {
    "word": lambda rng, y: np.where(y, "paid", "unpaid"),
    "code": lambda rng, y: 10 - 3 * y,
    "noisy code": lambda rng, y: y + rng.normal(0, 0.02, N),
    "only if": lambda rng, y: np.where(y, rng.random(N), np.nan),
    "or zero": lambda rng, y: y * rng.uniform(100, 900, N),
    "with slips": lambda rng, y: np.where(y ^ (rng.random(N) < 0.02), "p", "q"),
    "score": lambda rng, y: (2 * y - 1) * rng.random(N),
    "patchy": lambda rng, y: np.where(rng.random(N) < 0.3, None, np.where(y, "p", "q")),
    "sentence": lambda rng, y: [f"case {i} was {['lost', 'won'][v]} here" for i, v in enumerate(y)],
    "reason": lambda rng, y: (3 * y + rng.integers(0, 3, N)).astype(str).astype(object) + "r",
}


@pytest.mark.parametrize("echo", ECHOES)
def test_a_restated_label_is_left_out_where_bad_sources_take_it_along(rng, echo):
    X, y, sources = plain(rng)
    y = y ^ (sources < 2)
    schema = read(X.assign(e=ECHOES[echo](rng, y)), np.where(y, "won", "lost"), sources)
    assert schema.roles == {"e": "column_restates_label"}


def test_a_minority_cannot_hide_a_restatement(rng):
    X, y, sources = plain(rng)
    assert read(X.assign(e=y), y ^ (sources < 3), sources).leaks == ["e"]
    assert read(X.assign(e=np.where(sources < 3, rng.integers(0, 2, N), y)), y, sources).leaks == [
        "e"
    ]


def test_amounts_grades_and_tags_are_restated_too(rng):
    X, _, sources = plain(rng)
    amount = np.exp(X.u + rng.normal(size=N))
    grade = np.digitize(amount, [0.3, 1, 3])
    tags = pd.Series([("a", "b", "c")[:each] for each in grade])
    assert read(X.assign(e=np.round(100 * amount)), amount, sources, "regression").leaks == ["e"]
    assert read(X.assign(e=4 - grade), grade, sources, "ordinal").leaks == ["e"]
    assert read(X.assign(e=tags.map("+".join)), tags, sources, "multilabel").leaks == ["e"]


@pytest.mark.parametrize("bad", [0, 2])
def test_a_feature_that_decides_the_label_stays(rng, bad):
    X, _, sources = plain(rng)
    kind = rng.integers(0, 4, N)
    y = (kind > 1) ^ (sources < bad)
    assert not read(X.assign(kind=np.array(list("wxyz"))[kind]), y, sources).roles
    assert not read(X.assign(metal=kind > 1), y, sources).ignored
    assert not read(X.assign(kind=kind, mass=kind + X.u), y, sources).ignored
    assert not read(X, (X.u > 0) ^ (sources < bad), sources).roles
    assert not read(X, 3 * X.u, sources, "regression").ignored


def test_a_cause_stays_where_one_source_has_another_columns_sign_wrong(rng):
    X, _, sources = plain(rng)
    y = 3 * X.u + X.v
    assert not read(X.assign(v=X.v * np.where(sources, 1, -1)), y, sources, "regression").roles


def test_a_stamp_that_cannot_be_told_from_a_feature_is_doubted(rng):
    X, y, sources = plain(rng)
    X, y, sources = ordered(X, y, sources, y)
    X["created"] = seconds(rng)
    assert read(X, y ^ (rng.random(N) < 0.1), sources).doubts[0].columns == ("created",)
    assert read(*ordered(X, y, sources, rng.random(N))).doubts[0].columns == ("created",)


def test_given_kinds_are_final(rng):
    X, y, sources = plain(rng)
    X = X.assign(n=np.arange(N), e=y, path=[f"{i}.png" for i in range(N)], none=None)
    schema = read(X, y, sources, given={"n": "number", "e": "ignored", "w": "ignored"})
    assert schema.roles == {
        "w": "column_ignored",
        "e": "column_restates_label",
        "path": "column_unique",
        "none": "column_empty",
    }
    assert schema.ignored == list(schema.roles)
    assert schema.leaks == ["e"]
    guessed = GuessedKinds({"n": "number", "e": "category"}, named=["e"])
    assert read(X, y, sources, given=guessed).leaks == ["n"]


def test_roles_are_found_among_very_many_columns(rng):
    X = pd.DataFrame(rng.normal(size=(600, 200))).add_prefix("c")
    sources, y = rng.integers(0, 5, 600), X.c0 + rng.normal(size=600) > 0
    X = X.assign(n=rng.permutation(600), site=sources, e=y)
    assert read(X, y, sources).leaks == ["n", "site", "e"]


def test_tables_with_nothing_to_read(rng):
    X, y, sources = plain(rng, 50)
    assert read(X[[]], y, sources).cases.coincide
    assert not read(sparse.csr_array(X.to_numpy()), y, sources).kinds
    assert not read(X, [None] * 50, sources).roles
    assert not read(X, np.ones(50), np.arange(50)).roles


def flooded(X, y, sources, extra):
    more = np.zeros(len(extra), int)
    return pd.concat([X, extra]), np.append(y, more), np.append(sources, more + 99)


def test_no_source_changes_how_identical_rows_are_read(rng):
    X, y, sources = plain(rng, sources=4)
    coarse = pd.DataFrame(rng.random((N, 15)) < 0.1)
    blanks = X.mul(rng.random(N) < 0.7, axis=0)
    for table, coincide, common in ((X, False, 0), (coarse, True, 0), (blanks, False, 1)):
        own = pd.DataFrame(True, range(20_000), table.columns).astype(table.dtypes)
        copies = table.iloc[np.tile(np.arange(300), 30)]
        for extra in (table[:0], own, copies):
            repeats = read(*flooded(table, y, sources, extra)).cases
            assert (repeats.coincide, len(repeats.common)) == (coincide, common)


@pytest.mark.parametrize("dealt_again", [False, True])
def test_copies_are_one_case_despite_their_ids(rng, dealt_again):
    X, y, sources = plain(rng, 300)
    rows = np.tile(np.arange(300), 9)
    X, sources = X.iloc[rows].assign(n=np.arange(N)), sources[rows]
    schema = read(X, y[rows], rng.permutation(sources) if dealt_again else sources)
    assert (schema.case_numbers(as_rows(X, y[rows], sources)) == rows).all()
    assert schema.roles == {"n": "column_counts_rows"}


@pytest.mark.parametrize("bad", [0, 2])
@pytest.mark.parametrize("cuts", [[1], [0.5, 2, 10], np.geomspace(0.1, 20, 12)])
def test_bands_of_an_amount_or_a_grade_restate_it(rng, cuts, bad):
    X, _, sources = plain(rng)
    amount = np.exp(X.u + rng.normal(size=N)).to_numpy()
    band = np.array(list("qwertyuiopasd"))[np.digitize(amount, cuts)]
    given = np.where(sources < bad, rng.permutation(amount), amount)
    assert read(X.assign(e=band), given, sources, "regression").leaks == ["e"]
    grade = np.digitize(amount, [0.2, 0.5, 1, 2, 5])
    X, given = X.assign(e=grade // 2), np.where(sources < bad, rng.permutation(grade), grade)
    assert read(X, given, sources, "ordinal").leaks == ["e"]
    assert read(X, given, sources).doubts[0].columns == ("e",)


@pytest.mark.parametrize("effect", [2, 4, 5, 6, 8, 30])
def test_a_strong_cause_of_an_amount_is_no_band(rng, effect):
    X, _, sources = plain(rng)
    kind = np.digitize(X.u + rng.normal(size=N), [-1, 1])
    amount = effect * kind + rng.normal(size=N)
    assert not read(X.assign(kind=kind), amount, sources, "regression").ignored


def test_the_stamp_of_a_sorted_table_is_doubted_once_it_is_shuffled(rng):
    X, y, sources = plain(rng)
    X["z"] = (np.argsort(np.argsort(y + rng.random(N))) + rng.random(N)) * 0.37
    schema = read(X, y, sources)
    assert schema.leaks or schema.doubts
    assert list(schema.roles) == ["z"]
