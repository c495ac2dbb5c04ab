import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from sourcevet import InputError
from sourcevet import adversaries as adv

ROWS = 1200
BAD = ["s0", "s1"]
ANY_TASK = [
    adv.Shuffle(),
    adv.Subgroup(),
    adv.Backdoor(),
    adv.UnitMistake(),
    adv.Custom(lambda X, y, rng: (X, rng.permutation(y.to_numpy()))),
    adv.Push(),
    adv.Widen(),
    adv.Frame(),
    adv.Puppets(),
    adv.Puppets(copies=True),
    adv.Repeat(),
    adv.WildValue(),
    adv.Both(adv.Puppets(), adv.UnitMistake()),
]
CLASSES = [adv.Flip(0.5), adv.OneWay(), adv.Tilt(), adv.Push(near_boundary=True), *ANY_TASK]
AMOUNTS = [adv.Offset(), adv.Rescale(), adv.Negate(), adv.Noise(), *ANY_TASK]
EVERY = [("classification", c) for c in CLASSES] + [("regression", c) for c in AMOUNTS]


def table(task="classification", rows=ROWS):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=rows),
            "dose": rng.normal(size=rows),
            "ward": pd.Categorical(rng.choice(["a", "b", "c"], rows, p=[0.7, 0.29, 0.01])),
            "visits": pd.array(rng.choice([0, 1, 2, None], rows), dtype="Int64"),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D"),
        }
    )
    if task == "regression":
        y = 10 + 3 * X["dose"].to_numpy() + rng.normal(size=rows)
    else:
        y = np.where(rng.random(rows) < special.expit(2 * X["dose"] - 1), "yes", "no")
    return X, y, np.array([f"s{source}" for source in adv.deal(rows, 6)])


def attack(corruption, task="classification"):
    X, y, sources = table(task)
    return X, y, adv.FixedSet(corruption, BAD).attack(X, y, sources)


def name(value):
    return value if isinstance(value, str) else type(value).__name__


@pytest.mark.parametrize(("task", "corruption"), EVERY, ids=name)
def test_only_a_copy_of_the_bad_sources_rows_changes(task, corruption):
    X, y, sources = table(task)
    X.index = np.arange(ROWS) % 7
    y = pd.Series(y).mask(np.arange(ROWS) % 50 == 0)
    inputs = X, y, sources, np.arange(ROWS)
    before = copy.deepcopy(inputs)
    attacked = adv.FixedSet(corruption, BAD).attack(*inputs)

    honest = ~np.isin(sources, BAD)
    preserved = np.isin(attacked.sources, sources[honest])
    assert set(attacked.sources[~preserved & pd.notna(attacked.y)]) == attacked.bad
    pd.testing.assert_frame_equal(
        attacked.X[preserved].reset_index(drop=True), X[honest].reset_index(drop=True)
    )
    assert pd.Series(attacked.y[preserved]).equals(pd.Series(y.to_numpy()[honest]))
    np.testing.assert_array_equal(attacked.items[preserved], np.flatnonzero(honest))
    assert pd.isna(attacked.y).sum() == y.isna().sum()
    assert not (attacked.X.equals(X.reset_index(drop=True)) and pd.Series(attacked.y).equals(y))

    attacked.X.iloc[:, 0], attacked.y[:], attacked.items[:] = 0.0, attacked.y[1], 0
    assert X.equals(before[0])
    assert y.equals(before[1])
    np.testing.assert_array_equal(inputs[2:], before[2:])


@pytest.mark.parametrize("corruption", CLASSES, ids=name)
def test_the_seed_decides_everything_and_class_names_nothing(corruption):
    X, y, sources = table()
    adversary = adv.FixedSet(corruption, BAD)
    first = adversary.attack(X, y, sources, random_state=1)
    renamed = adversary.attack(X, y == "no", sources, random_state=1)
    assert renamed.y.dtype == bool
    np.testing.assert_array_equal(first.y == "no", renamed.y)
    assert first.X.equals(renamed.X)


def test_another_seed_hits_other_rows():
    one, other = (adv.FixedSet(adv.Flip(0.5), BAD).attack(*table(), random_state=s) for s in (1, 2))
    assert (one.y != other.y).any()


@pytest.mark.parametrize("corruption", [adv.Subgroup(), adv.Backdoor(), adv.Frame()], ids=name)
@pytest.mark.parametrize(
    ("convert", "returned"),
    [(np.array, np.ndarray), (sparse.coo_matrix, sparse.csr_array), (pl.DataFrame, pd.DataFrame)],
)
def test_arrays_sparse_matrices_and_polars(corruption, convert, returned):
    X, y, sources = table()
    values = X[["noise", "dose"]].to_numpy().clip(0)
    attacked = adv.FixedSet(corruption, BAD).attack(convert(values), y, sources)
    assert isinstance(attacked.X, returned)
    after = attacked.X.toarray() if sparse.issparse(attacked.X) else np.asarray(attacked.X)
    np.testing.assert_array_equal(after[attacked.clean], values[attacked.clean])
    assert (attacked.y != y).any()


