import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sourcevet import InputError, files
from sourcevet._errors import options_spelled
from sourcevet.cli._flags import as_flag
from sourcevet.files._vocabulary import check_vocabulary

YES_NO = "yes no " * 10
BITS = "0 1 " * 10


@pytest.fixture
def read_labels(read):
    """Read each source's labels, given with spaces between them."""

    def read_labels(*labels, **options):
        rows = [f"{'abcde'[at]}\t{x}" for at, some in enumerate(labels) for x in some.split()]
        return read("\n".join(["source\tlabel", *rows]).replace("_", " "), **options)

    return read_labels


def test_spelling_makes_no_new_class(read_labels):
    words = read_labels(YES_NO, YES_NO, "YES_ No. " * 10)
    assert words.y.tolist() == ["yes", "no"] * 30
    assert "'YES' as 'yes'" in words.notes[0]
    assert read_labels(BITS, "0.0 1.0 " * 10, "0,0 +1 " * 10).y.tolist() == [0, 1] * 30


def test_letters_in_both_cases_are_classes_if_most_sources_use_both(read_labels):
    assert read_labels(*["a A b B c C"] * 3).y.nunique() == 6
    assert read_labels("a b c", "a b c", "A B C").y.nunique() == 3
    assert read_labels(*["y Y n N"] * 3).y.nunique() == 2


def test_a_mark_for_missing_is_said_and_can_be_made_a_class(read_labels):
    data = read_labels("cat NA ? dog")
    assert data.y.fillna("").tolist() == ["cat", "", "", "dog"]
    assert "'NA' and '?' as missing, in 2 rows" in data.notes[0]
    assert read_labels("EU NA", map_labels={"NA": "America"}).y.tolist() == ["EU", "America"]


@pytest.mark.parametrize(
    ("labels", "option"),
    [
        ((YES_NO, YES_NO, "Y N " * 10), "--map-labels N=no,Y=yes"),
        ((YES_NO, YES_NO, BITS), "--map-labels 0=no,1=yes"),
        ((YES_NO, YES_NO, "yes no Y N " * 10), "--map-labels N=no,Y=yes"),
        ((BITS, "true false " * 10, YES_NO), "--map-labels false=0,true=1,no=0,yes=1"),
        ((BITS, BITS, "1 2 " * 10), "--map-labels-in c 1=0,2=1"),
        ((BITS, BITS, "-1 1 " * 10), "--map-labels-in c -1=0,1=1"),
        ((BITS, BITS, "0 1 2 3 " * 9, "0 1 2 3 " * 9), "--map-labels 2=1,3=1"),
        ((YES_NO, YES_NO, "yess no " * 10), "--map-labels yess=yes"),
        (("cat dog " * 10, "cat dog " * 10, "cat hound " * 10), "--map-labels hound=NEW"),
        ((YES_NO, YES_NO, "good bad " * 10), "--map-labels bad=NEW,good=NEW"),
    ],
)
def test_another_coding_is_said_with_the_option_that_maps_it(read_labels, labels, option):
    with options_spelled(as_flag), pytest.raises(InputError, match="not use the same") as refusal:
        read_labels(*labels)
    assert f"\n  {option}\n" in str(refusal.value)
    assert read_labels(*labels, labels_as_given=True).y.nunique() > 2


@pytest.mark.parametrize(
    "labels",
    [
        (YES_NO, YES_NO, "yes " * 30),
        ("a b c " * 10, "a b c " * 10, "a b " * 20),
        ("a b c " * 10, "a b c " * 10, "a b " * 20, "a b " * 20),
        ("a b " * 20, "a b " * 20, "a b c d " * 10),
        ("0 1 2 " * 10, BITS, BITS),
        ("a b c " * 10, "a b c " * 10, "a b " * 20, "a b d " * 10),
        (YES_NO, YES_NO, YES_NO + "yse noo"),
    ],
)
def test_a_missing_class_or_a_typo_does_not_stop_the_work(read_labels, labels):
    assert read_labels(*labels).y.tolist() == [
        int(x) if x.isdigit() else x for x in " ".join(labels).split()
    ]


def test_a_typo_is_pointed_out(read_labels):
    (note,) = read_labels(YES_NO, YES_NO, YES_NO + "yess").notes
    assert "'yess' comes only from c (1 row)" in note
    assert note.endswith("add `map_labels={'yess': 'yes'}`.")


def test_a_coarser_scale_is_pointed_out(read_labels):
    (note,) = read_labels("0 1 2 3 " * 20, "0 1 2 3 " * 20, BITS * 4).notes
    assert "Only two of the 4 usual labels come from c" in note


def test_sources_that_share_their_classes_are_never_stopped():
    rng = np.random.default_rng(0)
    for _ in range(150):
        shares = rng.dirichlet(np.full(rng.choice([2, 3, 5, 10, 100]), rng.choice([0.3, 3])))
        sizes = rng.lognormal(3, 1.3, rng.choice([3, 4, 10, 50])).astype(int) + 1
        sources = pd.Series(np.repeat(np.arange(len(sizes)), sizes).astype(str))
        y = pd.Series(rng.choice(len(shares), len(sources), p=shares))
        assert len(check_vocabulary(y, sources, strict=True)) <= 6


