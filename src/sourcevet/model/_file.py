"""The model file: an uncompressed ZIP archive of JSON and numbers. See docs/model-file.md."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sourcevet import pac
from sourcevet._errors import InputError
from sourcevet._learn.certificate import Certificate
from sourcevet._result import Audit
from sourcevet._table.kinds import Kind
from sourcevet._table.notation import Notation
from sourcevet._table.rows import as_features
from sourcevet._wording import printable, shorten
from sourcevet.files import atomic
from sourcevet.model._cells import read_cells, respelled
from sourcevet.model._predictor import Predictor
from sourcevet.model._stored import pack, require, unpack, unpack_notations

FORMAT = 2
MOST_BYTES = 500_000_000

PathLike = str | os.PathLike[str]

# What reading a damaged archive, or JSON of the wrong shape, can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """A rule, the audit of the sources behind it, and its certificate if it has one.

    `notations` says how the numbers and dates that it learned were written. Format 1 has none.
    """

    rule: Predictor | pac.Stump
    audit: Audit
    certificate: Certificate | pac.Certificate | None = None
    notations: Mapping[str, Notation] | None = None

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """How each column that the rule needs is read."""
        if isinstance(self.rule, Predictor):
            return {name: self.rule.encoder.kinds[name] for name in self.rule.needs}
        return {} if self.rule.column is None else {self.rule.column: self.rule.kind}

    @property
    def levels(self) -> Mapping[str, list[str]]:
        """The values of each category column that the rule knows."""
        if isinstance(self.rule, Predictor):
            return self.rule.encoder.levels
        value = self.rule.value
        return {name: [value] for name in self.kinds} if isinstance(value, str) else {}

    @property
    def classes(self) -> NDArray | None:
        """The classes that the columns of `predict_proba` stand for, if it has any."""
        return self.rule.classes if isinstance(self.rule, Predictor) else None

    def predict(self, X: Any) -> NDArray:
        if isinstance(self.rule, Predictor):
            return replace(self.rule, notations=self.notations).predict(X)
        features = as_features(X)
        if isinstance(features, pd.DataFrame) and self.kinds.keys() <= set(features.columns):
            X = read_cells(features, self.kinds, self.notations or {})
            X = X if self.notations is None else respelled(X, self.levels)
        return self.rule.predict(X)

    def predict_proba(self, X: Any) -> NDArray:
        if not isinstance(self.rule, Predictor):
            raise InputError("The exact filter's rule gives labels only, and no probabilities.")
        return replace(self.rule, notations=self.notations).predict_proba(X)

    def __repr__(self) -> str:
        return f"Model: {self.rule}.\n{self.audit.conclusion}\n{self.certificate or ''}".strip()


def save(model: Any, path: PathLike) -> None:
    """Write a fitted vetted estimator with the default model, or the exact filter's stump.

    `model` is a `VettedClassifier`, `VettedRegressor`, `pac.ExactClassifier`, `pac.Solution` or
    `SavedModel`. The file is written whole or not at all, and the same model gives the same bytes.
    """
    saved = _as_saved(model)
    head: dict[str, Any] = {"format": FORMAT, "written_by": f"sourcevet {version('sourcevet')}"}
    arrays: dict[str, bytes] = {}
    if isinstance(saved.rule, Predictor):
        head["predictor"], arrays = pack(saved.rule)
    else:
        head["stump"] = saved.rule.to_dict()
    needed = saved.kinds
    head["notations"] = saved.notations and {
        name: asdict(each) for name, each in saved.notations.items() if name in needed
    }
    head["certificate"] = saved.certificate and asdict(saved.certificate)
    text = json.dumps(head, allow_nan=False)
    members = {"model.json": text.encode(), "audit.json": saved.audit.to_json().encode(), **arrays}
    with atomic(path) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        if draft.stat().st_size > MOST_BYTES:
            raise InputError(
                f"A model file holds up to {MOST_BYTES // 10**6} MB, and this model is larger. "
                "Use fewer columns or classes."
            )


def _as_saved(model: Any) -> SavedModel:
    if isinstance(model, SavedModel):
        return model
    rule: object
    if isinstance(model, pac.Solution):
        rule, audit, certificate = model.rule, model.audit, model.certificate
    elif hasattr(model, "audit_"):
        learner = getattr(model, "estimator_", None)
        rule = getattr(model, "rule_", getattr(learner, "predictor_", learner))
        audit, certificate = model.audit_, model.certificate_
    else:
        raise InputError("Pass a VettedClassifier or VettedRegressor, after calling its `fit`.")
    if not isinstance(rule, Predictor | pac.Stump):
        raise InputError(
            f"A model file holds the default model or a decision stump, not {type(rule).__name__}. "
            "Fit with estimator=None, or keep this model with joblib."
        )
    return SavedModel(rule, audit, certificate, getattr(rule, "notations", {}))


def load(path: PathLike) -> SavedModel:
    """Read a model file. Nothing in it is run, and a damaged or newer one raises `InputError`."""
    name = printable(os.fspath(path))
    if os.path.getsize(path) > MOST_BYTES:
        raise InputError(f"{name} is larger than any model file ({MOST_BYTES // 10**6} MB).")
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                head = json.loads(_read(archive, "model.json"))
                number = head["format"]
                require(type(number) is int and number >= 1, "it has no format number")
                if number <= FORMAT:
                    return _model(head, archive)
        except _DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{name} is not a sourcevet model, or is damaged: {shorten(cause, 120)}. Use the "
                "file that `sourcevet train` wrote, or train again."
            ) from None
    raise InputError(
        f"{name} has format {shorten(number)}, and this sourcevet reads up to format {FORMAT}. "
        "Upgrade sourcevet."
    )


def _read(archive: zipfile.ZipFile, member: str) -> bytes:
    """Nothing is unpacked, so a small file cannot grow into a huge one. ZIP checks the CRC."""
    require(member in archive.namelist(), f"it lacks {member}")
    entry = archive.getinfo(member)
    require(entry.compress_type == zipfile.ZIP_STORED, f"{member} is compressed")
    require(entry.compress_size == entry.file_size <= MOST_BYTES, f"{member} has a false size")
    return archive.read(entry)


def _model(head: Mapping[str, Any], archive: zipfile.ZipFile) -> SavedModel:
    audit, stored = Audit.from_json(_read(archive, "audit.json")), head["certificate"]
    notations = unpack_notations(head["notations"]) if head["format"] > 1 else None
    if "stump" in head:
        proved = None if stored is None else pac.Certificate.from_dict(stored)
        model = SavedModel(pac.Stump.from_dict(head["stump"]), audit, proved, notations)
    else:
        predictor = unpack(head["predictor"], lambda member: _read(archive, member))
        bound = None if stored is None else _certificate(stored)
        model = SavedModel(replace(predictor, notations=notations), audit, bound, notations)
    repr(model), repr(audit)  # these read every field that is ever shown
    return model


def _certificate(stored: Mapping[str, Any]) -> Certificate:
    bound = stored["risk_bound"]
    require(bound is None or 0 <= bound <= 1, "its risk bound is not between 0 and 1")
    return Certificate(**{**stored, "assumptions": tuple(stored["assumptions"])})
