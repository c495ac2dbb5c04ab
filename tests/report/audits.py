"""Audits built directly, so that each test of the report controls what it must show."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sourcevet._result import VERDICTS, Audit, Confusion, Example, SourceAudit

MARKUP = "</script></title></template><img src=x onerror=alert(1)>\"'&amp;{{7*7}}\x1b[31m\u202e"
MARKUP_AS_SHOWN = MARKUP.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


def source(name, verdict="trusted", rows=100, quality=0.9, **more):
    more.setdefault("evidence", f"It agrees with the majority's rule on {quality:.0%} of its rows.")
    return SourceAudit(name, rows, verdict, quality, quality - 0.05, quality + 0.05, **more)


def audit_of(*sources, **more):
    notes = map(Finding.saying, more.pop("notes", ()))
    return Audit(sources, "default", "classification", "the labels are words", 0.05, **more).noting(
        *notes
    )


def vendors():
    """Five vendors, each of whose names occurs in every part of an audit that can hold one."""
    names = ("acme", "borealis", "cinder", "dovetail", "ember")
    return audit_of(
        source(
            "acme",
            "rejected",
            200,
            0.2,
            evidence="It labels 80% of cats 'dog'.",
            position=(3, 0),
            confusions=(
                Confusion("dog", "cat", 40),
                Confusion("cat", "cat", 40),
                Confusion("cat", "dog", 120),
            ),
            examples=(Example(7, "dog", "cat"), Example(3, "cat", "dog")),
        ),
        source(
            "borealis",
            "different",
            1000,
            0.8,
            detectable=0.04,
            columns=("weight",),
            position=(0, 1),
            examples=(Example(300, "dog", "cat"),),
        ),
        source("cinder", "unchecked", 2, 0.5, position=(0, -1)),
        source("dovetail", rows=90, quality=0.88, detectable=0.2, position=(-1, 0)),
        source("ember", rows=30, quality=0.92, detectable=0.4, position=(-1, 0.5)),
        classes=("cat", "dog"),
        columns={"weight": "number", "ember_notes": "text"},
        typical_quality=0.9,
        limits=((2, 0.0), (30, 0.6), (200, 0.7), (1000, 0.75)),
        copies=(("acme", "dovetail"),),
        notes=(f"Compare {', '.join(names)}.",),
    )


def table_of(audit):
    """A table of the audit's sources, one after another. Only ember fills its own column."""
    names = np.repeat([s.source for s in audit.sources], [s.rows for s in audit.sources])
    return pd.DataFrame(
        {
            "id": [f"{name}-item-{n}" for n, name in enumerate(names)],
            "weight": np.arange(len(names)) + 0.5,
            "ember_notes": np.where(names == "ember", "fine", None),
        }
    )


def files_of(audit):
    """A row lookup as if each source had sent a file, with its header on line 1."""
    table = table_of(audit)
    file = table["id"].str.split("-item").str[0] + ".csv"
    table.insert(0, "row", table.groupby(file).cumcount() + 2)
    table.insert(0, "file", file)
    return lambda positions: table.iloc[positions]


def full_of_markup():
    """An audit and its rows, with markup and escape codes wherever a stranger's text can go."""
    bad = source(
        MARKUP,
        "rejected",
        evidence=MARKUP,
        columns=(MARKUP,),
        position=(1, 1),
        confusions=(Confusion(MARKUP, MARKUP + "!", 5),),
        examples=(Example(0, MARKUP, MARKUP),),
    )
    audit = audit_of(
        bad,
        source("<b>", position=(0, 0)),
        classes=(MARKUP,),
        columns={MARKUP: "text"},
        copies=((MARKUP, "<b>"),),
        notes=(MARKUP,),
    )
    rows = pd.DataFrame({"file": [MARKUP], "row": [MARKUP], MARKUP: [MARKUP]})
    return replace(audit, task_reason=MARKUP), lambda positions: rows


def crowd(sources, rejected):
    """Many workers of unequal size. The first `rejected` have findings."""
    rng = np.random.default_rng(0)
    findings = {
        "evidence": "Where the majority's rule gives 'cat', it gives 'dog' on 64% of its rows.",
        "confusions": tuple(Confusion("cat", f"dog {n}", 20 - n) for n in range(12)),
        "examples": tuple(Example(n, "dog", "cat") for n in range(12)),
    }
    found = []
    for n, rows in enumerate(rng.lognormal(4, 1, sources).astype(int) + 1):
        bad, noise = n < rejected, rng.normal(size=3) / np.sqrt(rows)
        verdict = "rejected" if bad else "trusted" if rows > 8 else "unchecked"
        quality = float(np.clip((0.35 if bad else 0.85) + 0.3 * noise[0], 0.05, 0.95))
        more = {"position": (bad + noise[1], noise[2]), **(findings if bad else {})}
        more["detectable"] = min(1, 3 / rows**0.5) if rows > 8 else None
        found.append(source(f"w{n}", verdict, int(rows), quality, **more))
    found.sort(key=lambda each: VERDICTS.index(each.verdict))
    limits = tuple((2**n, max(0, 0.8 - 1.2 / 2 ** (n / 2))) for n in range(14))
    return audit_of(*found, typical_quality=0.85, limits=limits)
