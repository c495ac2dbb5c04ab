"""Notice sources that label in other words, which is no reason to reject them.

Only a set of labels that looks like another coding stops the work. Classes that a source merely
lacks or adds, and typos, get a note at most.
"""

from __future__ import annotations

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd

from sourcevet._errors import InputError
from sourcevet._wording import count, listing, quote
from sourcevet.files._names import closest

_FEWEST_ROWS = 5
_MOST_GROUPS = 5
_SYNONYMS = (
    {"yes", "y", "true", "t", "1", "pos", "positive", "ja", "oui", "si", "sí"},
    {"no", "n", "false", "f", "0", "-1", "neg", "negative", "nein", "non"},
)


class _Coding(NamedTuple):
    """Some `sources` use `labels`, and `guess` says what each would be in the usual ones."""

    sources: list[str]
    labels: frozenset[str]
    guess: dict[str, str | None]


def check_vocabulary(y: pd.Series, sources: pd.Series, *, strict: bool) -> list[str]:
    """Notes on labels that few sources use. If `strict`, another coding is an error."""
    used: dict[str, Counter[str]] = defaultdict(Counter)
    pairs = pd.DataFrame({"source": sources, "label": y}).value_counts(sort=False)
    for (source, label), rows in pairs.items():
        used[source][str(label)] = rows
    sizeable = {source: rows for source, rows in used.items() if rows.total() >= _FEWEST_ROWS}
    habits = Counter(_regular(rows) for rows in sizeable.values())
    candidates = [labels for labels in habits if len(labels) > 1]
    if len(sizeable) < 2 or not candidates:
        return []
    commonest = min(candidates, key=lambda labels: (-habits[labels], len(labels), sorted(labels)))
    alike = [s for s, rows in sizeable.items() if _share(rows, commonest) >= 0.95]
    pooled: Counter[str] = Counter()
    for source in alike:
        pooled.update(used[source])
    usual = {label: rows / pooled.total() for label, rows in sorted(pooled.items())}
    usual = {label: share for label, share in usual.items() if label in commonest or share > 0.005}
    agreed = len(alike) >= len(sizeable) / 2

    codings: dict[frozenset[str], _Coding] = {}
    for source, rows in sizeable.items():
        if guess := _other_coding(rows, usual, agreed):
            labels = frozenset(rows)
            codings.setdefault(labels, _Coding([], labels, guess)).sources.append(source)
    if codings and strict:
        raise InputError(_disagreement(alike, usual, list(codings.values())))
    return _remarks(used, usual) if agreed else []


def _regular(rows: Counter[str]) -> frozenset[str]:
    """A source's labels, without those that are rare enough to be slips."""
    least = 0.04 * rows.total() / len(rows)
    return frozenset(label for label, times in rows.items() if times >= least)


def _share(rows: Counter[str], labels: Collection[str]) -> float:
    return sum(times for label, times in rows.items() if label in labels) / rows.total()


def _other_coding(
    rows: Counter[str], usual: Mapping[str, float], agreed: bool
) -> dict[str, str | None]:
    """How a source's labels would translate to the `usual` ones, if they seem to need it."""
    foreign = sorted(label for label in _regular(rows) if label not in usual)
    share = _share(rows, foreign)
    if share * rows.total() < 3 or not (agreed or share == 1):
        return {}
    if not agreed and len(foreign) > len(usual):
        return {}
    guess = {label: _same_word(label, usual) for label in foreign}
    if all(guess.values()) and share >= 0.2:
        return guess
    if not agreed or share * rows.total() < _FEWEST_ROWS:
        return {}
    numeric = all(map(_is_integer, [*rows, *usual]))
    lacked = [label for label in usual if label not in rows]
    if numeric and not lacked and len(usual) == 2 and len(foreign) > 1 and share >= 0.2:
        # A scale of severity, where the others say only whether.
        top = max(usual, key=int)
        return {label: top if int(label) > int(top) else None for label in foreign}
    # A usual label that should have turned up is absent, and new ones have about its share.
    missed = sum(usual[label] for label in lacked)
    if len(rows) < 2 or missed * rows.total() < _FEWEST_ROWS or share < min(0.2, missed / 2):
        return {}
    if numeric and len(rows) == len(usual):
        return dict(zip(sorted(rows, key=int), sorted(usual, key=int), strict=True))
    return {label: guess[label] or closest(label, lacked) for label in foreign}


def _is_integer(label: str) -> bool:
    return re.fullmatch(r"-?\d{1,15}", label) is not None


