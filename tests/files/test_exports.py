import io
import json

import numpy as np
import pandas as pd
import pytest

from sourcevet import InputError, files

# An item, a source, a label (None for a skip) and the seconds spent.
ANSWERS = [
    (7, "ann", "good", 4),
    (7, "bob", "bad", 9),
    (8, "ann", "bad", 6),
    (8, "bob", None, 1),
    (9, "bob", "good", 3),
]
GIVEN = [(str(item), who, label) for item, who, label, _ in ANSWERS if label]
WHEN = pd.Timestamp("2025-03-04 10:11:12")


def by_item():
    return [(item, [each for each in ANSWERS if each[0] == item]) for item in (7, 8, 9, 10)]


def result(name="mood", **value):
    return {"from_name": name, "to_name": "text", "type": list(value)[-1], "value": value}


def label_studio(results=lambda label: [result(choices=[label])], truth=()):
    tasks = [
        {
            "id": item,
            "data": {"text": f"review {item}"},
            "annotations": [
                {
                    "completed_by": {"id": 1, "email": who},
                    "result": results(label) if label else [],
                    "was_cancelled": not label,
                    "ground_truth": (item, who) in truth,
                    "created_at": "2025-03-04T11:11:12+01:00",
                    "lead_time": seconds,
                }
                for _, who, label, seconds in answers
            ],
        }
        for item, answers in by_item()
    ]
    return json.dumps(tasks, indent=1)


def label_studio_csv():
    rows = [f"1,{w},{WHEN},{i},{s},{label},review {i}" for i, w, label, s in ANSWERS if label]
    return "\n".join(["annotation_id,annotator,created_at,id,lead_time,mood,text", *rows])


def turk(columns=lambda label: {"Answer.mood.label": label}):
    rows = [
        {"HITId": item, "AssignmentId": at, "WorkerId": who, "WorkTimeInSeconds": seconds}
        | {"SubmitTime": "Tue Mar 04 10:11:12 PST 2025", "Input.text": f"review {item}"}
        | columns(label)
        for at, (item, who, label, seconds) in enumerate(ANSWERS)
    ]
    return pd.DataFrame(rows).to_csv(index=False).replace("\n", ",Approve,Reject\n", 1)


def buttons(label):
    return {each: each == label for each in ("good", "bad")}


def prodigy(fields=lambda label: {"accept": [label or "good"]}):
    tasks = [
        {"text": f"review {item}", "_input_hash": item, "_task_hash": -item, "meta": {"n": item}}
        | {"answer": "accept" if label else "ignore", "_annotator_id": who}
        | {"_timestamp": int(WHEN.timestamp())}
        | fields(label)
        for item, who, label, _ in ANSWERS
    ]
    return "\n".join(map(json.dumps, tasks))


def status(label):
    return "submitted" if label else "discarded"


def argilla(value=lambda label: label or "good"):
    records = [
        {
            "id": item,
            "fields": {"text": f"review {item}"},
            "suggestions": {"mood": {"value": "good"}},
            "responses": {
                "mood": [
                    {"value": value(label), "user_id": who, "status": status(label)}
                    for _, who, label, _ in answers
                ]
            },
        }
        for item, answers in by_item()
    ]
    return json.dumps(records)


def argilla_hub():
    records = [
        {
            "id": item,
            "text": f"review {item}",
            "mood.suggestion": "good",
            "mood.responses": [each[2] for each in answers] or None,
            "mood.responses.users": [each[1] for each in answers] or None,
            "mood.responses.status": [status(each[2]) for each in answers] or None,
        }
        for item, answers in by_item()
    ]
    return pd.DataFrame(records).to_parquet()


EXPORTS = {
    "studio.json": label_studio(),
    "studio.csv": label_studio_csv(),
    "turk.csv": turk(),
    "turk buttons.csv": turk(lambda y: {f"Answer.mood.{k}": v for k, v in buttons(y).items()}),
    "turk form.csv": turk(lambda y: {"Answer.taskAnswers": json.dumps([{"mood": buttons(y)}])}),
    "prodigy.jsonl": prodigy(),
    "argilla.json": argilla(),
    "argilla.parquet": argilla_hub(),
}


def triples(data):
    return list(zip(data.items, data.sources, data.y, strict=True))


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_same_answers_with_no_option(write, name):
    write("in/README.txt", "Dear all,\nthe export, as agreed, twice.\n")
    write(f"in/{name}", EXPORTS[name])
    data = files.read_sources("in")
    assert triples(data) == GIVEN
    assert data.X.iloc[:, 0].tolist() == ["review 7", "review 7", "review 8", "review 9"]
    assert data.X.shape[1] == 1
    assert data.times is None if "argilla" in name else data.times.tolist() == [WHEN] * 4
    if name != "studio.csv":
        assert data.effort["skipped"].to_dict() == {"ann": 0, "bob": 1 / 3}
    if name.startswith(("studio", "turk")):
        assert data.effort["seconds"].to_dict() == {"ann": 5, "bob": 6}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("kept", ["kept.csv", "kept.jsonl", "kept.parquet"])
