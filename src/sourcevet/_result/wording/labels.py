"""Findings about a source's labels."""

from sourcevet._result.wording.phrases import Wording

KINDS: dict[str, Wording] = {}
