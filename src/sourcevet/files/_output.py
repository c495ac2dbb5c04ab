"""Write a file whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sourcevet._errors import InputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse outputs that cannot be written, that are inputs, or that coincide. None is skipped."""
    read = [Path(path) for path in inputs if Path(path).exists()]
    taken: set[Path] = set()
    for output in (Path(path) for path in outputs if path is not None):
        target = Path(os.path.realpath(output))
        if target.exists() and any(target.samefile(path) for path in read):
            raise InputError(f"{output} is an input, which is never overwritten. Use another name.")
        if target in taken:
            raise InputError(f"{output} is named for two outputs. Give each its own name.")
        taken.add(target)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a new, empty file to fill, which takes the place of `path` if all goes well."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".sourcevet-{secrets.token_hex(8)}{target.suffix}")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(text: str, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