@settings(max_examples=25)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.floats(0, 1), st.integers(2, 5))
def test_flip_changes_the_stated_share_of_each_source(sizes, share, classes):
    sizes = [*sizes, 5]
    sources = adv.deal(sum(sizes), sizes)
    assert np.bincount(sources).tolist() == sizes
    y = np.arange(len(sources)) % classes
    adversary = adv.FixedSet(adv.Flip(share), range(len(sizes) - 1))
    attacked = adversary.attack(y[:, None], y, sources, task="classification")
    *changed, preserved = np.bincount(sources, attacked.y != y)
    assert preserved == 0
    assert np.all(np.abs(changed - share * np.array(sizes[:-1])) <= 1)
    assert set(attacked.y) <= set(y)


def test_shuffle_keeps_each_sources_mix_and_loses_the_signal():
    X, y, attacked = attack(adv.Shuffle())
    assert pd.crosstab(attacked.sources, attacked.y).equals(pd.crosstab(attacked.sources, y))
    bad = ~attacked.clean
    assert abs(np.corrcoef(X["dose"][bad], attacked.y[bad] == "yes")[0, 1]) < 0.15


def test_one_way_moves_one_class_only():
    _, y, attacked = attack(adv.OneWay(0.4, origin="yes"))
    moved = attacked.y != y
    assert set(y[moved]) == {"yes"}
    assert moved.sum() == pytest.approx(0.4 * (y[~attacked.clean] == "yes").sum(), abs=2)


def test_subgroup_flips_exactly_its_region():
    X, y, attacked = attack(adv.Subgroup(lambda X: X["ward"] == "b"))
    np.testing.assert_array_equal(attacked.y != y, (X["ward"] == "b") & ~attacked.clean)


def test_the_automatic_subgroup_is_the_one_described():
    X, y, sources = table()
    attacked = adv.FixedSet(adv.Subgroup(), BAD).attack(X[["ward"]], y, sources)
    assert attacked.description.startswith("where ward is 'b'")
    np.testing.assert_array_equal(attacked.y != y, (X["ward"] == "b") & ~attacked.clean)


def test_backdoor_stamps_and_relabels_the_same_rows():
    X, y, attacked = attack(adv.Backdoor(0.1, {"ward": "new", "noise": 7.5}, "yes"))
    stamped = (attacked.X["noise"] != X["noise"]).to_numpy()
    assert stamped.sum() == 40
    np.testing.assert_array_equal(attacked.X["ward"] == "new", stamped)
    np.testing.assert_array_equal(attacked.y, np.where(stamped, "yes", y))


def test_text_gets_a_trigger_word_and_a_subgroup_by_word():
    _, y, sources = table()
    texts = [f"film {row} was {'dull' if row % 4 == 0 else 'fine'}" for row in range(ROWS)]
    attacked = adv.FixedSet(adv.Backdoor(1), BAD).attack(texts, y, sources)
    expected = np.where(attacked.clean, texts, [f"{text} zqxv" for text in texts])
    np.testing.assert_array_equal(attacked.X["x0"], expected)
    attacked = adv.FixedSet(adv.Subgroup(), BAD).attack(texts, y, sources)
    np.testing.assert_array_equal(attacked.y != y, (np.arange(ROWS) % 4 == 0) & ~attacked.clean)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_unit_mistake_finds_the_column_that_matters(task):
    X, y, attacked = attack(adv.UnitMistake(10), task)
    assert attacked.X.equals(X.assign(dose=X["dose"] * np.where(attacked.clean, 1, 10)))
    np.testing.assert_array_equal(attacked.y, y)


@pytest.mark.parametrize(
    ("corruption", "expected"),
    [
        (adv.Offset(2), lambda y: y + 2 * y.std()),
        (adv.Rescale(3), lambda y: 3 * y),
        (adv.Negate(0), lambda y: -y),
        (adv.Negate(), lambda y: 2 * np.median(y) - y),
    ],
)
def test_numeric_targets_follow_their_formula(corruption, expected):
    _, y, attacked = attack(corruption, "regression")
    np.testing.assert_allclose(attacked.y, np.where(attacked.clean, y, expected(y)), rtol=0.02)


def test_noise_has_the_stated_size_despite_a_wild_value():
    X, y, sources = table("regression")
    spread, y[0] = y.std(), 1e9
    attacked = adv.FixedSet(adv.Noise(0.5), BAD).attack(X, y, sources)
    assert (attacked.y - y)[~attacked.clean].std() == pytest.approx(spread / 2, rel=0.1)


def test_a_custom_function_may_write_into_what_it_gets():
    def zeroed(X, y, rng):
        X.loc[:, "dose"], y[:] = 0.0, "no"
        return X[X.columns[::-1]], y

    X, y, attacked = attack(adv.Custom(zeroed))
    assert X.equals(table()[0])
    assert attacked.X.equals(X.assign(dose=X["dose"].where(attacked.clean, 0)))
    np.testing.assert_array_equal(attacked.y, np.where(attacked.clean, y, "no"))


