"""The one list of tasks. It imports none of them, so that the command line starts quickly."""

from typing import NamedTuple


class Listed(NamedTuple):
    """`home` is the task's class, as "module:Class" within `_tasks`. `hint` is for `--help`."""

    home: str
    hint: str = ""
    for_classifiers: bool = False


TASK_LIST = {
    "classification": Listed("classes:Classes", for_classifiers=True),
    "regression": Listed("amounts:Amounts"),
    "ordinal": Listed("grades:Grades", "grades", for_classifiers=True),
    "multilabel": Listed("tags:Tags", "tags", for_classifiers=True),
}
