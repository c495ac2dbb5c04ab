import json

import pandas as pd
import pytest

from sourcevet import InputError
from sourcevet.files import read_sources

ROWS = "source,item,label\na,01,yes\nb,01,no\na,2,no\nb,2,no\n"


@pytest.fixture
def gold(read, write):
    def gold(known, rows=ROWS, **options):
        return read(rows, item="item", gold=write("gold.csv", known), **options).gold.to_dict()

    return gold


@pytest.mark.parametrize(
    "known",
    [
        "item,truth\n01,YES \n2,\n",
        "answer;Item\nyes;01\nyes;01\nno;1\n",
        "task,verdict\n01,Y\n2,n/a\n",
        "id,text,label,gold\n01,a,no,yes\n",
    ],
)
def test_a_file_of_gold_is_spelled_and_mapped_like_the_labels(gold, known):
    assert gold(known, map_labels={"Y": "yes"}) == {"01": "yes"}


def test_gold_follows_the_task(gold):
    numbered = ROWS.replace("yes", "1").replace("no", "0")
    assert repr(gold("item,gold\n2,1.0\n01,\n", numbered)) == "{'2': 1}"
    assert gold("item;gold\n2;1,5\n", numbered, task="regression") == {"2": 1.5}
    assert gold("item,gold\n2,3\n", numbered, task="ordinal") == {"2": 3}
    tags = ROWS.replace("yes", "\"['yes', 'no']\"")
    known = 'item,gold\n2,"YES, no"\n01,[]\n3,\n'
    assert gold(known, tags) == {"2": ("no", "yes"), "01": ()}


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ("item,gold\n01,yes\n01,no\n", "'01' has more than one gold label"),
        ("item,gold\n1,yes\n", "no gold label for any of the items"),
        ("item,gold\n01,maybe\n", "No source gives the gold label 'maybe'"),
        ("01,yes\n2,no\n", "must have a header"),
        ("item,a,b\n01,yes,no\n", "'gold'"),
    ],
)
def test_gold_that_does_not_fit_is_refused(gold, known, message):
    with pytest.raises(InputError, match=message):
        gold(known)


def test_gold_may_be_a_class_that_no_source_gives(gold):
    assert gold("item,gold\n01,maybe\n", labels_as_given=True) == {"01": "maybe"}


def test_a_column_of_gold_or_times_is_no_feature(read):
    rows = "source,item,label,Known,day\na,1,x,y,31/01/2024\nb,1,y,,01/02/2024\n"
    data = read(rows, item="item", gold="known", time="day")
    assert (data.gold.to_dict(), data.X.shape) == ({"1": "y"}, (2, 0))
    assert data.times.tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]
    assert data.kept([False, True])["day"].tolist() == ["2024-02-01"]
    with pytest.raises(InputError, match=r"neither a file nor a column.*'Known'"):
        read(rows, item="item", gold="knwn")
    with pytest.raises(InputError, match="`item`"):
        read(rows, gold="known")
    with pytest.raises(InputError, match="must hold dates"):
        read(rows, time="known")


def test_a_file_of_gold_among_the_deliveries_is_no_source(write):
    write("in/a.csv", "item,label\n1,x\n2,y\n"), write("in/known.csv", "item,label\n1,y\n")
    data = read_sources("in", label="label", item="item", gold="in/known.csv")
    assert (data.source_ids, data.gold.to_dict()) == (["a"], {"1": "y"})


def test_a_tools_own_ground_truth_is_gold_unless_it_is_overruled(read, write):
    def task(item, *labels):
        results = ([{"from_name": "q", "type": "", "value": {"choices": [y]}}] for y in labels)
        done = [{"completed_by": 1, "ground_truth": True, "result": each} for each in results]
        return {"id": item, "data": {}, "annotations": done}

    export = json.dumps([task(1, "x"), task(2, "y"), task(3, "x", "y")])
    assert read(export, label=None, source=None).gold.to_dict() == {"1": "x", "2": "y"}
    data = read(export, label=None, source=None, gold=write("gold.csv", "id,q\n1,y\n"))
    assert data.gold.to_dict() == {"1": "y", "2": "y"}
