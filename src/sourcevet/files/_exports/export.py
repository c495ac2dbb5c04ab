"""What a tool says of the rows of all its files: which question they answer, when and how fast."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError, option
from sourcevet._wording import count, listing, quote
from sourcevet.files._exports.answers import GRADES, LABELS, TEXT, Answers, Layout
from sourcevet.files._names import find
from sourcevet.files._options import Options
from sourcevet.files._stack import Stack


@dataclass(frozen=True, eq=False)
class Export:
    stack: Stack
    layout: Layout
    facts: pd.DataFrame

    @classmethod
    def of(cls, stack: Stack) -> Export | None:
        layouts = [sheet.layout for sheet in stack.sheets if isinstance(sheet, Answers)]
        if not layouts:
            return None
        layout = layouts[0]._replace(
            questions={name: kind for each in layouts for name, kind in each.questions.items()},
            bookkeeping={name for each in layouts for name in each.bookkeeping},
        )
        facts = (
            sheet.facts if isinstance(sheet, Answers) else pd.DataFrame(index=sheet.rows)
            for sheet in stack.sheets
        )
        return cls(stack, layout, pd.concat(facts, ignore_index=True))

    def completed(self, options: Options) -> Options:
        """The `options`, with the tool's columns and task where the user named none."""
        label = self._question(options.label if options.wide is None else None)
        if options.task == "auto" and self.layout.questions.get(label) == GRADES:
            options = replace(options, task="ordinal")
        source, item = options.source or self.layout.source, options.item or self.layout.item
        return replace(options, label=label, source=source, item=item)

    def _question(self, label: str | None) -> str:
        """The column that `label` means or, without it, the one question that has labels."""
        questions, columns = self.layout.questions, list(self.stack.values.columns)
        where = next(sheet.name for sheet in self.stack.sheets if isinstance(sheet, Answers))
        if label is None:
            chosen = [name for name, kind in questions.items() if kind in (LABELS, GRADES)]
        elif found := find(label, list(questions)) or find(label, columns):
            chosen = [found]
        else:  # Mechanical Turk writes the question `mood` as Answer.mood.label
            chosen = [name for name in questions if find(label, name.split("."))]
        readable = {name for name in columns if questions.get(name) in (None, LABELS, GRADES, TEXT)}
        if len(chosen) == 1 and chosen[0] in readable:
            return chosen[0]
        if len(chosen) == 1 or (questions and not readable & questions.keys()):
            raise InputError(
                f"{where}: {self._described(chosen or list(questions))} cannot be audited. An "
                "answer must be a class, a grade, a set of tags or an amount for a whole item. "
                "Make each box or span an item, in a table with a row for each answer."
            )
        fault = (
            f"no question {quote(label)}" if label and not chosen else "no one question of labels"
        )
        raise InputError(
            f"{where}: there is {'more than one question' if chosen else fault}. Choose with "
            f"{option('label')} among {self._described(list(questions)) or listing(columns, 20)}."
        )

    def _described(self, names: list[str]) -> str:
        return ", ".join(f"{quote(name)} ({self.layout.questions[name]})" for name in names[:20])

    @property
    def no_features(self) -> set[str | None]:
        """A source's other answers are no more to be trusted than the one that is audited."""
        layout = self.layout
        return {*layout.bookkeeping, *layout.questions, layout.item, layout.source}

    def flagged(self, fact: str) -> NDArray[np.bool_]:
        return self.facts.reindex(columns=[fact])[fact].eq(True).to_numpy()

    def times(self) -> pd.Series | None:
        """The tool's times, if every answer has one."""
        times = self.facts.get("time")
        if times is None or times[~self.flagged("skipped")].isna().any():
            return None
        return times.rename(None)

    def effort(self, sources: pd.Series) -> pd.DataFrame | None:
        """For the sources of some rows, the median seconds of an answer and the share skipped."""
        facts = self.facts.reindex(columns=["seconds", "skipped"]).astype(float)
        if facts.isna().all(axis=None):
            return None
        facts["seconds"] = facts["seconds"].mask(self.flagged("skipped"))
        return facts.groupby(sources.rename("source")).agg({"seconds": "median", "skipped": "mean"})

    def notes(self, question: str, rows: NDArray[np.bool_]) -> list[str]:
        others = [name for name in self.layout.questions if name != question]
        skipped = int(self.flagged("skipped")[rows].sum())
        parts = [
            f"Read as an export of {self.layout.tool}.",
            f"Left out {count(skipped, 'skipped answer')}." * bool(skipped),
            f"Its other questions are not audited: {self._described(others)}." * bool(others),
        ]
        return [" ".join(filter(None, parts))] if self.layout.tool else []
