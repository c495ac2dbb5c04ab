"""What the report says, read from its HTML."""

import re
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.audits import (
    MARKUP_AS_SHOWN,
    audit_of,
    crowd,
    delivery,
    files_of,
    source,
    table_of,
    team,
    vendors,
    words,
)

from sourcevet import Audit, Check, InputError
from sourcevet._result import Confusion, Example
from sourcevet.report import _page, inline, render


def elements(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, attributes))
    parser.feed(html)
    return found


def part(html, name):
    return words(re.search(rf'(?s)<(\w+) id="{name}".*?</\1>', html)[0])


def test_it_opens_with_the_conclusion_and_the_actions_by_their_cost():
    audit = team()
    html = render(audit)
    assert words(html).startswith(
        f"Data audit 1 of 5 sources contradicts the majority {audit.conclusion}"
    )
    assert re.search(r'<section id="(\w+)"', html)[1] == "actions"
    assert re.search(
        "Correct weight in borealis 900 rows, about 4.0 points .* Mend the pounds. "
        "Drop acme 200 rows, about 2.5 points .* Relabel the doubtful rows 55 rows, .* "
        "Send back the rows of dovetail from 2024-03-01 to 2024-05-01 80 rows",
        part(html, "actions"),
    )
    assert "doubts" not in part(html, "notes")


def test_it_says_which_data_label_day_and_version():
    html = render(vendors(), files=[Path("/home/me/a.csv"), "/home/me/b.csv"], label="pet")
    made = f"{date.today()} with sourcevet {version('sourcevet')}"
    assert part(html, "origin") == f"Data: a.csv, b.csv. Label: pet. Made on {made}."
    assert part(render(vendors(), files="a.csv", only="acme"), "origin") == f"Made on {made}."


def test_every_source_has_a_page_and_every_link_leads_somewhere():
    html = render(team())
    tags = [dict(attributes) | {"": tag} for tag, attributes in elements(html)]
    ids = [tag["id"] for tag in tags if "id" in tag and tag["id"] not in ("origin", "guide")]
    links = {tag["href"][1:] for tag in tags if tag[""] == "a"}
    assert len(set(ids)) == len(ids)
    assert {f"source-{n}" for n in range(1, 6)} <= links <= {*ids, "guide"}
    for n, found in enumerate(team().sources, 1):
        assert re.search(rf'(?s)id="source-{n}".*?<h1><bdi>(\w+)', html)[1] == found.source


def test_a_sources_page_has_its_figures_and_its_periods():
    text = words(render(team(), only="dovetail"))
    assert "Weight 0.67 in training Gold score 0.75 on 12 known answers Seconds 12.5" in text
    assert "Skipped 10%" in text
    assert "Shaded: from 2024-03-01 to 2024-05-01." in text


def test_shared_items_get_agreement_confused_classes_and_disputes():
    text = part(render(team()), "agreement")
    for expected in ("0.61 (0.55 to 0.66", "cat and dog 120 100%", "acme and ember 30 40% -0.20"):
        assert expected in text
    assert re.search("photo 17 cat .3 ; dog .2 cat 52%", text)
    assert 'id="agreement"' not in render(vendors())


def test_the_coefficients_beside_alpha_are_shown_where_there_are_any():
    assert "AC1" not in render(team())
    agreement = replace(team().agreement, raw=0.9, fleiss_kappa=0.6, gwet_ac1=0.87)
    text = part(render(replace(team(), agreement=agreement)), "agreement")
    assert "90%, Fleiss' kappa 0.60 and Gwet's AC1 0.87. Where one class dominates" in text


def test_a_check_says_stop_and_why():
    check = delivery()
    text = words(render(check, rows=files_of(vendors()), files="new.csv", against="old"))
    assert text.startswith(f"Delivery check Stop this delivery {check.conclusion}")
    for expected in (
        "Data: new.csv. Accepted data: old.",
        "weight: then 70.5, now 155. In 900 of 1,322 new rows.",
        "102 dog weight 300.5",
        "could not be checked Class 'emu'",
        "do not stop it It shows elders",
        "Left out: acme.",
    ):
        assert expected in text


def test_a_check_with_only_harmless_findings_passes():
    check = Check(5, 100, delivery().findings[:1])
    assert "This delivery passes" in check._repr_html_()
    with pytest.raises(InputError, match="no page for one source"):
        render(check, only="acme")


def test_an_audit_of_format_1_is_shown_whole():
    audit = Audit.from_json((Path(__file__).parents[1] / "audit_format_1.json").read_text())
    html = render(audit)
    assert f"Drop b 100 rows b : {audit['b'].evidence}" in part(html, "actions")
    for found in audit.sources:
        own = words(render(audit, only=found.source))
        assert found.evidence in own
        assert all(f" {row + 1} {given} {rule} " in own for row, given, rule in found.examples)