def _same_word(label: str, usual: Collection[str]) -> str | None:
    """The one usual label of which this is a synonym or an abbreviation."""
    word = label.casefold()
    synonyms = next((each for each in _SYNONYMS if word in each and len(usual) == 2), set())
    if _is_integer(word) and all(map(_is_integer, usual)):
        return None
    same = [
        other
        for other in usual
        if other.casefold() in synonyms
        or (word.isalpha() and len(word) <= 3 and other.casefold().startswith(word))
    ]
    return same[0] if len(same) == 1 else None


def _disagreement(alike: list[str], usual: Collection[str], codings: list[_Coding]) -> str:
    codings.sort(key=lambda coding: -len(coding.sources))
    lines = ["The sources do not use the same labels.", _uses(alike, usual)]
    lines += [_uses(coding.sources, coding.labels) for coding in codings[:_MOST_GROUPS]]
    if more := sum(len(coding.sources) for coding in codings[_MOST_GROUPS:]):
        lines.append(f"  and {count(more, 'more source')}, likewise")
    everywhere: dict[str, str | None] = {}
    options = []
    for coding in codings:
        if coding.guess.keys().isdisjoint(usual):
            everywhere |= coding.guess
        else:
            renames = _written(coding.guess)
            options += [f"--map-labels-in {shlex.quote(s)} {renames}" for s in coding.sources]
    if everywhere:
        options.insert(0, f"--map-labels {_written(everywhere)}")
    guessed = all(all(coding.guess.values()) for coding in codings)
    return "\n".join(
        [
            *lines,
            "If this is what they mean, run again with:"
            if guessed
            else "Say what they mean, by putting a label in the place of each NEW:",
            f"  {' '.join(options[:50])}",
            "If they really are other classes, add --labels-as-given.",
        ]
    )


def _uses(sources: list[str], labels: Collection[str]) -> str:
    order = sorted(labels, key=lambda label: (int(label) if _is_integer(label) else 0, label))
    return f"  {listing(sources)}: {listing(map(quote, order), 12)}"


def _written(renames: Mapping[str, str | None]) -> str:
    """As `parse_label_map` reads it, and quoted for a shell."""
    pairs = [(old, new or "NEW") for old, new in renames.items()][:50]
    escaped = ("=".join(re.sub(r"([\\,=]|[<>]$)", r"\\\1", side) for side in p) for p in pairs)
    return shlex.quote(",".join(escaped))


def parse_label_map(text: str) -> dict[str, str]:
    """Read 'OLD=NEW,OLD=NEW'. A backslash protects the next character, and <= and >= need none."""
    pairs = [[""]]
    for piece in re.findall(r"\\.|[<>]=|.", text, re.DOTALL):
        if piece == ",":
            pairs.append([""])
        elif piece == "=":
            pairs[-1].append("")
        else:
            pairs[-1][-1] += piece[1:] if piece[0] == "\\" else piece
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"{quote(text)} is not a map of labels. Write OLD=NEW, with commas between pairs, as "
            "in 'Y=yes,N=no'. Put a backslash before a comma or an equals sign inside a label."
        )
    return {old.strip(): new.strip() for old, new in pairs}


def _remarks(used: Mapping[str, Counter[str]], usual: Mapping[str, float]) -> list[str]:
    users: dict[str, list[str]] = defaultdict(list)
    for source, rows in used.items():
        for label in rows.keys() - usual.keys():
            users[label].append(source)
    rare = {label: sum(used[s][label] for s in who) for label, who in sorted(users.items())}
    notes = []
    for label in sorted(rare, key=lambda label: -rare[label])[:_MOST_GROUPS]:
        meant = _same_word(label, usual) or closest(label, usual, 0.75)
        if meant or len(users[label]) <= max(1, len(used) / 10):
            cure = f" If it means {quote(meant)}, add --map-labels {_written({label: meant})}."
            notes.append(
                f"The label {quote(label)} comes only from {listing(users[label])} "
                f"({count(rare[label], 'row')}).{cure if meant else ''}"
            )
    coarse = [
        source
        for source, rows in used.items()
        if len(rows) == 2
        and len(usual) >= 4
        and (1 - sum(usual.get(x, 0) for x in rows)) * rows.total() >= 20
    ]
    if coarse:
        notes.append(
            f"Only two of the {len(usual)} usual labels come from {listing(coarse)}. If that is "
            "a coarser scale, merge the others' labels to match with --map-labels."
        )
    return notes
