"""`read_delivery`: new files, read as the accepted ones were."""

import pandas as pd
import pytest

from sourcevet import InputError, files

OLD = "site,day,size,ripe\na,13/02/2025,1.5,yes\nb,14/02/2025,2.5,no\n"


@pytest.fixture
def deliver(write):
    def deliver(new, **options):
        return files.read_delivery(write("new.csv", new), write("old.csv", OLD), **options)

    return deliver


@pytest.mark.parametrize("new", ["site,size\nc,3 \n", "Export\n\nSite,size,ripe\nc,3,\n"])
def test_without_a_label_there_is_no_y(deliver, new):
    new, old = deliver(new, source="site", ignore=["ripe", "day"])
    assert (new.y, old.y) == (None, None)
    assert (new.X.to_dict("list"), old.kinds) == ({"size": [3]}, {"size": "number"})
    assert new.sources.tolist() == ["c"]
    assert old.summary()[1].startswith("No labels")
    assert list(old.kept([True, False])["ripe"]) == ["yes"]


def test_a_label_that_is_not_named_is_a_column_like_any_other(deliver):
    new, old = deliver("site,day,size\n")
    assert set(old.X) - set(new.X) == {"ripe"}


def test_accepted_files_without_labels_may_overlap(write):
    rows = "site,size\n" + "".join(f"a,{n}\n" for n in range(50))
    accepted = [write("monday.csv", rows), write("tuesday.csv", rows + "a,50\n")]
    _, old = files.read_delivery(write("new.csv", rows), accepted, source="site")
    assert old.X["size"].tolist() == list(range(51))


@pytest.mark.parametrize(
    "option", [{"task": "ordinal"}, {"gold": "ripe"}, {"map_labels": {"y": "yes"}}]
)
def test_an_option_about_labels_needs_them(deliver, option):
    with pytest.raises(InputError, match="Name the column of labels"):
        deliver(OLD, **option)


def test_new_times_are_read_as_the_accepted_ones_were(deliver):
    new, _ = deliver("Day,size,ripe\n01/03/2025,3,no\nsoon,4,no\n", label="ripe", time="day")
    assert new.times.tolist() == [pd.Timestamp("2025-03-01"), pd.NaT]
    assert "1 cell without a date" in new.notes[0]
    assert list(new.X) == ["size"]


@pytest.mark.parametrize("new", ["size,ripe\n3,no\n", "day,size,ripe\n"])
def test_new_rows_may_have_no_times(deliver, new):
    assert deliver(new, label="ripe", time="day")[0].times is None
