"""Moved to `sourcevet._table.cells`."""

from sourcevet._table.cells import *  # noqa: F403
