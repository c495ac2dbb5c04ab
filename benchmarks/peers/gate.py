"""How often honest and faulty deliveries are stopped, by sourcevet and by Evidently's drift test.

    python -m benchmarks.peers.gate DATA [--method evidently] [--table NAME ...]

Evidently 0.7.23 does not import beside pandas 3, so give it an environment of its own.

A dealt table gives 8 accepted sources, or one on odd seeds. Of real sites or workers, one is held
out in turn; of shared answers, also a batch of items. A fault strikes a column drawn at random.
"""

import time
import timeit
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from .markdown import out_of, table

ROLES = ["source", "label", "item"]


def _read(data, name):
    return pd.read_csv(data / name / "data.csv.gz").drop(columns="gold", errors="ignore")


def _generated(task):
    """Six numbers and a category, of which the label follows three."""
    rng, n = np.random.default_rng(0), 20_000
    rows = pd.DataFrame({f"x{k}": rng.gamma(4 + k, 3**k, n).round(2) for k in range(6)})
    rows["kind"] = rng.choice(list("abcd"), n)
    z = (rows.iloc[:, :2] - rows.iloc[:, :2].mean()) / rows.iloc[:, :2].std()
    a, b = z["x0"] + (rows["kind"] == "a") + rng.normal(0, 0.5, n), z["x1"] + rng.normal(0, 0.5, n)
    if task == "multilabel":
        held = np.column_stack([a > 0, b > 0.5, a - b > 1, a + b < -1])
        return rows.assign(label=[tuple(np.array(list("pqrs"))[each].tolist()) for each in held])
    amount = 100 + 10 * (a + b)
    return rows.assign(label=amount if task == "regression" else pd.qcut(amount, 5, labels=False))


def _sentences(data):
    rows = pd.read_csv(data / "sentiment_polarity" / "data.csv.gz").drop_duplicates("item")
    return rows[["text"]].assign(label=rows["gold"])


def _answers(data, name):
    """Of the workers who are honest by the gold labels: a kappa of 0.4 or more."""
    rows = pd.read_csv(data / "answers" / name / "data.csv.gz")
    chance = rows["label"].map(rows["gold"].value_counts(normalize=True))
    right, chance = (
        each.groupby(rows["source"]).transform("mean")
        for each in (rows["label"] == rows["gold"], chance)
    )
    return rows.loc[right - chance >= 0.4 * (1 - chance), ROLES]


def _digits():
    X, y = load_digits(return_X_y=True, as_frame=True)
    return X.assign(label=y)


def _heart(data):
    rows = _read(data, "heart_disease")
    return rows.assign(label=rows["label"].clip(upper=1))


TABLES = {
    "adult": ("classification", lambda data: _read(data, "adult")),
    "digits": ("classification", lambda data: _digits()),
    "sentences": ("classification", _sentences),
    "amounts": ("regression", lambda data: _generated("regression")),
    "grades": ("ordinal", lambda data: _generated("ordinal")),
    "tags": ("multilabel", lambda data: _generated("multilabel")),
    "hospitals": ("classification", lambda data: _read(data, "stroke_trial")),
    "schools": ("regression", lambda data: _read(data, "london_schools")),
    "minefields": ("classification", lambda data: _read(data, "landmine")),
    "heart": ("classification", _heart),
    "dogs": ("classification", lambda data: _answers(data, "dog")),
    "products": ("classification", lambda data: _answers(data, "product")),
}


