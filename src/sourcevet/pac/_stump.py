"""One decision stump, as plain data that a model file can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._table.kinds import Kind
from sourcevet._table.rows import as_features
from sourcevet._wording import quote, shorten
from sourcevet.pac._hypotheses import labels_at
from sourcevet.pac._sample import read

_PLAIN = str | int | float


@dataclass(frozen=True)
class Stump:
    """Gives `then` where `column` passes its test, and `otherwise` elsewhere.

    A number, or a date in days since 1970, passes if it is at most `value`; a category if it equals
    `value`; and a missing value if `missing`. Without a column the rule always gives `otherwise`.
    """

    column: str | None
    value: float | str | None
    then: Any
    otherwise: Any
    kind: Kind = "number"
    missing: bool = False

    def predict(self, X: Any) -> NDArray:
        X = as_features(X)
        passes = np.zeros(X.shape[0], dtype=bool)
        if self.column is not None:
            values = read(X, self.column, self.kind)
            passes |= values.isna().to_numpy() & self.missing
            if self.value is not None:
                test = values.eq if self.kind == "category" else values.le
                passes |= test(self.value).to_numpy(bool)
        return labels_at([self.otherwise, self.then], passes.astype(np.intp))

    def to_dict(self) -> dict[str, Any]:
        """The fields in JSON's types. Classes of other types, such as dates, become their text."""
        fields = asdict(self).items()
        return {name: v if isinstance(v, _PLAIN | None) else str(v) for name, v in fields}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Stump:
        match stored:
            case {"kind": "category", "value": str() | None}:
                sound = True
            case {"kind": "number" | "date", "value": float() | None as value}:
                sound = value is None or isfinite(value)
            case _:
                sound = False
        types: dict[str, Any] = {
            "column": str | None,
            "then": _PLAIN,
            "otherwise": _PLAIN,
            "missing": bool,
        }
        if not (
            sound
            and stored.keys() == {"kind", "value", *types}
            and all(isinstance(stored[name], types[name]) for name in types)
        ):
            raise InputError("This is not a whole decision stump. Train the model again.")
        return cls(**stored)

    def __str__(self) -> str:
        if self.column is None:
            return f"always {quote(self.otherwise)}"
        tests = ([] if self.value is None else [self._test(self.value)]) + [
            "missing"
        ] * self.missing
        return (
            f"{quote(self.then)} where {shorten(self.column)} is {' or '.join(tests)}, "
            f"otherwise {quote(self.otherwise)}"
        )

    def _test(self, value: float | str) -> str:
        if isinstance(value, str):
            return quote(value)
        if self.kind == "date" and abs(value) < 1e9:
            moment = np.datetime64(round(value * 86_400), "s")
            return f"at most {np.datetime_as_string(moment, unit='auto')}"
        return f"at most {value:.7g}"
