"""The audit as JSON's types. Every format that was ever released is read."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from sourcevet._errors import InputError
from sourcevet._result.agreement import Agreement, ConfusedPair, Kappa
from sourcevet._result.finding import Finding, Period, Region

FORMAT = 3


def plain(value: Any) -> Any:
    """The value in JSON's types. Ids of other types, such as dates, become their text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return float(value) if np.isfinite(value) else str(value)
        case np.generic():
            return plain(value.item())
        case Finding():
            said = {"text": value.text, "action": value.action, "advice": value.advice}
            return _fields(value) | said
        case Mapping():
            return {name: plain(each) for name, each in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return plain(value._asdict())
        case tuple() | list():
            return [plain(each) for each in value]
    return _fields(value) if type(value).__module__.startswith("sourcevet") else str(value)


def _fields(value: Any) -> dict[str, Any]:
    assert is_dataclass(value)
    return {each.name: plain(getattr(value, each.name)) for each in fields(value)}


def parsed(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"This is not a sourcevet {what}: it is not JSON ({error}).") from None


@contextmanager
def reading(stored: Mapping[str, Any], what: str) -> Iterator[None]:
    """Refuse a newer format, and whatever turns out not to be whole."""
    try:
        if stored["format"] > FORMAT:
            raise InputError(
                f"This {what} has format {stored['format']}, and this sourcevet reads up to "
                f"{FORMAT}. Upgrade sourcevet."
            )
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"This is not a whole sourcevet {what} ({error!r}).") from None


def frozen(value: Any) -> Any:
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def values_of(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: frozen(value) for name, value in stored.items()}


def finding_from(stored: Mapping[str, Any]) -> Finding:
    if "value" not in stored:  # format 2 had a faulty cell's value in the region
        held = stored["kind"] in ("stand_in", "stuck_column", "stuck_period", "recoded_column")
        stored = {
            **stored,
            "value": stored["region"]["value"] if held and stored["region"] else None,
        }
    values = {each.name: frozen(stored[each.name]) for each in fields(Finding)}
    values["numbers"] = {
        name: float(number) if isinstance(number, str) else number
        for name, number in stored["numbers"].items()
    }
    for name, shape in (("region", Region), ("period", Period)):
        values[name] = stored[name] and shape(**values_of(stored[name]))
    return Finding(**values)


def agreement_from(stored: Mapping[str, Any]) -> Agreement:
    values = values_of(stored)
    values["pairs"] = tuple(Kappa(**values_of(each)) for each in stored["pairs"])
    values["confused"] = tuple(ConfusedPair(**values_of(each)) for each in stored["confused"])
    return Agreement(**values)


def upgraded(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 had sentences where later ones have findings."""
    if stored["format"] > 1:
        return stored
    return {
        **stored,
        "findings": [plain(Finding.saying(note)) for note in stored["notes"]],
        "sources": [{**each, "findings": [], "timeline": []} for each in stored["sources"]],
        "agreement": None,
        "disputed": [],
    }
