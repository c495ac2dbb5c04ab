"""Run methods on suites, and turn the stored results into the tables of docs/benchmarks.md.

A suite is a module with the `METHODS` that apply to it, `tables(runs)` and
`trials(folder, threads)`. A trial is a description, a `Problem` and a function `grade(method)`.
"""

import json
import re
import tempfile
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import click
import pandas as pd
from threadpoolctl import threadpool_limits

from . import consensus, crowds, dealt, hard, sites, speed, unseen
from .methods import METHODS
from .problem import NotApplicable

SUITES = {
    "unseen": unseen,
    "dealt": dealt,
    "hard": hard,
    "crowds": crowds,
    "consensus": consensus,
    "sites": sites,
    "speed": speed,
}
VERDICTS = ["caught", "bad", "wronged", "honest", "no_majority"]

results_option = click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(tempfile.gettempdir()) / "peer-results",
    show_default=True,
    help="The folder with one file for each suite and method.",
)


@click.group()
def main():
    """Measure sourcevet beside its peers."""


@main.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--suite", "suites", type=click.Choice(SUITES), multiple=True, default=list(SUITES))
@click.option("--method", "names", type=click.Choice(METHODS), multiple=True, default=list(METHODS))
@click.option("--threads", type=click.IntRange(1), default=1, show_default=True)
@results_option
def run(data, suites, names, threads, results):
    """Run the chosen methods and suites, all by default, on the tables in the folder DATA."""
    results.mkdir(parents=True, exist_ok=True)
    for suite in suites:
        for name in [each for each in SUITES[suite].METHODS if each in names]:
            _, method, package = METHODS[name]
            start = time.process_time()
            try:
                stored = {"package": package, "version": version(package)}
                with threadpool_limits(threads):
                    stored["runs"] = list(_runs(SUITES[suite].trials(data, threads), method))
            except (FileNotFoundError, ModuleNotFoundError) as error:
                message = f"{error}. docs/benchmarks.md lists the tables and packages needed."
                raise click.ClickException(message) from None
            (results / f"{suite}.{name}.json").write_text(json.dumps(stored, indent=1))
            click.echo(f"{suite}, {name}: {time.process_time() - start:.0f} CPU s", err=True)


def _runs(trials, method):
    for number, (about, problem, grade) in enumerate(trials):
        with suppress(NotApplicable):
            yield {"trial": number, "input": problem.fingerprint} | about | grade(method)


@main.command()
@click.option(
    "--into",
    "page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Replace the marked tables of this page, in place of printing them.",
)
@results_option
def tables(page, results):
    """Print the stored results as Markdown tables."""
    made = {}
    for name, suite in SUITES.items():
        if (runs := _stored(results, name)) is not None:
            made |= suite.tables(runs)
    if not made:
        raise click.ClickException(f"{results} holds no results. Use the command `run` first.")
    if page is None:
        click.echo("\n\n".join(made.values()))
        return
    text = page.read_text(encoding="utf-8")
    for name, table in made.items():
        text, found = re.subn(rf"(<!-- {name} -->\n\n)(\|.*\n)*", rf"\g<1>{table}\n", text)
        if not found:
            raise click.ClickException(f"{page} has no line <!-- {name} --> to put a table under.")
    page.write_text(text, encoding="utf-8")


def _stored(results, suite):
    """The runs of every method that has a file, or None if none has."""
    records = [
        dict.fromkeys(VERDICTS, float("nan")) | record | {"name": name, "method": METHODS[name][0]}
        for name in SUITES[suite].METHODS
        if (file := results / f"{suite}.{name}.json").exists()
        for record in json.loads(file.read_text())["runs"]
    ]
    if not records:
        return None
    runs = pd.DataFrame(records)
    if (runs.groupby("trial")["input"].nunique() > 1).any():
        raise click.ClickException(
            f"The methods of the suite {suite} were run on different inputs. Run them all again."
        )
    return runs


if __name__ == "__main__":
    main()
