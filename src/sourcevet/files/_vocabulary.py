"""Notice sources that label in other words, which is no reason to reject them.

Only a set of labels that looks like another coding stops the work. Classes that a source merely
lacks or adds, and typos, get a note at most.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd
from scipy.special import bdtrc

from sourcevet._errors import InputError, option
from sourcevet._wording import closest, count, listing, quote

_FEWEST_ROWS = 5
_CHANCE = 1e-4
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


class _Norm(NamedTuple):
    """The labels of the `sources` that keep to the commonest set of them.

    `shares` holds the usual labels, `universal` those that nearly all these sources use, and `seen`
    every label that any of them uses. `surprise` is a generous chance of an unusual one.
    """

    sources: list[str]
    is_half: bool
    shares: dict[str, float]
    universal: set[str]
    seen: set[str]
    surprise: float


def check_vocabulary(y: pd.Series, sources: pd.Series, *, strict: bool) -> list[str]:
    """Notes on labels that few sources use. If `strict`, another coding is an error."""
    used: dict[str, Counter[str]] = defaultdict(Counter)
    pairs = pd.DataFrame({"source": sources, "label": y}).groupby(["source", "label"], sort=False)
    for (source, label), rows in pairs.size().items():
        used[source][str(label)] = rows
    sizeable = {source: rows for source, rows in used.items() if rows.total() >= _FEWEST_ROWS}
    if len(sizeable) < 2 or (norm := _find_norm(sizeable)) is None:
        return []
    codings: dict[frozenset[str], _Coding] = {}
    for source, rows in sizeable.items():
        if guess := _other_coding(rows, norm):
            labels = frozenset(rows)
            codings.setdefault(labels, _Coding([], labels, guess)).sources.append(source)
    if codings and strict:
        raise InputError(_disagreement(norm.sources, norm.shares, list(codings.values())))
    return _remarks(used, norm.shares) if norm.is_half else []


def _find_norm(used: Mapping[str, Counter[str]]) -> _Norm | None:
    habits = Counter(labels for labels in map(_regular, used.values()) if len(labels) > 1)
    if not habits:
        return None
    commonest = min(habits, key=lambda labels: (-habits[labels], len(labels), sorted(labels)))
    alike = [source for source, rows in used.items() if _share(rows, commonest) >= 0.95]
    pooled: Counter[str] = Counter()
    for source in alike:
        pooled.update(used[source])
    users, total = Counter(label for source in alike for label in used[source]), pooled.total()
    shares = {
        label: times / total
        for label, times in sorted(pooled.items())
        if label in commonest or (users[label] > 1 and times > 0.005 * total)
    }
    # Good and Turing: labels seen once tell how often a label not yet seen will come.
    rare = sum(times for label, times in pooled.items() if times == 1 or label not in shares)
    universal = {label for label in shares if users[label] >= 0.9 * len(alike)}
    is_half = len(alike) >= len(used) / 2
    return _Norm(alike, is_half, shares, universal, set(pooled), (rare + 3) / (total + 3))


def _regular(rows: Counter[str]) -> frozenset[str]:
    """A source's labels, without those that are rare enough to be slips."""
    least = 0.04 * rows.total() / len(rows)
    return frozenset(label for label, times in rows.items() if times >= least)


def _share(rows: Counter[str], labels: Collection[str]) -> float:
    return sum(times for label, times in rows.items() if label in labels) / rows.total()


def _other_coding(rows: Counter[str], norm: _Norm) -> dict[str, str | None]:
    """How a source's labels would translate to the usual ones, if they seem to need it."""
    usual, own = norm.shares, _regular(rows)
    foreign = sorted(own - usual.keys())
    strange = sum(rows[label] for label in foreign)
    share = strange / rows.total()
    if strange < 3 or not (norm.is_half or (share == 1 and len(foreign) <= len(usual))):
        return {}
    guess = {label: _same_word(label, usual) for label in foreign}
    if all(guess.values()) and share >= 0.2:
        return guess
    by_chance = bdtrc(strange - 1, rows.total(), norm.surprise) > _CHANCE
    if not norm.is_half or by_chance or not norm.seen.isdisjoint(foreign):
        return {}

    lacked = [label for label in usual if label not in rows]
    numeric = all(map(_is_integer, [*own, *usual]))
    if numeric and not lacked and usual.keys() == {"0", "1"} and len(foreign) > 1 and share >= 0.2:
        # A scale of severity, where the others say only whether.
        return {label: "1" if int(label) > 1 else None for label in foreign}
    missed = sum(usual[label] for label in lacked)
    if missed * rows.total() < _FEWEST_ROWS or share < min(0.2, missed / 2):
        return {}
    if numeric and len(own) == len(usual):
        in_order = list(zip(sorted(own, key=int), sorted(usual, key=int), strict=True))
        if len(own) == 2 or len({int(old) - int(new) for old, new in in_order}) == 1:
            return dict(in_order)
    # New words stand where usual ones are absent, unless sources commonly lack those.
    guess = {label: guess[label] or closest(label, lacked, 0.75) for label in foreign}
    replaced = norm.universal.issuperset(lacked) and len(own) > 1 and len(foreign) <= len(lacked)
    return guess if all(guess.values()) or replaced or (share > 0.95 and len(own) > 1) else {}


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
            options += [
                option("map_labels_in", {s: _to_fill(coding.guess)}) for s in coding.sources
            ]
    if everywhere:
        options.insert(0, option("map_labels", _to_fill(everywhere)))
    guessed = all(all(coding.guess.values()) for coding in codings)
    return "\n".join(
        [
            *lines,
            "If this is what they mean, run again with:"
            if guessed
            else "Say what they mean, by putting a label in the place of each NEW:",
            f"  {' '.join(options[:50])}",
            f"If they really are other classes, add {option('labels_as_given', True)}.",
        ]
    )


def _to_fill(guess: Mapping[str, str | None]) -> dict[str, str]:
    return {old: new or "NEW" for old, new in list(guess.items())[:50]}


def _uses(sources: list[str], labels: Collection[str]) -> str:
    order = sorted(labels, key=lambda label: (int(label) if _is_integer(label) else 0, label))
    return f"  {listing(sources)}: {listing(map(quote, order), 12)}"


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
            cure = f" If it means {quote(meant)}, add {option('map_labels', {label: meant})}."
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
            f"a coarser scale, merge the others' labels to match with {option('map_labels')}."
        )
    return notes
