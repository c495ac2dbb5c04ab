"""What labelling tools export, each turned into one long table with a row for each answer."""

from __future__ import annotations

from sourcevet._errors import InputError
from sourcevet._wording import shorten
from sourcevet.files._exports import argilla, doccano, label_studio, mechanical_turk, prodigy
from sourcevet.files._exports.export import Export
from sourcevet.files._exports.repeats import without_repeats
from sourcevet.files._exports.wide import read_wide
from sourcevet.files._sheet import Sheet

__all__ = ["Export", "read_export", "read_wide"]

_TOOLS = label_studio, mechanical_turk, prodigy, argilla, doccano


def read_export(sheet: Sheet) -> Sheet:
    """The sheet as `Answers`, if its columns are those of a tool, and otherwise as it is."""
    for tool in _TOOLS:
        if len(sheet.rows) and tool.wrote(sheet.values):
            try:
                return without_repeats(tool.read(sheet))
            except InputError:
                raise
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"{sheet.name} has the fields of a {tool.NAME} export, but not their contents "
                    f"({shorten(repr(error), 80)}). Export it again."
                ) from None
    return sheet