def split(rows, seed):
    """The accepted rows, and the others from which deliveries are made."""
    rng = np.random.default_rng(seed)
    if "item" in rows and seed % 2:
        new = rows["item"].isin(rng.choice(rows["item"].unique(), 150, replace=False))
    elif "source" in rows:
        sizes = rows["source"].value_counts()
        sites = np.random.default_rng(0).permutation(sizes.index[sizes >= 50].to_numpy(object))
        new = rows["source"] == sites[seed % len(sites)]
    else:
        rows, cut = rows.sample(frac=1, random_state=seed), min(6_000, len(rows) * 2 // 3)
        source, vendor = np.arange(cut) % (1 if seed % 2 else 8), "0" if seed % 4 < 2 else "new"
        return rows[:cut].assign(source=source.astype(str)), rows[cut:].assign(source=vendor)
    return rows[~new], rows[new]


def honest(old, rest, rng):
    new = rest[:500]
    yield "as before", new
    yield "15 rows", new[:15]
    if (old["source"].nunique() in (1, 8)) and "item" not in old:
        for name in _some(_varied(new, "number"), rng):
            yield "the top third of a number", rest[rest[name] >= rest[name].quantile(2 / 3)][:500]
        for name in _some(_varied(new, "category"), rng):
            yield "one category alone", rest[rest[name] == rng.choice(rest[name].dropna())][:500]


def faulty(old, rest, rng):
    new = rest[:500].reset_index(drop=True)
    label, some = new["label"], rng.random(len(new)) < 0.25
    shuffled = label.sample(frac=1, random_state=0).set_axis(new.index)
    yield "labels shuffled", new.assign(label=shuffled)
    yield "half of the labels shuffled", new.assign(label=label.mask(new.index % 2 == 0, shuffled))
    if label.dtype.kind == "f":
        yield "amounts raised by their spread", new.assign(label=label + label.std())
    yield "one label only", new.assign(label=[old["label"].value_counts().index[0]] * len(new))
    yield "a quarter of the labels blank", new.assign(label=label.mask(some))
    yield "rows sent before", old[: len(new)]
    yield "rows padded", pd.concat([new[: len(new) // 4]] * 4)
    numbers, categories = _varied(new, "number"), _varied(new, "category")
    for name in _some(numbers + categories, rng):
        yield "a column absent", new.drop(columns=name)
        yield "a column empty", new.assign(**{name: np.nan})
        yield "a column stuck", new.assign(**{name: new[name].mode()[0]})
    for name in _some(numbers, rng):
        yield "another unit", new.assign(**{name: new[name] * rng.choice([0.1, 2.2, 12])})
        yield "-1 for missing", new.assign(**{name: new[name].mask(some, -1)})
    for name in _some(categories, rng):
        yield "categories renamed", new.assign(**{name: "code " + new[name]})
        first, second = new[name].value_counts().index[:2]
        exchanged = new[name].replace({first: second, second: first})
        yield "two categories exchanged", new.assign(**{name: exchanged})
    if len(numbers) > 1:
        a, b = rng.choice(numbers, 2, replace=False)
        yield "two numbers swapped", new.assign(**{a: new[b], b: new[a]})


def _varied(rows, kind):
    features = rows.drop(columns=ROLES, errors="ignore")
    numbers, values = features.select_dtypes("number").columns, features.nunique()
    if kind == "number":
        return [name for name in numbers if values[name] > 10]
    return [name for name in features if name not in numbers and 1 < values[name] <= 50]


def _some(names, rng):
    return [str(rng.choice(names))] if names else []


def sourcevet_stops(old, new, task):
    import sourcevet

    def parts(rows):
        features = rows.drop(columns=ROLES, errors="ignore")
        return features, rows["label"], rows["source"], rows.get("item")

    return not sourcevet.check(*parts(new), against=parts(old), task=task).passed


def evidently_stops(old, new, task):
    """Its default test for a table: half of the columns drift. A refusal counts as a stop."""
    from evidently import Report
    from evidently.presets import DataDriftPreset

    old, new = (rows.drop(columns=["source", "item"], errors="ignore") for rows in (old, new))
    if task == "multilabel":
        old, new = (rows.assign(label=rows["label"].map(str)) for rows in (old, new))
    try:
        found = Report([DataDriftPreset()]).run(new.copy(), old.copy()).dict()["metrics"][0]
    except (ValueError, KeyError):
        return True
    return found["value"]["share"] >= found["config"]["drift_share"]


METHODS = {"sourcevet": sourcevet_stops, "evidently": evidently_stops}


def runs(data, names, stops, seeds, faulty_seeds):
    for name in names:
        task, rows = TABLES[name][0], TABLES[name][1](data)
        for seed in range(min(seeds, rows["source"].nunique()) if "source" in rows else seeds):
            old, rest = split(rows, seed)
            for cases in (honest, faulty)[: 1 + (seed < faulty_seeds)]:
                for case, new in cases(old, rest, np.random.default_rng(seed)):
                    about = {"table": name, "kind": cases.__name__, "case": case, "seed": seed}
                    yield about | {"stopped": stops(old, new, task), "runs": 1}


def tables(found):
    """Deliveries stopped: by table, and by case."""

    def cells(by):
        return {
            key: {kind: out_of(own["stopped"], own["runs"]) for kind, own in some.groupby("kind")}
            for key, some in found.groupby(by, sort=False)
        }

    total = {"all": cells("runs")[1]}
    return f"{table('Table', cells('table') | total)}\n\n{table('Case', cells('case'))}"


def timings():
    """CPU seconds for the audit of a million rows, and for a check of 10,000 more against them."""
    import sourcevet

    rng, old = np.random.default_rng(0), 1_000_000
    X, sources = rng.normal(size=(old + 10_000, 20)), rng.integers(0, 100, old)
    y = 1 * (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.5, len(X)) > 0)
    jobs = {
        "audit": lambda: sourcevet.audit(X[:old], y[:old], sources, n_jobs=1),
        "check": lambda: sourcevet.check(
            X[old:], y[old:], against=(X[:old], y[:old], sources), n_jobs=1
        ),
    }
    best = {
        name: min(timeit.repeat(job, timer=time.process_time, number=1, repeat=3))
        for name, job in jobs.items()
    }
    return table("Job", {name: {"CPU s": f"{seconds:.2f}"} for name, seconds in best.items()})


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", type=click.Choice(METHODS), default="sourcevet", show_default=True)
@click.option("--table", "names", type=click.Choice(TABLES), multiple=True, default=list(TABLES))
@click.option("--seeds", default=12, show_default=True, help="Splits for the honest deliveries.")
@click.option("--faulty-seeds", default=2, show_default=True, help="Splits for the faulty ones.")
@click.option("--speed", is_flag=True, help="Time a check beside an audit, and count nothing.")
def main(data, method, names, seeds, faulty_seeds, speed):
    """Count the deliveries that are stopped, on the tables in the folder DATA."""
    found = runs(data, names, METHODS[method], seeds, faulty_seeds)
    click.echo(timings() if speed else tables(pd.DataFrame(found)))


if __name__ == "__main__":
    main()
