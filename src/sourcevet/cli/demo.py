"""`sourcevet demo`: an audit of bundled data with simulated bad vendors, from start to finish."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

import sourcevet
from sourcevet._errors import InputError
from sourcevet._wording import count
from sourcevet.cli import _terminal
from sourcevet.cli._report import report_option
from sourcevet.cli._verdicts import print_audit

if TYPE_CHECKING:
    import pandas as pd

    from sourcevet.adversaries import Corruption

VENDORS = {
    "acorn": 130,
    "birch": 200,
    "cedar": 120,
    "elm": 110,
    "fir": 190,
    "hazel": 140,
    "larch": 130,
    "maple": 170,
    "oak": 150,
    "pine": 110,
}


@click.command()
@report_option
@click.option(
    "--save",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save the deliveries, one CSV file a vendor, to try other commands on.",
)
def demo(report: Path | None, save: Path | None) -> None:
    """See an audit at work, on bundled data.

    Deals scikit-learn's handwritten digits to ten made-up vendors, simulates a corruption in four,
    audits them, and compares models trained with and without vetting. It needs no network.
    """
    sourcevet.files.check_outputs([report])
    table, test, corrupted = _deliveries()
    if save:
        _save(table, save)
    _terminal.say(
        f"{len(table):,} images of handwritten digits are dealt to {len(VENDORS)} made-up vendors. "
        f"The corruption is simulated, and the audit is not told of it:"
    )
    for vendor, description in corrupted.items():
        _terminal.say(f"  {vendor}: {description}")
    _terminal.say()

    pixels = table.drop(columns=["vendor", "digit"])
    result = sourcevet.audit(pixels, table["digit"], table["vendor"])
    print_audit(result)
    _terminal.say()
    choices = {
        "everything": table,
        "the vetted rows": table[result.keep],
        "the truly clean rows": table[~table["vendor"].isin(corrupted)],
    }
    _terminal.print_table(
        ("logistic regression on", "rows", f"accuracy on {len(test):,} unseen images"),
        [(name, f"{len(r):,}", f"{_accuracy(r, test):.1%}") for name, r in choices.items()],
        "lrr",
    )
    _terminal.say()
    if report:
        names, rows = [f"{vendor}.csv" for vendor in VENDORS], partial(_as_saved, table)
        page = sourcevet.report.render(result, rows=rows, files=names, label="digit")
        sourcevet.files.write_text(page, report)
        _terminal.say(f"Wrote the report to {report}.")
    if save:
        _terminal.say(f"Saved {count(len(VENDORS), 'file')}. To audit them yourself:")
        _terminal.say(f"  sourcevet audit {shlex.quote(str(save))} --label digit")
    if not (report and save):
        _terminal.say("More: sourcevet demo --report demo.html --save deliveries", style="dim")


def _deliveries() -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """The vendors' rows, clean rows that none of them has, and what each bad vendor did."""
    import numpy as np
    from sklearn.datasets import load_digits

    from sourcevet.adversaries import Backdoor, FixedSet, Flip, OneWay, Shuffle

    corruptions: dict[str, Corruption] = {
        "birch": Flip(),
        "fir": Shuffle(),
        "maple": OneWay(1.0, origin=3, target=8),
        "oak": Backdoor(0.3, {"pixel_0_7": 16, "pixel_7_7": 16}, target=0),
    }
    digits = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    digits = digits.sample(frac=1, random_state=0, ignore_index=True)
    vendors = np.repeat(list(VENDORS), list(VENDORS.values())).astype(object)
    dealt, test = digits.iloc[: len(vendors)], digits.iloc[len(vendors) :]
    X, y, corrupted = dealt.drop(columns="digit"), dealt["digit"], {}
    for vendor, corruption in corruptions.items():
        attacked = FixedSet(corruption, [vendor]).attack(X, y, vendors, task="classification")
        X, y, corrupted[vendor] = attacked.X, attacked.y, attacked.description
    return X.assign(vendor=vendors, digit=y)[["vendor", "digit", *X]], test, corrupted


def _as_saved(table: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    """Rows under their file's name, and the number that a spreadsheet shows beside them."""
    rows = table.drop(columns="vendor")
    placed = rows.assign(file=table["vendor"] + ".csv", row=table.groupby("vendor").cumcount() + 2)
    return placed[["file", "row", *rows]].iloc[positions].reset_index(drop=True)


def _accuracy(train: pd.DataFrame, test: pd.DataFrame) -> float:
    from sklearn.linear_model import LogisticRegression

    pixels = test.columns.drop("digit")
    model = LogisticRegression(max_iter=500).fit(train[pixels] / 16, train["digit"])
    return model.score(test[pixels] / 16, test["digit"])


def _save(table: pd.DataFrame, folder: Path) -> None:
    """Saving twice is harmless, but a folder of real deliveries is never mixed with these."""
    texts = {
        f"{vendor}.csv": rows.drop(columns="vendor").to_csv(index=False, lineterminator="\n")
        for vendor, rows in table.groupby("vendor")
    }
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("[!.]*"):
        if path.name not in texts or path.read_text("utf-8", "replace") != texts[path.name]:
            raise InputError(f"{folder} holds other files, such as {path.name}. Name a new folder.")
    for name, text in texts.items():
        sourcevet.files.write_text(text, folder / name)
