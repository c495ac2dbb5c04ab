"""Audits built directly, so that each test of the report controls what it must show."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd

from sourcevet._result import (
    VERDICTS,
    Agreement,
    Audit,
    Check,
    ConfusedPair,
    Confusion,
    Dispute,
    Example,
    Finding,
    Kappa,
    Period,
    Region,
    SourceAudit,
    Stretch,
)
from sourcevet._result.wording.phrases import Wording, where

MARKUP = "</script></title></template><img src=x onerror=alert(1)>\"'&amp;{{7*7}}\x1b[31m\u202e"
MARKUP_AS_SHOWN = MARKUP.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


def _everything(found):
    parts = (*found.columns, *found.classes, *found.sources, found.region and where(found.region))
    return f"It shows {found.kind} in {', '.join(map(str, filter(None, parts))) or 'its rows'}."


# Made-up kinds, which say all that a finding holds. The report must cope with any kind.
KINDS = {
    kind: Wording(_everything, action, f"Mend the {kind}." if action != "none" else "")
    for kind, action in {
        "flips": "drop",
        "guesses": "drop",
        "spells": "send_back",
        "pounds": "correct",
        "doubts": "relabel",
        "wobbles": "review",
        "elders": "none",
    }.items()
}


def words(html):
    """The text of a page, with a space between its cells."""
    body = re.sub(r"(?s)<(head|script|template)\b.*?</\1>", "", html)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", re.sub("</?bdi>", "", body))).split())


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
            examples=(Example(300, "dog", "cat"),),
        ),
        source("cinder", "unchecked", 2, 0.5),
        source("dovetail", rows=90, quality=0.88, detectable=0.2),
        source("ember", rows=30, quality=0.92, detectable=0.4),
        classes=("cat", "dog"),
        columns={"weight": "number", "ember_notes": "text"},
        typical_quality=0.9,
        limits=((2, 0.0), (30, 0.6), (200, 0.7), (1000, 0.75)),
        copies=(("acme", "dovetail"),),
        notes=(f"Compare {', '.join(names)}.",),
    )


def spell(start, end, **more):
    early, late = ([str(np.datetime64(day) + shift) for shift in (-4, 4)] for day in (start, end))
    return Finding("spells", 80, period=Period(start, end, tuple(early), tuple(late), **more))


def team():
    """An audit with every part: actions, differences, periods, gold and shared items."""
    months = [f"2024-0{n}-01" for n in range(1, 8)]
    qualities = (0.9, 0.88, 0.4, 0.35, 0.92, 0.9)
    timeline = tuple(map(Stretch, months, months[1:], [40] * 6, qualities))
    region = Region("ember_notes", "is", "fine")
    acme, borealis, cinder, dovetail, ember = vendors().sources
    return replace(
        vendors(),
        sources=(
            replace(acme, findings=(Finding("flips", 160, region=region, effect=2.5),), weight=0.0),
            replace(
                dovetail,
                verdict="lapsed",
                findings=(spell(*months[2:5:2]),),
                timeline=timeline,
                weight=0.67,
                gold_rows=12,
                gold_score=0.75,
                seconds=12.5,
                skipped=0.1,
                examples=(Example(1203, "cat", "dog"),),
            ),
            replace(borealis, findings=(Finding("pounds", 900, columns=("weight",), effect=4.0),)),
            replace(ember, verdict="different", findings=(Finding("elders", 30, {"size": 0.4}),)),
            cinder,
        ),
        findings=(*vendors().findings, Finding("doubts", 55, effect=0.5)),
        agreement=Agreement(
            0.61,
            0.55,
            0.66,
            "nominal",
            400,
            (Kappa("acme", "ember", 30, 0.4, -0.2), Kappa("borealis", "dovetail", 90, 0.9, 0.8)),
            (ConfusedPair("cat", "dog", 120, 1.0),),
        ),
        disputed=(Dispute("photo 17", "cat", 0.52, (("cat", 3), ("dog", 2))),),
    )


def delivery():
    """A check that stops."""
    return Check(
        1322,
        50_000,
        (
            Finding("elders"),
            Finding("unit", 900, {"then": 70.5, "now": 155, "factor": 2.2}, ("weight",)),
        ),
        ((), (Example(300, "dog", None),)),
        (Finding.saying("Class 'emu' has too few rows."),),
        vendors(),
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
        confusions=(Confusion(MARKUP, MARKUP + "!", 5),),
        examples=(Example(0, MARKUP, MARKUP),),
    )
    audit = audit_of(
        bad,
        source("<q>"),
        classes=(MARKUP,),
        columns={MARKUP: "text"},
        copies=((MARKUP, "<q>"),),
        notes=(MARKUP,),
    )
    rows = pd.DataFrame({"file": [MARKUP], "row": [MARKUP], MARKUP: [MARKUP]})
    return replace(audit, task_reason=MARKUP), lambda positions: rows


def crowd(sources, rejected):
    """Many workers of unequal size. The first `rejected` have findings."""
    rng = np.random.default_rng(0)
    confusions = tuple(Confusion("cat", f"dog {n}", 20 - n) for n in range(12))
    findings = {
        "evidence": "Where the majority's rule gives 'cat', it gives 'dog' on 64% of its rows.",
        "findings": (Finding("flips", 10, classes=("cat", "dog"), effect=0.01),),
    }
    found = []
    for n, rows in enumerate(rng.lognormal(4, 1, sources).astype(int) + 1):
        bad, noise = n < rejected, rng.normal() / np.sqrt(rows)
        verdict = "rejected" if bad else "trusted" if rows > 8 else "unchecked"
        quality = float(np.clip((0.35 if bad else 0.85) + 0.3 * noise, 0.05, 0.95))
        more = {"confusions": confusions, **(findings if bad else {})}
        more["detectable"] = min(1, 3 / rows**0.5) if rows > 8 else None
        found.append(source(f"w{n}", verdict, int(rows), quality, **more))
    found.sort(key=lambda each: VERDICTS.index(each.verdict))
    for n, first in enumerate(np.cumsum([0, *(each.rows for each in found[:-1])]).tolist()):
        own = range(first, first + min(found[n].rows, 12))
        found[n] = replace(found[n], examples=tuple(Example(row, "dog", "cat") for row in own))
    limits = tuple((2**n, max(0, 0.8 - 1.2 / 2 ** (n / 2))) for n in range(14))
    return audit_of(*found, typical_quality=0.85, limits=limits)
