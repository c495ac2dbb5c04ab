"""The command line's spelling of the library's arguments, for the library's messages."""

import re
import shlex
from collections.abc import Mapping

_RENAMED = {
    "items": "item",
    "kinds": "kind",
    "n_jobs": "jobs",
    "random_state": "seed",
    "sources": "source",
    "times": "time",
    "trusted": "trust",
    "corruptions": "only",
    "y": "label",
}


def as_flag(name: str, value: object) -> str:
    """`kinds={'zip': 'category'}` becomes `--kind zip=category`."""
    flag = "--" + _RENAMED.get(name, name).replace("_", "-")
    return flag if value is None or value is True else f"{flag} {_as_words(value)}"


def _as_words(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_as_words, value))
    if not isinstance(value, Mapping):
        return shlex.quote(str(value))
    if any(isinstance(each, Mapping) for each in value.values()):
        return _as_words(list(value.items()))
    # As `parse_label_map` reads it: a backslash protects a comma or an equals sign.
    pairs = ([re.sub(r"([\\,=]|[<>]$)", r"\\\1", str(x)) for x in pair] for pair in value.items())
    return shlex.quote(",".join(map("=".join, pairs)))