def test_a_map_applies_once_and_a_sources_own_comes_first(read_labels):
    data = read_labels(
        "0 1", "1.0 2", "N 1", map_labels={"n": "0"}, map_labels_in={"b": {"1": "0", "2": "1"}}
    )
    assert data.y.tolist() == [0, 1] * 3
    assert data.kept([True] * 6)["label"].tolist() == ["0", "1", "1.0", "2", "N", "1"]


def test_a_map_that_does_nothing_is_said(read_labels):
    assert read_labels(BITS, map_labels={"7": "1"}).notes == ("No source has label '7' to map.",)
    with pytest.raises(InputError, match="no source 'aa'"):
        read_labels(BITS, map_labels_in={"aa": {"0": "1"}})


LABELS = st.text("a1,=<>\\'\" $", min_size=1).filter(lambda text: text == text.strip())


@given(st.dictionaries(LABELS, LABELS, min_size=1, max_size=3))
def test_a_suggested_map_can_be_pasted_into_a_shell(renames):
    _, word = shlex.split(as_flag("map_labels", renames))
    assert files.parse_label_map(word) == renames


def test_maps_as_people_type_them():
    assert files.parse_label_map("<=50K=low, unsure=") == {"<=50K": "low", "unsure": ""}
    with pytest.raises(InputError, match="OLD=NEW"):
        files.parse_label_map("yes")


def test_amounts_are_regression_in_spite_of_a_stray_word(read_labels):
    data = read_labels("1,5 2,5 3,25", "4.5 5.5", "6 oops")
    assert data.task == "regression"
    assert data.y.fillna(0).tolist() == [1.5, 2.5, 3.25, 4.5, 5.5, 6, 0]
    assert "'oops', at data.csv line 8" in data.notes[0]
    with pytest.raises(InputError, match="most of those of 'c' are not, such as 'high'"):
        read_labels("1.5 2.5", "3.5 4.5", "high low " * 5)


def test_the_task_can_be_given(read_labels):
    assert read_labels("1 2 3", task="regression").y.dtype == float
    assert read_labels("1.5 2.5 3.5", task="classification").task == "classification"
    with pytest.raises(InputError, match="must be numbers"):
        read_labels(YES_NO, task="regression")


def test_abstentions_are_asked_about_and_either_answer_is_taken(read_labels):
    rules = ["0 -1 " * 10, "1 -1 " * 10, "0 1 -1 " * 10]
    with pytest.raises(InputError, match=r"'-1', in 30 of 70 rows.*map_labels"):
        read_labels(*rules)
    assert set(read_labels(*rules, map_labels={"-1": ""}).y.dropna()) == {0, 1}
    assert set(read_labels(*["0 1 -1 " * 9] * 3, map_labels={"-1": "-1"}).y) == {-1, 0, 1}


def test_a_class_called_none_is_never_lost(read_labels):
    with pytest.raises(InputError, match="'None'"):
        read_labels("None Mild Severe")
    for said in ({"map_labels": {"None": "None"}}, {"labels_as_given": True}):
        assert read_labels("None Mild Severe", **said).y.tolist() == ["None", "Mild", "Severe"]
    assert read_labels("0 1 None nan").y.tolist() == [0, 1, pd.NA, pd.NA]


def test_a_code_among_amounts_is_missing_and_said(read_labels):
    data = read_labels("1.5 2.5 -999 3.5", "2.0 -999.0 3.25")
    assert data.y.isna().tolist() == [False, False, True, False, False, True, False]
    assert "'-999' as missing, in 2 rows" in data.notes[0]


def test_grades_are_numbers_or_are_given_an_order(read_labels):
    data = read_labels("-1 0 1", task="ordinal")
    assert (data.task, data.y.tolist(), data.y.dtype) == ("ordinal", [-1, 0, 1], "int64")
    with pytest.raises(InputError, match=r"'low'.*map_labels"):
        read_labels("low high", task="ordinal")
    order = {"low": "1", "high": "2"}
    assert read_labels("Low high", task="ordinal", map_labels=order).y.tolist() == [1, 2]


def test_tags_are_mapped_and_respelled_one_by_one(read_labels):
    data = read_labels(
        "['b','a'] ['a'] []", "['A','bee'] nan ['junk']", map_labels={"bee": "b", "junk": ""}
    )
    assert data.task == "multilabel"
    assert data.y.tolist() == [("a", "b"), ("a",), (), ("a", "b"), None, ()]


def test_real_lists_are_tags(write):
    rows = pd.DataFrame({"source": ["a", "b", "b"], "label": [[7, 3], None, [3]]})
    rows.to_parquet("rows.parquet")
    rows.to_json("rows.jsonl", orient="records", lines=True)
    for name in ("rows.parquet", "rows.jsonl"):
        data = files.read_sources(name, label="label", source="source")
        assert data.y.tolist() == [(3, 7), None, (3,)]
