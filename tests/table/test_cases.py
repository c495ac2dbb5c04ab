"""Which rows are one case, and what each counts for, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from sourcevet._table.census import Census
from sourcevet._table.coding import Coder
from sourcevet._table.encoding import Encoder
from sourcevet._table.rows import as_rows
from sourcevet._table.sampling import draw
from sourcevet._table.schema import Schema
from sourcevet._table.table import Block, MemoryTable, Threads, quiet


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def read(X, y, sources, items=None, times=None, task="classification", kinds=None):
    """The schema, the coded rows, and their evidence and weight."""
    rows = as_rows(X, y, sources, items, times)
    schema = Schema.of(rows, task, kinds)
    names, encoder = pd.Index(np.unique(sources)), Encoder.fit(rows.X, schema.kinds)
    coded = Coder(names, schema, encoder, np.asarray, pd.Index([]), 0)(Block(rows))
    return schema, coded, *schema.cases.counts(coded, np.bincount(coded.source))


def normal(rng, n, width=4):
    return pd.DataFrame(rng.normal(size=(n, width))).add_prefix("c")


def coin(rng, log_odds):
    return (np.asarray(log_odds) + rng.logistic(size=len(log_odds)) > 0).astype(int)


def test_rows_that_all_differ_count_in_full(rng):
    X = normal(rng, 1000)
    schema, coded, evidence, weight = read(X, coin(rng, X.c0), rng.integers(5, size=1000))
    assert schema.cases.trivial
    assert len(set(coded.case)) == evidence.sum() == weight.sum() == 1000


@pytest.mark.parametrize("rows", [1_500, 30_000])
@pytest.mark.parametrize("times", [1, 2, 3])
def test_yes_or_no_rows_that_a_join_multiplied_are_copies(rng, rows, times):
    X, at = rng.integers(2, size=(rows, 12)), np.arange(rows * times) // times
    y, sources = coin(rng, X[:, :4].sum(axis=1) - 2), rng.integers(5, size=rows)
    schema, coded, evidence, weight = read(X[at], y[at], sources[at])
    assert pd.Series(coded.case).groupby(at).nunique().max() == 1 or rows > 1_500
    assert 0.8 * rows < len(set(coded.case)) <= rows
    assert evidence.sum() == pytest.approx(rows, rel=0.05)
    assert weight.mean() > 0.99
    assert schema.cases.equal(coded).sum() == pytest.approx(rows * (times - 1), rel=0.05)
    assert schema.cases.coincidence == pytest.approx(2**-12, rel=0.2)


def test_a_common_default_row_is_many_cases(rng):
    X = normal(rng, 2000).mul(rng.random(2000) < 0.7, axis=0)
    schema, coded, evidence, _ = read(X, coin(rng, X.c0), rng.integers(5, size=2000))
    assert len(set(coded.case)) == 2000
    assert evidence.mean() > 0.99
    assert not schema.cases.equal(coded).any()


def test_a_coarse_row_that_one_source_heaps_counts_as_the_others_hold_it(rng):
    X, sources = rng.integers(3, size=(3000, 4)), np.arange(3000) % 6
    X[(sources == 0) & (np.arange(3000) < 2400)] = 0
    y, heaped = coin(rng, X[:, 0] - 1), (sources == 0) & ~X.any(axis=1)
    _, coded, evidence, weight = read(X, np.where(heaped, y[0], y), sources)
    assert evidence[heaped].sum() < 20
    assert weight[heaped].sum() < 20
    # With labels that vary, they are a population that crowds on one row.
    assert (read(X, y, sources)[3] == 1).all()
    assert evidence[~heaped].mean() > 0.99
    folds = pd.Series(coded.case % np.uint64(4))
    assert folds.groupby([coded.key, sources]).nunique().max() == 1
    assert folds.groupby(coded.key).nunique().min() > 1


def visits(rng, patients=600, times=4):
    who = np.repeat(rng.permutation(patients), times)
    fixed = normal(rng, patients).iloc[who].reset_index(drop=True)
    y = coin(rng, fixed.c0 + 2 * rng.normal(size=patients)[who])
    return fixed.assign(pulse=rng.normal(size=len(who))), y, who


@pytest.mark.parametrize(
    ("shown", "name"),
    [
        (lambda X, who: X.assign(patient_id=who), "patient_id"),
        (lambda X, who: X[["pulse"]].assign(patient_id=who), "patient_id"),
        (lambda X, who: X[["pulse"]].assign(patient_id=who // 6), "patient_id"),
        (lambda X, who: X.assign(person=[f"P{each}" for each in who]), "person"),
        (lambda X, who: X.assign(person=who), "person"),
        (lambda X, who: X, None),
        (lambda X, who: (2 * X).round(1).assign(pulse=X.pulse), None),
    ],
)
def test_visits_of_one_patient_are_one_case(rng, shown, name):
    X, y, who = visits(rng)
    schema, coded, evidence, weight = read(shown(X, who), y, who % 6)
    assert schema.roles == ({name: "column_names_case"} if name else {})
    assert schema.leaks == list(schema.roles)
    assert pd.Series(coded.case).groupby(who).nunique().max() == 1
    assert len(set(coded.case)) == pytest.approx(600, abs=6)
    rho = np.corrcoef(y[::4], y[1::4])[0, 1]
    assert evidence.mean() == pytest.approx(1 / (1 + 3 * rho), rel=0.15)
    assert (weight == 1).all()
    assert not schema.cases.equal(coded).any()


def test_visits_are_found_without_labels(rng):
    X, y, who = visits(rng)
    schema, coded, *_ = read(X.assign(patient_id=who), 0 * y, who % 6, task=None)
    assert schema.leaks == ["patient_id"]
    assert len(set(coded.case)) == 600


def test_real_features_with_many_values_make_no_cases(rng):
    X, town = normal(rng, 3000), rng.integers(400, size=3000)
    price = rng.integers(100, 900, 3000)
    X = X.assign(town=[f"T{each}" for each in town], price=price, with_tax=1.2 * price)
    X["height"], X["mass"] = rng.integers(150, 200, 3000), rng.integers(50, 100, 3000)
    X["bmi"] = X.mass / X.height**2
    X["form_id"] = rng.integers(700, size=3000)
    y = coin(rng, 2 * rng.normal(size=400)[town] + (price - 500) / 100 + X.mass / 10 - 7.5)
    schema, *_ = read(X, y, rng.integers(6, size=3000))
    assert schema.cases.trivial
    assert not schema.roles


def test_an_id_that_the_user_calls_a_feature_stays_one(rng):
    X, y, who = visits(rng)
    X = X[["pulse"]].assign(shop_id=who)
    assert not read(X, y, who % 6, kinds={"shop_id": "category"})[0].roles
    assert read(X, y, who % 6, kinds={"shop_id": "ignored"})[0].cases.id


def test_rows_that_differ_in_their_time_are_no_copies(rng):
    X, at = normal(rng, 500), np.arange(1000) // 2
    table = X.iloc[at], rng.integers(2, size=1000), at % 5
    assert read(*table, times=at)[2].sum() == 500
    assert read(*table, times=np.arange(1000))[2].sum() == 1000


def test_an_item_whose_hash_is_that_of_its_features_is_still_one_case():
    item = np.arange(300) // 3
    coded = read(None, item % 2, np.arange(300) % 3, item)[1]
    assert len(set(coded.case)) == 100


def test_two_orders_of_a_pair_are_one_case_but_not_equal_rows(rng):
    item, order = np.repeat(np.arange(100), 9), np.tile([0, 1, 1], 300)
    sources = np.arange(900) // 3 % 3
    schema, coded, evidence, _ = read(order[:, None], item % 2, sources, item)
    assert evidence == pytest.approx(1 / 3)
    assert schema.cases.equal(coded).tolist() == [False, False, True] * 300


@pytest.mark.parametrize("coarse", [False, True])
def test_sources_that_hold_each_others_rows(rng, coarse):
    X, sources = rng.normal(size=(3000, 14)), np.arange(3000) // 300
    X, y = X > 0 if coarse else X, rng.integers(2, size=3000)
    schema, coded, *_ = read(X, y, sources)
    assert schema.cases.copied_groups(coded) == []
    X[:300] = X[300:600]
    schema, coded, *_ = read(X, y, sources)
    assert [group.tolist() for group in schema.cases.copied_groups(coded)] == [[0, 1]]


def test_a_column_about_the_site_stays_unless_it_names_it(rng):
    X, shop = normal(rng, 3000), rng.integers(20, size=3000)
    X = X.assign(urban=shop % 10 < 3, region=np.array(list("nsew"))[shop % 4], ours=shop == 7)
    X = X.assign(code=shop, height=rng.random(20)[shop])
    schema = read(X, coin(rng, X.c0), shop)[0]
    assert schema.site_columns == ("urban", "region", "ours")
    assert schema.ignored == ["code", "height"]


TABLES = {
    "fine": lambda rng, n: rng.normal(size=(n, 3)),
    "coarse": lambda rng, n: rng.integers(4, size=(n, 3)),
    "rather coarse": lambda rng, n: rng.integers(45, size=(n, 3)),
    "doubled": lambda rng, n: rng.normal(size=(n // 2, 3))[np.arange(n) // 2],
    "defaults": lambda rng, n: rng.normal(size=(n, 3)) * (rng.random((n, 1)) < 0.7),
}


@pytest.mark.parametrize("kind", TABLES)
def test_the_sample_and_its_reading_do_not_depend_on_the_order(kind):
    rng, n = np.random.default_rng(0), 260_000
    X, y = TABLES[kind](rng, n), rng.integers(2, size=n)
    sources, read_as = rng.integers(700, size=n // 2).repeat(2), []
    for order in (np.arange(n), rng.permutation(n)):
        table = MemoryTable(as_rows(X[order], y[order], sources[order]), Threads(1), quiet)
        census = table.reduce(Census.of, "")
        rows = draw(table, census, np.zeros(700, bool), None, 0)
        assert np.array_equal(X[order][rows.y.index], rows.X)
        assert rows.X.eq(0).all(axis=1).mean() == pytest.approx((~X.any(axis=1)).mean(), abs=0.01)
        schema = Schema.of(rows, "classification", table_rows=n)
        assert schema.cases.coincide == ("coarse" in kind)
        read_as.append((census.sources.index, np.c_[rows.X, rows.y, rows.sources], schema))
    (names, sample, schema), (other_names, other_sample, other_schema) = read_as
    assert names.equals(other_names)
    assert np.array_equal(sample, other_sample)
    assert schema == other_schema
