"""Findings about how the table was read, and about what was trained on."""

from sourcevet._result.wording.phrases import Wording

KINDS: dict[str, Wording] = {}