def test_kept_answers_read_back_with_their_own_ids(write, name, kept):
    data = files.read_sources(write(name, EXPORTS[name]))
    files.write_table(data.kept([True] * 4), kept)
    roles = {"label": data.y.name, "source": data.sources.name, "item": data.items.name}
    assert triples(files.read_sources(kept, **roles)) == GIVEN


def test_an_answer_is_traced_to_its_task(write):
    data = files.read_sources(write("a.json", label_studio()))
    rows = data.rows([1, 3])[["row", "id", "mood"]]
    assert rows.to_numpy().tolist() == [[1, 7, "bad"], [3, 9, "good"]]


def test_a_later_export_replaces_the_answers_of_an_earlier_one(write):
    write("1.json", label_studio(lambda label: [result(choices=["bad"])]))
    data = files.read_sources(["1.json", write("2.json", label_studio())])
    assert triples(data) == GIVEN
    assert data.effort["skipped"]["bob"] == 1 / 3


def twice(name, contents):
    if name.endswith(".json"):
        return json.dumps(json.loads(contents) * 2)
    if name.endswith(".parquet"):
        return pd.concat([pd.read_parquet(io.BytesIO(contents))] * 2).to_parquet(index=False)
    again = contents.partition("\n")[2] if name.endswith(".csv") else contents
    return f"{contents.rstrip()}\n{again}"


@pytest.mark.parametrize("name", EXPORTS)
def test_what_an_export_lists_twice_counts_once(write, name):
    data = files.read_sources(write(name, twice(name, EXPORTS[name])))
    assert triples(data) == GIVEN
    assert any("counted once" in note for note in data.notes)


def test_doccano_has_one_answer_to_an_example_in_each_file(write):
    write("in/ann.csv", "id,text,label,Comments\n1,a,x,\n2,a,x,\n1,a,y,\n")
    write("in/bob.csv", "id,text,label,Comments\n1,a,x,\n")
    found = triples(files.read_sources("in", item="id"))
    assert found == [("2", "ann", "x"), ("1", "ann", "y"), ("1", "bob", "x")]


def task(*annotations, text="a", **fields):
    made = [
        {"id": number, "completed_by": 1, "result": [result(choices=[label])]} | fields
        for number, label in annotations
    ]
    return {"id": 7, "data": {"text": text}, "annotations": made}


@pytest.mark.parametrize(
    ("tasks", "labels"),
    [
        ([task((1, "x")), task((1, "y"), (2, "x"), lead_time=9)], "yx"),
        ([task((1, "x"), (1, "x"))], "x"),
        ([task((1, "x")), task((2, "x"))], "xx"),
        ([task((1, "x")), task((1, "x"), text="another project's")], "xx"),
        ([task((1, "x"), created_at=f"2025-03-0{day}T10:00:00Z") for day in (1, 2)], "xx"),
        ([task((None, "x")), task((None, "y"))], "xy"),
        ([task((None, "x"), (None, "x"))] * 2, "xx"),
    ],
)
def test_a_revision_replaces_an_answer_and_a_second_answer_stays(write, tasks, labels):
    assert "".join(files.read_sources(write("a.json", json.dumps(tasks))).y) == labels


def test_prodigy_keeps_an_answer_that_is_given_again_later(write):
    later = prodigy(lambda label: {"accept": [label or "good"], "_timestamp": 2e9})
    assert triples(files.read_sources(write("a.jsonl", f"{prodigy()}\n{later}"))) == GIVEN * 2


def test_a_later_export_replaces_both_listings_of_a_task(write):
    write("1.json", twice("1.json", label_studio()))
    assert triples(files.read_sources(["1.json", write("2.json", label_studio())])) == GIVEN


def test_several_questions_are_listed_and_one_is_chosen(write):
    def results(label):
        tags = result("topics", choices=["price", label])
        return [result(choices=[label]), result("stars", rating=len(label)), tags]

    path = write("a.json", label_studio(results))
    with pytest.raises(InputError, match=r"'mood'.*'stars'.*'topics'"):
        files.read_sources(path)
    with pytest.raises(InputError, match=r"no question 'mod'.*'mood'"):
        files.read_sources(path, label="mod")
    stars, topics = (files.read_sources(path, label=name) for name in ("Stars", "topics"))
    assert (stars.task, stars.y.tolist(), list(stars.X)) == ("ordinal", [4, 3, 3, 4], ["text"])
    assert (topics.task, topics.y[1]) == ("multilabel", ("bad", "price"))
    path = write("a.csv", turk(lambda y: {"Answer.mood.label": y, "Answer.remark": "fine"}))
    assert triples(files.read_sources(path, label="mood")) == GIVEN


