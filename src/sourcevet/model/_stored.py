"""A predictor as JSON and flat arrays, and back. What is read is checked before it is used."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sourcevet._errors import InputError
from sourcevet._linear import Linear
from sourcevet._table.encoding import Design, Encoder
from sourcevet._table.kinds import KINDS
from sourcevet._table.notation import Notation
from sourcevet.model._predictor import Predictor, Tagger
from sourcevet.model._targets import outputs
from sourcevet.model._trees import Trees

ARRAYS = {
    "design": {"low": "<f8", "high": "<f8", "centre": "<f8", "factor": "<f8", "idf": "<f8"},
    "linear": {"weights": "<f8", "intercept": "<f8"},
    "digest": {"weights": "<f8", "intercept": "<f8"},
    "trees": {
        "baseline": "<f8",
        "ranks": "<f8",
        "roots": "<i4",
        "column": "<i4",
        "value": "<f8",
        "missing_left": "u1",
        "left": "<i4",
        "right": "<i4",
    },
}
_SHAPES = (
    ["design", "linear"],
    ["trees"],
    ["design", "linear", "trees"],
    ["design", "digest", "trees"],
    list(ARRAYS),
)


def pack(predictor: Predictor) -> tuple[dict[str, Any], dict[str, bytes]]:
    parts = [part for part in ARRAYS if getattr(predictor, part)]
    classes = predictor.classes
    if classes is not None and (classes.dtype.kind in "mM" or not _are_plain(classes.tolist())):
        raise InputError("A model file holds classes that are text or numbers. Convert `y` first.")
    head = {
        "width": predictor.width,
        "classes": None if classes is None else classes.tolist(),
        "parts": parts,
    }
    arrays = {
        f"{part}/{name}": getattr(getattr(predictor, part), name).astype(dtype).tobytes()
        for part in parts
        for name, dtype in ARRAYS[part].items()
    }
    return head | asdict(predictor.encoder), arrays


def unpack(head: Mapping[str, Any], read: Callable[[str], bytes]) -> Predictor:
    """`read` gives the bytes of an array. Raises ValueError, or the like, at anything amiss."""
    encoder, classes, parts = _encoder(head), _classes(head["classes"]), head["parts"]
    require(parts in _SHAPES, "its parts are unknown")
    found = {
        part: {name: np.frombuffer(read(f"{part}/{name}"), t) for name, t in ARRAYS[part].items()}
        for part in parts
    }
    scores = outputs(None if classes is None else len(classes))
    level_counts = [len(levels) for levels in encoder.levels.values()]
    built: dict[str, Any] = {
        part: _linear(found["design"], found[part], encoder, scores)
        for part in ("linear", "digest")
        if part in found
    }
    if "design" in found:
        built["design"] = Design(**found["design"], level_counts=level_counts)
    if "trees" in found:
        built["trees"] = Trees(**found["trees"])
        columns = len(encoder.dense_names) + scores * ("digest" in found)
        _check_trees(built["trees"], columns, sum(level_counts), scores)
    return Predictor(encoder, head["width"], classes, **built)


def pack_tags(rule: Tagger) -> tuple[list[Any], dict[str, bytes]]:
    """Each tag with its predictor's head, or else with whether every row has it."""
    heads = [[tag, bool(has)] for tag, has in zip(rule.classes_.tolist(), rule.always, strict=True)]
    arrays: dict[str, bytes] = {}
    for at, predictor in zip(np.flatnonzero(rule.learned), rule.estimators_, strict=True):
        heads[at][1], own = pack(predictor)
        arrays |= {f"tags/{at}/{name}": content for name, content in own.items()}
    return heads, arrays


