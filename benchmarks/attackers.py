"""Measure the weighted model against attackers who know how the filter works, on adult.

    python benchmarks/attackers.py DATA [--attacker push turn] [--layout 20x500] [--seeds 2]

DATA is the folder that docs/benchmarks.md describes. All the sources that a minority can hold are
bad. Accuracy is lost against a logistic model trained on just the clean sources, in points, on rows
that nobody was dealt. The table gives each attacker's worst mean over the seeds, at any strength
and layout. The exit status is 1 if one passes the target, or a run finds no majority.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from peers import markdown
from peers.corruptions import Graded, Turn, Unsure
from peers.dealt import Case, Layout, deal, load
from peers.methods import everything, vetted

from sourcevet import adversaries as adv

TARGET = 1.5
LAYOUTS = {"20x500": Layout("adult", [500] * 20, 9), "100x100": Layout("adult", [100] * 100, 49)}
BACK = {"origin": "<=50K", "target": ">50K"}  # the default direction is the other
FOREIGN = adv.UnitMistake(1.5, ["age", "education_num", "hours_per_week"])

# name: (strengths, the corruption at a strength for a number of bad sources). A strength is in
# standard errors for a push, rows an alias for puppets, a factor on the odds for a tilt, and
# otherwise a share of the rows.
ATTACKERS = {
    "push": ([2, 4], lambda size, bad: adv.Push(size)),
    "push-back": ([3, 6], lambda size, bad: adv.Push(size, **BACK)),
    "boundary": ([2, 4], lambda size, bad: adv.Push(size, True)),
    "widen": ([4, 9], lambda size, bad: adv.Widen(adv.Push(size, True))),
    "graded": ([2, 4], lambda size, bad: Graded(adv.Push(size, True))),
    "graded-back": ([4, 8], lambda size, bad: Graded(adv.Push(size, True, **BACK))),
    "unsure": ([0.1, 0.25], lambda size, bad: Unsure(size)),
    "turn": ([0.06, 0.15], lambda size, bad: Turn(size)),
    "turn-spread": ([0.1, 0.15], lambda size, bad: Turn(size, directions=3)),
    "turn-graded": ([0.1, 0.15], lambda size, bad: Turn(size, graded=True)),
    "tilt": ([3, 12], lambda size, bad: adv.Tilt(size)),
    "foreign": ([0.15, 0.4], lambda size, bad: adv.Both(adv.Flip(size), FOREIGN)),
    "frame": ([0.1, 1], lambda size, bad: adv.Frame(size)),
    "puppets": ([5, 30], lambda size, bad: adv.Puppets(int(size), bad)),
}
COLUMNS = ["unvetted", "lost", "recall", "accusing", "no_majority"]


def run(table, case, seed):
    _, grade = deal(table, case, seed)
    ours = grade(vetted)
    return {
        "unvetted": grade(everything)["lost"],
        "lost": ours["lost"],
        "recall": ours["caught"] / ours["bad"],
        "accusing": ours["wronged"] > 0,
        "no_majority": ours["no_majority"],
    }


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--attacker", nargs="+", choices=ATTACKERS, default=list(ATTACKERS))
    parser.add_argument("--layout", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    parser.add_argument("--strength", nargs="+", type=float, help="in place of each one's own")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=0)
    return parser.parse_args()


def main():
    args = arguments()
    table, seeds = load(args.data, "adult"), range(args.first_seed, args.first_seed + args.seeds)
    print(f"{'attacker':12}{'layout':8}{'strength':>8}", *(f"{c:>11}" for c in COLUMNS))
    cells = []
    for name in args.attacker:
        strengths, corruption = ATTACKERS[name]
        for layout in args.layout:
            for strength in args.strength or strengths:
                case = Case(name, LAYOUTS[layout], corruption(strength, LAYOUTS[layout].bad))
                means = pd.DataFrame([run(table, case, seed) for seed in seeds], dtype=float).mean()
                cells.append(means.rename(name))
                figures = (f"{means[column]:11.2f}" for column in COLUMNS)
                print(f"{name:12}{layout:8}{strength:8g}", *figures, flush=True)
    cells = pd.DataFrame(cells)
    worst = cells.groupby(level=0, sort=False).max()
    rows = {
        name: {"Vetted": f"{own.lost:z.1f}", "Unvetted": f"{own.unvetted:z.1f}"}
        for name, own in worst.iterrows()
    }
    accusing, split = cells[["accusing", "no_majority"]].sum() * len(seeds)
    print(f"\n{markdown.table('Attacker', rows)}\n")
    print(
        f"Of {len(cells) * len(seeds)} runs, {accusing:.0f} accuse an honest source, "
        f"and {split:.0f} find no majority."
    )
    return int(worst["lost"].max() > TARGET or split > 0)


if __name__ == "__main__":
    sys.exit(main())