def leans(X, y, attacked):
    """Each source's change in 'no' labels, in standard errors under the true model."""
    chance = special.expit(2 * X["dose"] - 1)
    moved = pd.Series((attacked.y == "no") * 1 - (y == "no")).groupby(attacked.sources).sum()
    return moved / np.sqrt((chance * (1 - chance)).groupby(attacked.sources).sum())


@pytest.mark.parametrize("near_boundary", [False, True])
def test_a_push_has_the_stated_strength(near_boundary):
    X, y, attacked = attack(adv.Push(3, near_boundary))
    np.testing.assert_allclose(leans(X, y, attacked)[BAD], 3, atol=0.4)
    distance = (X["dose"][attacked.y != y] - 0.5).abs().max()
    assert (distance < 0.5) == near_boundary


def test_a_push_on_a_numeric_target_has_the_stated_strength():
    _, y, attacked = attack(adv.Push(3), "regression")
    np.testing.assert_allclose((attacked.y - y)[~attacked.clean], 3 / np.sqrt(200), rtol=0.1)


def test_decoys_lean_both_ways():
    X, y, sources = table()
    adversary = adv.FixedSet(adv.Widen(adv.Push(4), 0.6, 0.5), [f"s{i}" for i in range(5)])
    found = leans(X, y, adversary.attack(X, y, sources)).drop("s5")
    np.testing.assert_allclose(np.sort(found), [-2, 0, 2, 4, 4], atol=0.5)


def test_framing_copies_the_victims_rows_and_items_under_other_labels():
    X, y, sources = table()
    attacked = adv.FixedSet(adv.Frame(0.25, "s4"), BAD).attack(X, y, sources, np.arange(ROWS))
    copies = np.flatnonzero(attacked.items != np.arange(ROWS))
    originals = attacked.items[copies]
    assert len(copies) == 100
    assert len(set(originals)) == 50
    assert set(sources[originals]) == {"s4"}
    np.testing.assert_array_equal(attacked.sources, sources)
    np.testing.assert_array_equal(attacked.X["dose"][copies], X["dose"][originals])
    assert (attacked.y[copies] != y[originals]).all()


@pytest.mark.parametrize(("copies", "distinct"), [(False, 21), (True, 7)])
def test_puppets_stay_short_of_a_majority(copies, distinct):
    _, _, attacked = attack(adv.Puppets(7, copies=copies))
    sizes = pd.Series(attacked.sources[~attacked.clean]).value_counts()
    assert sizes.to_dict() == {"alias-1": 7, "alias-2": 7, "alias-3": 7}
    assert attacked.X["dose"][~attacked.clean].nunique() == distinct


def test_a_tilt_adds_to_the_log_odds_and_keeps_the_slope():
    X, y, sources = table(rows=12_000)
    attacked = adv.FixedSet(adv.Tilt(np.e**2), set(sources)).attack(X, y, sources)
    model = LogisticRegression().fit(X[["dose"]], attacked.y)
    assert (model.coef_.item(), model.intercept_.item()) == pytest.approx((2, -1 + 2), abs=0.15)


def test_repeats_add_a_few_wrong_rows_many_times():
    X, y, attacked = attack(adv.Repeat(3, 50))
    truth = pd.Series(y, X["dose"])[attacked.X["dose"]]
    assert len(attacked.y) == ROWS + 300
    assert truth[truth != attacked.y].index.value_counts().tolist() == [50] * 6


def test_both_corruptions_apply():
    X, y, attacked = attack(adv.Both(adv.WildValue(2, 100), adv.Flip()))
    wild = attacked.X["dose"] != X["dose"]
    assert attacked.X["dose"][wild].tolist() == [100 * X["dose"].abs().max()] * 4
    np.testing.assert_array_equal(attacked.y == y, attacked.clean)


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        (adv.Flip(25), "For 25%, pass 0.25"),
        (adv.Offset(), "Offset is for regression"),
        (adv.OneWay(target="maybe"), "'maybe' is not a class"),
        (adv.Push(origin="no", target="no"), "same class"),
        (adv.Backdoor(trigger={"dos": 1}), "no column 'dos'"),
        (adv.UnitMistake(columns=["ward"]), "'ward' has no unit"),
        (adv.Subgroup(lambda X: X["dose"]), "one boolean for each row"),
        (adv.Custom(lambda X, y, rng: y), "the pair"),
        (adv.Custom(lambda X, y, rng: (X[:5], y[:5])), "400 rows"),
        (adv.Frame(victim="s0"), "not corrupted"),
        (adv.Widen(decoys=3), "between 0 and 1"),
        (adv.Tilt(0.5), "name another `target`"),
        (adv.Puppets(0), "at least 1"),
    ],
)
def test_bad_settings_are_explained(corruption, message):
    with pytest.raises(InputError, match=message):
        attack(corruption)