@pytest.mark.parametrize(
    ("verdicts", "headline"),
    [
        ("trusted trusted unchecked", "No source was found to contradict the majority"),
        ("trusted unchecked unchecked", "No source is rejected, but little could be checked"),
        ("lapsed trusted trusted", "1 of 3 sources had a bad period"),
        ("rejected rejected trusted", "2 of 3 sources contradict the majority"),
    ],
)
def test_the_headline_claims_no_more_than_was_found(verdicts, headline):
    audit = audit_of(*(source(n, verdict) for n, verdict in enumerate(verdicts.split())))
    assert f"<h1>{headline}</h1>" in render(audit)


def test_a_finding_has_evidence_disagreements_and_rows_with_their_file():
    audit = vendors()
    text = words(render(audit, rows=files_of(audit)))
    assert "acme Rejected It labels 80% of cats 'dog'." in text
    assert "Quality 0.20 0.15 to 0.25 Rows 200" in text
    assert "Label given Expected Rows dog cat 120 cat dog 40 Rows to check, in acme.csv" in text
    assert "9 dog cat id acme-item-7 weight 7.5 5 cat dog id acme-item-3 weight 3.5" in text
    assert "in borealis.csv Row Label given Expected 102 dog cat weight 300.5 id" in text
    assert "Columns in which it differs: weight." in text


def test_rows_from_several_files_each_name_theirs():
    rows = pd.DataFrame({"file": ["/home/me/May/a.csv", "/home/me/may/a.csv"], "row": [12, 2]})
    text = words(render(vendors(), rows=lambda positions: rows, only="acme"))
    assert "12 of May/a.csv dog cat 2 of may/a.csv cat dog" in text


@pytest.mark.parametrize("path", ["/acme or ember/a.csv", r"C:\acme or ember\a.csv"])
def test_the_senders_folders_stay_out_of_the_page(path):
    rows = pd.DataFrame({"file": path, "row": [12, 2]})
    html = render(vendors(), rows=lambda positions: rows, only="acme")
    assert "Rows to check, in a.csv" in words(html)
    assert "ember" not in html


def test_the_rows_are_asked_for_once_and_only_where_needed():
    audit, calls = vendors(), []

    def rows(positions):
        calls.append(positions)
        return files_of(audit)(positions)

    for only in (None, "borealis", "ember"):
        render(audit, rows=rows, only=only)
    assert calls == [[7, 3, 300], [300]]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_users_table_is_read_by_position(convert):
    audit = vendors()
    text = words(render(audit, rows=convert(table_of(audit))))
    assert "8 dog cat id acme-item-7 weight 7.5" in text
    assert "Row 1 is the first row of data" in text


def test_an_index_and_columns_named_like_ours_are_shown_as_values():
    audit = vendors()
    table = pd.DataFrame({"row": 5, "file": "a.png", "x": 0.5}, index=["same"] * audit.rows)
    assert "8 dog cat index same row 5 file a.png x 0.5" in words(render(audit, rows=table))


def test_a_wide_table_shows_the_columns_that_tell_most():
    columns = {f"x{n}": "number" for n in range(100)}
    audit = replace(vendors(), columns={**columns, "weight": "number"})
    table = pd.DataFrame(1, range(audit.rows), list(columns)).join(table_of(audit))
    text = words(render(audit, rows=table))
    assert re.search(r"301 dog cat weight 300.5 id borealis-item-300 (x\d 1 ){10}Row 1", text)
    assert "Not shown: 91 more columns." in text


def test_cells_of_any_type_are_shown():
    audit = vendors()
    table = pd.DataFrame(
        {
            "when": pd.Timestamp("2020-01-02"),
            "count": pd.array([None] * 4 + [2**60 + 1] * (audit.rows - 4), dtype="Int64"),
            "kind": pd.Categorical(["a"] * audit.rows),
            "text": "two\nlines",
            "vector": [np.arange(2)] * audit.rows,
            "blank": "",
        }
    )
    text = words(render(audit, rows=table))
    assert f"when 2020-01-02 00:00:00 count {2**60 + 1} kind a text two lines vector [0 1]" in text
    assert "count (empty)" in text
    assert "blank" not in text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (table_of(vendors())[200:], "has 1,122 rows, but the audited table had 1,322"),
        (np.zeros((1322, 2)), "as a data frame"),
        (lambda positions: table_of(vendors()).iloc[positions], "'file' and 'row'"),
        (lambda positions: files_of(vendors())(positions[1:]), "one row for each position"),
    ],
)
def test_rows_that_may_not_be_the_audited_ones_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        render(vendors(), rows=rows)


