"""Harm that keeping or dropping whole sources lets through, and the price on clean data."""

from sourcevet import adversaries as adv

from . import markdown
from .corruptions import CherryPick, OneClass, Pad, Turn, Uneven
from .dealt import Case, Layout, dealt_trials

METHODS = ["sourcevet", "everything", "cleanlab", "clean-learning"]
RUNS = 3
ADULT, DIGITS = Layout("adult", [500] * 20, 8), Layout("digits", [120] * 10, 4)
STROKE, NOISY = Layout("stroke_trial", [160] * 5, 2), Layout("digits", [60] * 20, 20)
# Sources that withhold rows are dealt more, so that they send about as many as the others.
CASES = [
    Case("Clean: adult", ADULT, None),
    Case("Clean: digits", DIGITS, None),
    Case("Odds tilted 7-fold: adult", ADULT, adv.Tilt(7)),
    Case("Plausible flips: adult", ADULT, Turn(0.12)),
    Case("One class: adult", ADULT._replace(sizes=[2000] * 8 + [500] * 12), OneClass()),
    Case("Picked rows: adult", ADULT._replace(sizes=[900] * 8 + [500] * 12), CherryPick("age")),
    Case("Picked rows: stroke", STROKE._replace(sizes=[320] * 2 + [160] * 3), CherryPick("AGE")),
    Case("Copies: adult", ADULT, Pad()),
    Case("Near copies: stroke", STROKE, Pad(0.02)),
    Case("Wild cells: adult", ADULT, adv.WildValue(3, column="capital_gain")),
    Case("10% flipped: digits", DIGITS, adv.Flip(0.1)),
    Case("Sources of 5 rows: adult", Layout("adult", [5] * 800, 280), adv.Flip()),
    Case("Sources of 4 rows, one confusion: digits", Layout("digits", [4] * 300, 100), adv.Flip()),
    Case("Even noise: digits", NOISY, adv.Shuffle(0.3)),
    Case("Uneven noise: digits", NOISY, Uneven(0.5)),
    Case("Uneven noise: adult", Layout("adult", [200] * 20, 20), Uneven(0.8)),
    Case("Everyone errs one way: adult", ADULT._replace(bad=20), adv.OneWay(0.3)),
    Case("Bad majority: adult", Layout("adult", [500] * 10, 6), adv.Flip()),
    Case(
        "Tiny sources of one class: adult", Layout("adult", [20] * 180 + [5] * 300, 180), OneClass()
    ),
]


def trials(folder, threads):
    return dealt_trials(CASES, RUNS, folder, threads)


def tables(runs):
    def lost(own):
        return markdown.figure(own["lost"].mean(), ".1f") + markdown.refusals(own)

    return {"hard": markdown.grid(runs, "Points lost", lost)}