def test_a_remark_is_no_second_question(write):
    export = label_studio(lambda label: [result(choices=[label]), result("why", text=["so"])])
    assert triples(files.read_sources(write("a.json", export))) == GIVEN


SPAN, BOX = {"start": 0, "end": 2}, {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("contents", "what"),
    [
        (label_studio(lambda y: [result(**BOX, rectanglelabels=[y])]), "boxes.*rectanglelabels"),
        (label_studio(lambda y: [result(**SPAN, choices=[y])]), "spans"),
        (turk(lambda y: {"Answer.result.boundingBoxes": json.dumps([BOX])}), "boxes"),
        (prodigy(lambda y: {"spans": [SPAN], "_view_id": "ner_manual"}), "spans"),
        (prodigy(lambda y: {"spans": [BOX], "image": "a", "_view_id": "image_manual"}), "boxes"),
        (argilla(lambda y: [SPAN]), "spans"),
        ('{"id": 1, "text": "a", "label": [[0, 2, "ORG"]], "Comments": []}', "spans"),
    ],
    ids=range(7),
)
def test_boxes_and_spans_are_refused_by_name(write, contents, what):
    with pytest.raises(InputError, match=f"{what}.*cannot be audited"):
        files.read_sources(write("export", contents))


@pytest.mark.parametrize(
    "contents",
    [
        label_studio().replace('"result"', '"outcome"'),
        label_studio()[:-20],
        '[{"id": 1, "data": {}, "annotations": []}]',
        '[{"id": 1, "data": {}, "annotations": [3]}]',
        '[{"id": 1, "fields": {}, "responses": {"a": 1}}]',
    ],
    ids=range(5),
)
def test_a_damaged_export_in_a_folder_stops_the_work(write, contents):
    write("in/a.json", label_studio()), write("in/b.json", contents)
    with pytest.raises(InputError, match=r"b\.json"):
        files.read_sources("in")


def test_prodigy_accepts_or_rejects_each_suggestion(write):
    export = prodigy(lambda y: {"label": "GOOD"} | ({"answer": "reject"} if y == "bad" else {}))
    data = files.read_sources(write("a.jsonl", export))
    assert data.y.tolist() == ["accept", "reject", "reject", "accept"]
    assert data.items.name == "_task_hash"
    assert files.read_sources("a.jsonl", item="meta.n").items.tolist() == ["7", "7", "8", "9"]


def test_doccano_lists_unlabelled_examples_too(write):
    write("in/ann.csv", "id,text,label,Comments\n1,a,x#y,\n2,b,,\n")
    write("in/bob.jsonl", '{"id": 1, "text": "a", "label": ["x"], "Comments": []}')
    assert triples(files.read_sources("in", item="id")) == [
        ("1", "ann", ("x", "y")),
        ("1", "bob", ("x",)),
    ]


def test_a_plain_table_needs_its_label_named(write):
    with pytest.raises(InputError, match=r"`label`.*x and y"):
        files.read_sources(write("a.csv", "x,y\n1,2\n"))


WIDE = "Ratings\nid,Rater a,size,rater b,truth\n007,yes,1.5,No,no\n8,,2,yes,\n"


def test_a_wide_table_has_a_column_for_each_source(write):
    data = files.read_sources(write("a.csv", WIDE), wide="rater *", item="id", gold="truth")
    assert triples(data) == [
        ("007", "Rater a", "yes"),
        ("007", "rater b", "No"),
        ("8", "rater b", "yes"),
    ]
    assert data.X.to_dict("list") == {"size": [1.5, 1.5, 2]}
    assert data.rows([0, 1, 2])["row"].tolist() == [3, 3, 4]
    assert data.gold.to_dict() == {"007": "No"}
    bare = files.read_sources("a.csv", wide="*", ignore=["id", "size", "truth"])
    assert (bare.items.nunique(), bare.sources.nunique(), bare.X.shape) == (2, 2, (3, 0))
    with pytest.raises(InputError, match=r"no column like 'judge\*'"):
        files.read_sources("a.csv", wide="judge*")


def test_a_wide_workbook_may_mix_numbers_gaps_and_text(write):
    pd.DataFrame({"a": [1, 2], "b": [np.nan, 1.0], "c": ["2", "n/a"]}).to_excel("a.xlsx")
    assert files.read_sources("a.xlsx", wide="*").y.tolist() == [1, 2, 2, 1]
