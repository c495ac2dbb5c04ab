"""One file for each kind of label: its loss, its events, and what a wrong label looks like."""

from pkgutil import resolve_name

from sourcevet._task_list import TASK_LIST
from sourcevet._tasks.task import Task

TASKS: dict[str, type[Task]] = {
    name: resolve_name(f"{__name__}.{listed.home}") for name, listed in TASK_LIST.items()
}
