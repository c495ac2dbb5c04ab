"""A page for one source tells it nothing of the others."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.audits import audit_of, files_of, source, table_of, team, vendors, words

from sourcevet._result import Confusion, Example, Finding, Region
from sourcevet.report import render
from sourcevet.report._readers import Names

PLACES = [
    "evidence",
    "remark",
    "column",
    "class",
    "region",
    "file",
    "label",
    "heading",
    "item",
    "cell",
    "number",
    "shown",
    "tag",
]
OTHERS = ["birch", "Zoë Quist", "qx7", "40417", 40417, "x_y.labs", "张三", "acme_jr"]
DISGUISES = [
    str,
    str.upper,
    str.title,
    "qa@{}.example".format,
    "Redone{}late".format,
    "{}_ok".format,
]


def planted(other, text, places, relation):
    """The pages for 'acme' of an audit that has `text` in each of `places`."""
    at = {place: text if place in places else f"a {place}" for place in PLACES}
    number = at["number"] if "number" in places else "1.5"
    finding = Finding(
        "flips",
        columns=(at["column"], "size"),
        classes=(at["class"], (at["tag"],)),
        sources=(other,),
        region=Region(at["column"], relation, at["region"]),
    )
    own = source(
        "acme",
        "rejected",
        evidence=at["evidence"],
        columns=(at["column"], "size"),
        findings=() if "evidence" in places else (finding, Finding.saying(at["remark"])),
        confusions=(Confusion(at["class"], (at["tag"],), 3), Confusion("x", at["class"], 2)),
        examples=(Example(0, at["class"], at["class"]),),
    )
    audit = audit_of(own, source(other), classes=(text,), copies=(("acme", other),), notes=(text,))
    cells = {
        "file": f"{at['file']}.csv",
        "row": 2,
        "id": at["item"],
        "size": number,
        "note": at["cell"],
        "text": at["shown"],
        at["column"]: "3",
        at["heading"]: at["label"],
    }
    options = {"label": at["heading"], "item": "id", "show": ["text"], "files": [f"{text}.csv"]}
    options["rows"] = lambda positions: pd.DataFrame([cells])
    whole = render(audit, **options)
    to_save = re.search(r'(?s)class="own">.*?</article>', whole)[0]
    around = re.search(r'(?s)<template id="own-page">.*?</template>', whole)[0]
    return render(audit, only="acme", **options), to_save + around + whole.split("<body")[0]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(OTHERS),
    st.sampled_from(DISGUISES),
    st.sets(st.sampled_from(PLACES), min_size=1),
    st.sampled_from(["<", "is", "holds"]),
)
def test_a_name_planted_anywhere_stays_off_the_page(other, disguise, places, relation):
    for html in planted(other, disguise(str(other)), places, relation):
        assert "acme" in html
        assert str(other).casefold() not in html.casefold()


@pytest.mark.parametrize("place", PLACES)
def test_only_listed_places_reach_the_page_even_where_no_name_is_found(place):
    for html in planted("birch", "the Leeds office", {place}, "is"):
        assert ("Leeds" in html) == (place not in ("region", "cell", "number"))


@pytest.mark.parametrize("audit", [team(), replace(vendors(), camps=(("acme",), ("ember",)))])
@pytest.mark.parametrize("rows", [files_of, table_of])
@pytest.mark.parametrize("name", ["acme", "borealis", "cinder", "dovetail"])
def test_no_other_part_of_the_audit_reaches_it(name, rows, audit):
    html = render(audit, rows=rows(vendors()), only=name, item="id")
    assert [found.source for found in audit.sources if found.source in html] == [name]
    assert ("No majority" in html) == bool(audit.camps)
    assert "<script" not in html


@pytest.mark.parametrize(("value", "shown"), [(-999.0, True), (40417.0, False), ("-999", False)])
def test_a_region_shows_a_number_unless_it_is_an_id(value, shown):
    found = source("a", findings=(Finding("pounds", region=Region("kg", "is", value)),))
    assert (
        bool(re.search("999|417", words(render(audit_of(found, source(40417)), only="a")))) == shown
    )


def test_it_shows_the_item_and_the_numbers_at_issue_but_no_answer_key():
    table = table_of(vendors()).assign(gold="cat", checked_by=7)
    text = words(render(team(), rows=table, only="borealis", item="id"))
    assert "301 dog cat id borealis-item-300 weight 300.5 Row 1" in text
    assert "Not shown: 3 more columns." in text


@pytest.mark.parametrize(
    ("other", "text", "found"),
    [
        ("Zoë Quist", "zoe.quist@example.org", True),
        ("Zoë Quist", "ZoeQuist", True),
        ("birch", "bir\u200bch", True),
        ("w1", "w12.csv", False),
        ("w1", "w12 and w1", True),
        ("w123", "w123.csv", True),
        ("s1", "its 100 rows", False),
        ("UK", "duke", False),
        ("UK", "sent_by_uk2", True),
        (4041, "140417", False),
        (4041, "by4041", True),
        ("a", "a", False),
        (1, "1", False),
    ],
)
def test_what_counts_as_a_name(other, text, found):
    assert Names(["w12", other]).holds(text, but="w12") == found


@pytest.mark.parametrize(
    ("other", "label", "text", "found"),
    [
        ("Eva", "evaluation", "Evaluation.", False),
        ("Eva", "not_relevant", "other, not_relevant", False),
        ("Chris", "ChristmasCard", "ChristmasCard", False),
        ("René", "Renégat", "renégat", False),
        ("Sam", "sample", "sample17", False),
        ("Sam", "sample", "sample of sam", True),
        ("Sam", "sample", "samplesam", True),
        ("Sam", "sample", "samsbatch", True),
        ("Sample Labs", "sample", "sample labs", True),
        *(("Eva", label, label, True) for label in ("eva", "Eva's", "eva2", "askEva", "EVANotes")),
        ("Zoë Quist", "askZoeQuist", "askZoeQuist", True),
        ("张三", "请问张三", "请问张三", True),
    ],
)
def test_a_word_of_the_labels_names_nobody_by_chance(other, label, text, found):
    assert Names([other], [label]).holds(text) == found


@pytest.mark.parametrize("further", [0, 50])
def test_a_teammates_name_hides_no_shared_label(further):
    mixed = (Confusion("sample", "evaluation", 9), Confusion("sample", "ask Eva", 2))
    kim = source("Kim", "rejected", confusions=mixed)
    others = (source(name, confusions=() if further else mixed) for name in ("Eva", "Sam"))
    classes = ("ask Eva", "evaluation", "sample", *map(str, range(further)))
    audit = audit_of(kim, *others, classes=classes)
    text = words(render(audit, only="Kim"))
    assert ("evaluation" in text, "sample" in text, "ask Eva" in text) == (True, True, False)
