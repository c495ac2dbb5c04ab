"""`sourcevet predict`: apply a saved model to a file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

import sourcevet
from sourcevet._errors import InputError
from sourcevet._wording import count, quote
from sourcevet.cli import _terminal
from sourcevet.cli._inputs import OUTPUT, format_options

if TYPE_CHECKING:
    from sourcevet.files import Format

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("model_file", metavar="MODEL", type=_FILE)
@click.argument("file", type=_FILE)
@click.option("--out", metavar="FILE", type=OUTPUT, required=True, help="The table to write.")
@click.option("--probabilities", is_flag=True, help="Add a column for each class's probability.")
@format_options
def predict(model_file: Path, file: Path, out: Path, probabilities: bool, format: Format) -> None:
    """Apply a model from `sourcevet train` to a file.

    Writes the rows of FILE with one more column, "prediction". Columns are matched by name, and
    those that the model does not use are passed through.
    """
    files = sourcevet.files
    files.check_outputs([out], [model_file, file])
    files.check_table(out)
    saved = sourcevet.model.load(model_file)
    if probabilities and saved.classes is None:
        raise InputError("This model gives no probabilities. Leave out --probabilities.")
    table = files.read_table(
        file, saved.kinds, format, levels=saved.levels, notations=saved.notations
    )
    _terminal.print_notes(table.notes)
    saved = replace(saved, notations=None)  # the cells are read, and must not be read twice

    added = {"prediction": saved.predict(table.X)}
    if probabilities and saved.classes is not None:
        names = [f"probability_{name}" for name in saved.classes]
        added |= dict(zip(names, saved.predict_proba(table.X).T, strict=True))
    result = table.with_columns(added)
    files.write_table(result, out)
    _terminal.print_notes(
        [
            f"In {count(rows, 'row')}, {quote(name)} has a value that the model does not know, "
            "which counts as missing."
            for name, rows in saved.unseen(table.X).items()
        ]
    )
    column = quote(result.columns[-len(added)])
    _terminal.say(f"Wrote {count(len(result), 'row')} to {out}, with the column {column}.")
