"""One file for each kind of label: its loss, its events, and what a wrong label looks like."""

from sourcevet._tasks.amounts import Amounts
from sourcevet._tasks.classes import Classes
from sourcevet._tasks.grades import Grades
from sourcevet._tasks.tags import Tags
from sourcevet._tasks.task import Task

TASKS: dict[str, type[Task]] = {
    "classification": Classes,
    "regression": Amounts,
    "ordinal": Grades,
    "multilabel": Tags,
}