def test_regression_shows_ranges_and_rounded_numbers():
    found = source(
        "a",
        "rejected",
        confusions=(Confusion("under 10", "20 to 30", 4),),
        examples=(Example(0, 1234567.0, 0.123456789),),
    )
    text = words(render(replace(audit_of(found), task="regression")))
    assert "20 to 30 under 10 4" in text
    assert "1 1234567 0.1235" in text


def test_it_says_what_could_not_have_been_detected():
    sizes = [(2, None), (40, 0.5), (50, 0.3), (60, 0.4), (70, None), (80, 0.2), (5000, 0.002)]
    kept = (source(rows, rows=rows, detectable=share) for rows, share in sizes)
    assert (
        "unnoticed 2 rows 1 Any share "
        "40 to 80 rows 5 Typically up to 40%; any share for 1 source "
        "5,000 rows 1 Typically up to 1%"
    ) in words(render(audit_of(source("bad", "rejected", 45, detectable=0.4), *kept)))


def test_notes_copies_missing_rows_and_kinds_are_told():
    text = words(render(replace(vendors(), missing_labels=1200, missing_sources=1)))
    for expected in (
        "Compare acme, borealis",
        "Group 1 (2 sources): acme , dovetail",
        "1,200 rows with no label, and 1 row with no source.",
        "Classes cat, dog",
        "Read as numbers weight",
    ):
        assert expected in text


def test_without_a_majority_it_names_the_camps_and_keeps_nothing():
    sources = (source(name, "unchecked") for name in "abcd")
    text = words(render(audit_of(*sources, camps=(("a", "b"), ("c", "d")))))
    assert "Camp 1 (2 sources): a , b Camp 2 (2 sources): c , d" in text
    assert "What to do" not in text


def test_a_bare_audit_draws_and_claims_only_what_it_has():
    html = render(replace(audit_of(source("a", "rejected"), source("b")), method="exact"))
    assert 'id="funnel"' in html
    assert "dashed line" not in html
    assert "This audit gives no estimate" in html


@pytest.mark.parametrize(
    "audit", [team(), delivery(), audit_of(source("a", "unchecked", quality=np.nan))]
)
def test_an_audit_read_from_json_gives_the_same_report(audit):
    assert render(audit.from_json(audit.to_json())) == render(audit)


def test_a_renamed_label_is_quoted_as_it_was_written():
    table = table_of(vendors()).assign(pet=["Cat"] * 4 + ["hound"] * 1318)
    text = words(render(vendors(), rows=table, label="pet", only="acme"))
    assert "8 hound read as dog cat 4 Cat dog" in text


def test_ids_that_are_falsy_or_print_alike_stay_apart():
    audit = audit_of(source(0, evidence="The number."), source("0", evidence="The text."))
    assert "The number." in render(audit, only=0)
    assert "The text." not in render(audit, only=0)


@pytest.mark.parametrize(
    ("only", "hint"),
    [("acne", "Did you mean 'acme'"), ("7", "with its type, as 7"), ("zzz", "are acme and 7")],
)
def test_an_unknown_source_gets_a_hint(only, hint):
    with pytest.raises(InputError, match=hint):
        render(audit_of(source("acme"), source(7)), only=only)


def page_with(text):
    found = source(
        "a" + text,
        "rejected",
        evidence=text,
        columns=(text,),
        confusions=(Confusion(text, text + "!", 1),),
        examples=(Example(0, text, text),),
    )
    audit = audit_of(found, notes=(text,), classes=(text,), columns={text: "text"})
    rows = pd.DataFrame([[text + ".csv", 2, "v" + text]], dtype=object)
    rows.columns = pd.Index(["file", "row", text], dtype=object)
    return render(audit, rows=lambda positions: rows)


@settings(max_examples=60)
@given(st.text(st.sampled_from("<>/\"'&=\x00\x1b\x9b\r\u202e\ud800") | st.characters(), max_size=8))
def test_no_text_changes_the_structure_or_reaches_a_terminal(text):
    html = page_with(text)
    # A chart leaves out a name that is too long to fit.
    uncharted = (re.sub(r"(?s)<figure.*?</figure>", "", each) for each in (html, page_with("")))
    assert elements(next(uncharted)) == elements(next(uncharted))
    assert html.replace("\n", "").isprintable()


def test_markup_is_escaped_in_a_notebook_too():
    found = elements(inline(audit_of(source("a"), camps=((MARKUP_AS_SHOWN,),))))
    assert [tag for tag, _ in found] == ["div", "p", "iframe"]


def test_long_text_is_cut():
    assert len(page_with("x" * 1_000_000)) < 50_000


def test_the_page_stops_growing_and_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(_page, "FILE", _page.Room(pages=200, plain=9))
    small, large = (render(crowd(sources, sources // 3)) for sources in (2_000, 20_000))
    assert len(large) < 1.5 * len(small)
    assert "the worst 200 of the 20,000 sources" in large
    assert "Drop 6,666 sources" in large