def unpack_tags(heads: list[Any], read: Callable[[str], bytes]) -> Tagger:
    def predictor(at: int) -> Predictor:
        require(heads[at][1]["classes"] == [0, 1], "a tag's model does not say yes or no")
        return unpack(heads[at][1], lambda name: read(f"tags/{at}/{name}"))

    learned = np.array([not isinstance(head, bool) for _, head in heads])
    always = np.array([head is True for _, head in heads])
    parts = [predictor(at) for at in np.flatnonzero(learned).tolist()]
    columns = {json.dumps(each.encoder.kinds) for each in parts}
    require(len(columns) == 1, "its tags' columns differ")
    return Tagger(np.asarray(_classes([tag for tag, _ in heads])), learned, always, parts)


def unpack_notations(stored: Mapping[str, Any] | None) -> dict[str, Notation] | None:
    if stored is None:
        return None
    notations = {name: Notation(**fields) for name, fields in stored.items()}
    for each in notations.values():
        require(
            each.decimal in (None, "point", "comma")
            and each.dates in (None, "dmy", "mdy")
            and isinstance(each.unit, str)
            and isinstance(each.abridged, bool)
            and (each.size is None or (each.size >= 0 and float(each.size) < np.inf))
            and (each.year is None or (type(each.year) is int and abs(each.year) < 10**6)),
            "a column's notation is not valid",
        )
    return notations


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _are_plain(values: list) -> bool:
    return all(isinstance(v, str) for v in values) or all(
        isinstance(v, int | float) and abs(v) < np.inf for v in values
    )


def _are_distinct(values: Any, kind: type) -> bool:
    return (
        isinstance(values, list)
        and all(type(value) is kind for value in values)
        and len(set(values)) == len(values)
    )


def _classes(stored: Any) -> NDArray | None:
    if stored is None:
        return None
    require(isinstance(stored, list) and stored and _are_plain(stored), "its classes are not valid")
    require(len(set(stored)) == len(stored), "a class is listed twice")
    return pd.Series(stored).to_numpy()


def _encoder(head: Mapping[str, Any]) -> Encoder:
    kinds, width, chosen = head["kinds"], head["width"], head["sparse_columns"]
    require(all(kind in KINDS for kind in kinds.values()), "a column has an unknown kind")
    for key, kind in [("levels", "category"), ("words", "text")]:
        require(
            list(head[key]) == [name for name in kinds if kinds[name] == kind]
            and all(_are_distinct(values, str) for values in head[key].values()),
            f"its {key} do not match its columns",
        )
    require(type(width) is int and width > 0 and _are_distinct(chosen, int), "its width is wrong")
    fits = len(kinds) == width and not chosen if kinds else all(0 <= c < width for c in chosen)
    require(fits, "its columns do not match its width")
    return Encoder(kinds, head["levels"], head["words"], chosen)


def _linear(design: dict, linear: dict, encoder: Encoder, scores: int) -> Linear:
    numbers, levels = len(encoder.numbers), sum(map(len, encoder.levels.values()))
    words = sum(map(len, encoder.words.values())) + len(encoder.sparse_columns)
    sizes = {"idf": words, "weights": (numbers + levels + words) * scores, "intercept": scores}
    for name, values in (design | linear).items():
        require(len(values) == sizes.get(name, numbers), f"`{name}` has the wrong length")
        require(np.isfinite(values).all(), f"`{name}` is not finite")
    return Linear(linear["weights"].reshape(-1, scores), linear["intercept"])


def _check_trees(trees: Trees, columns: int, levels: int, scores: int) -> None:
    nodes, splits = len(trees.column), trees.column >= 0
    lengths = {len(each) for each in (trees.value, trees.missing_left, trees.left, trees.right)}
    require(
        lengths == {nodes} and len(trees.baseline) == scores and len(trees.ranks) == levels,
        "the trees' arrays have the wrong lengths",
    )
    require((trees.column < columns).all(), "a tree reads a column that does not exist")
    require(np.isfinite([*trees.baseline, *trees.value[~splits]]).all(), "a leaf is not finite")
    # No node is reached in two ways, so no walk from a root can loop.
    reached = np.sort(np.concatenate([trees.roots, trees.left[splits], trees.right[splits]]))
    require(np.array_equal(reached, np.arange(nodes)), "its nodes do not form trees")
