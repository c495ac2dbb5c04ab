"""The model file: an uncompressed ZIP archive of JSON and numbers. See docs/model-file.md."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from typing import Any

from sourcevet._errors import InputError
from sourcevet._learn.certificate import Certificate
from sourcevet._result import Audit
from sourcevet._wording import printable, shorten
from sourcevet.files import atomic
from sourcevet.model._predictor import Predictor, Tagger
from sourcevet.model._saved import SavedModel
from sourcevet.model._stored import pack, pack_tags, require, unpack, unpack_notations, unpack_tags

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


def save(model: Any, path: PathLike) -> None:
    """Write a fitted vetted estimator with the default model, or the exact filter's stump.

    `model` is a `VettedClassifier`, `VettedRegressor`, `pac.ExactClassifier`, `pac.Solution` or
    `SavedModel`. The file is written whole or not at all, and the same model gives the same bytes.
    """
    saved = model if isinstance(model, SavedModel) else SavedModel.of(model)
    head: dict[str, Any] = {"format": FORMAT, "written_by": f"sourcevet {version('sourcevet')}"}
    arrays: dict[str, bytes] = {}
    if isinstance(saved.rule, Predictor):
        head["predictor"], arrays = pack(saved.rule)
    elif isinstance(saved.rule, Tagger):
        head["tags"], arrays = pack_tags(saved.rule)
    else:
        head["stump"] = saved.rule.to_dict()
    needed = saved.kinds
    head["notations"] = saved.notations and {
        name: asdict(each) for name, each in saved.notations.items() if name in needed
    }
    head["certificate"] = saved.certificate and asdict(saved.certificate)
    if saved.mixing:  # a reader that ignores it predicts the same classes
        head["mixing"] = saved.mixing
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
        from sourcevet import pac

        proved = None if stored is None else pac.Certificate.from_dict(stored)
        model = SavedModel(pac.Stump.from_dict(head["stump"]), audit, proved, notations)
    else:
        read = partial(_read, archive)
        rule: Predictor | Tagger
        if "tags" in head:
            rule = unpack_tags(head["tags"], read)
        else:
            rule = replace(unpack(head["predictor"], read), notations=notations)
        mixing = head.get("mixing", 0.0)
        require(0 <= mixing < 1, "its mixing share is not between 0 and 1")
        certificate = None if stored is None else _certificate(stored)
        model = SavedModel(rule, audit, certificate, notations, mixing)
    repr(model), repr(audit)  # these read every field that is ever shown
    return model


def _certificate(stored: Mapping[str, Any]) -> Certificate:
    bound = stored["risk_bound"]
    require(bound is None or 0 <= bound <= 1, "its risk bound is not between 0 and 1")
    return Certificate(**{**stored, "assumptions": tuple(stored["assumptions"])})
