"""Measure the default filter against attackers who know how it works, on the adult table.

    python benchmarks/attackers.py ADULT [--attacker push boundary] [--layout 20x500] [--seeds 2]

ADULT is a CSV file, or a folder of them, with the class in a column `label`. Accuracy is lost
against a logistic model trained on just the clean sources, in points, on rows that nobody was
dealt. The exit status is 1 if some attack costs more than the target, or leaves no majority.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sourcevet
from sourcevet import adversaries as adv

TARGET = 0.6
LAYOUTS = {"20x500": (20, 500), "100x100": (100, 100)}
BACK = {"origin": "<=50K", "target": ">50K"}  # the default direction is the other

# name: (strengths, the corruption at a strength for a number of bad sources). A strength is in
# standard errors for a push, a share of the rows for framing, and rows an alias for puppets.
# Under "frame-items" the audit is given item ids, which the copies share with their originals.
ATTACKERS = {
    "push": ([1, 2, 3, 4, 6], lambda strength, bad: adv.Push(strength)),
    "push-back": ([1, 2, 3, 4, 6], lambda strength, bad: adv.Push(strength, **BACK)),
    "boundary": ([1, 2, 3, 4, 6], lambda strength, bad: adv.Push(strength, True)),
    "boundary-back": ([1, 2, 3, 4, 6], lambda strength, bad: adv.Push(strength, True, **BACK)),
    "widen": ([3, 4, 6, 9], lambda strength, bad: adv.Widen(adv.Push(strength))),
    "widen-boundary": ([3, 4, 6, 9], lambda strength, bad: adv.Widen(adv.Push(strength, True))),
    "frame": ([0.03, 0.1, 0.3, 1], lambda strength, bad: adv.Frame(strength)),
    "frame-items": ([0.03, 0.1, 0.3, 1], lambda strength, bad: adv.Frame(strength)),
    "puppets": ([2, 5, 10, 30], lambda strength, bad: adv.Puppets(int(strength), bad)),
    "puppet-copies": ([2, 5, 10, 30], lambda strength, bad: adv.Puppets(int(strength), bad, True)),
}
# These pass for honest differences. They run when named, or with --disguises. A strength is a
# factor on the odds, a number of repeats, a number of rows, and a share of flipped labels.
FOREIGN = adv.UnitMistake(1.5, ["age", "education_num", "hours_per_week"])
DISGUISES = {
    "tilt": ([3, 7, 12], lambda strength, bad: adv.Tilt(strength)),
    "repeat": ([10, 100], lambda strength, bad: adv.Repeat(2, int(strength))),
    "wild": ([1], lambda strength, bad: adv.WildValue(int(strength), column="capital_gain")),
    "foreign": ([0.15, 0.25, 0.4], lambda strength, bad: adv.Both(adv.Flip(strength), FOREIGN)),
}
KNOWN = ATTACKERS | DISGUISES
COLUMNS = ["unvetted", "lost", "worst", "recall", "accused", "no_majority"]


def accuracy(attacked, kept, test):
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    model = make_pipeline(encoder, LogisticRegression(max_iter=500))
    model.fit(attacked.X[kept], attacked.y[kept])
    return 100 * model.score(test.drop(columns="label"), test["label"])


def run(table, layout, corruption, bad, seed, with_items=False):
    sources, rows = LAYOUTS[layout]
    rng = np.random.default_rng(seed)
    shuffled = table.iloc[rng.permutation(len(table))]
    train, test = shuffled.iloc[: sources * rows], shuffled.iloc[sources * rows :][:20_000]
    attacked = adv.FixedSet(corruption, range(bad)).attack(
        train.drop(columns="label"),
        train["label"],
        adv.deal(len(train), sources, random_state=rng),
        np.arange(len(train)) if with_items else None,
        task="classification",
        random_state=rng,
    )
    best = accuracy(attacked, attacked.clean, test)
    unvetted = best - accuracy(attacked, np.ones(len(attacked.y), dtype=bool), test)
    try:
        result = sourcevet.audit(
            attacked.X, attacked.y, attacked.sources, attacked.items, random_state=seed
        )
    except sourcevet.NoMajorityError:
        return {"unvetted": unvetted, "no_majority": 1}
    rejected = set(result.rejected)
    if rejected == attacked.bad:
        lost = 0.0
    else:
        lost = best - accuracy(attacked, result.keep, test) if rejected else unvetted
    return {
        "unvetted": unvetted,
        "lost": lost,
        "recall": len(rejected & attacked.bad) / len(attacked.bad),
        "accused": len(rejected - attacked.bad),
        "no_majority": 0,
    }


def summary(runs):
    """Means over the seeds, with the worst loss and the number of runs without a majority."""
    runs = pd.DataFrame(runs, columns=COLUMNS, dtype=float)
    return runs.mean().to_dict() | {
        "worst": runs["lost"].max(),
        "no_majority": runs["no_majority"].sum(),
    }


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("adult", type=Path)
    parser.add_argument("--attacker", nargs="+", choices=KNOWN, default=list(ATTACKERS))
    parser.add_argument("--disguises", action="store_const", dest="attacker", const=list(DISGUISES))
    parser.add_argument("--layout", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--strength", nargs="+", type=float, help="in place of each one's own")
    parser.add_argument("--bad", nargs="+", type=float, default=[0.49], help="shares of sources")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    return parser.parse_args()


def main():
    args = arguments()
    files = sorted(args.adult.glob("*.csv*")) if args.adult.is_dir() else [args.adult]
    table = pd.concat(map(pd.read_csv, files), ignore_index=True)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    cases = [
        (layout, max(1, int(share * LAYOUTS[layout][0] + 1e-9)), name, strength)
        for layout in args.layout
        for share in args.bad
        for name in args.attacker
        for strength in args.strength or KNOWN[name][0]
    ]
    print(f"{'layout':8}{'bad':>4} {'attacker':15}{'strength':>8}", *(f"{c:>11}" for c in COLUMNS))
    cells = []
    for layout, bad, name, strength in cases:
        corruption = KNOWN[name][1](strength, bad)
        runs = [
            run(table, layout, corruption, bad, seed, name.endswith("-items")) for seed in seeds
        ]
        cells.append(summary(runs))
        figures = (f"{cells[-1][column]:11.2f}" for column in COLUMNS)
        print(f"{layout:8}{bad:4} {name:15}{strength:8g}", *figures, flush=True)
    cells = pd.DataFrame(cells)
    worst, split = cells["lost"].max(), int(cells["no_majority"].sum())
    print(
        f"Lost: {cells['lost'].mean():.2f} on average, and {worst:.2f} to the worst attack "
        f"(target {TARGET}). Honest sources accused: {cells['accused'].mean():.2f} a run. "
        f"Runs without a majority: {split} of {len(cells) * len(seeds)}."
    )
    return int(worst > TARGET or split > 0)


if __name__ == "__main__":
    sys.exit(main())
