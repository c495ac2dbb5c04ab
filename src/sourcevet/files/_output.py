"""Write a file whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sourcevet._errors import InputError
from sourcevet.files._paths import TABLES, PathLike, as_paths, extension, find_deliveries


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: PathLike | Iterable[PathLike] = ()
) -> None:
    """Refuse outputs that cannot be written, that are inputs, or that coincide. None is skipped.

    `inputs` are files and folders. An input is known by its identity, so links do not hide it.
    """
    wanted = [Path(path) for path in outputs if path is not None]
    given = as_paths(inputs)
    read = [found.path for found in find_deliveries(given)[0]] if wanted and given else []
    folders = [path.resolve() for path in given if path.is_dir()]
    taken: set[Path] = set()
    for output in wanted:
        target = _writable(output)
        if target.exists() and any(path.exists() and target.samefile(path) for path in read):
            raise InputError(f"{output} is an input, which is never overwritten. Use another name.")
        if extension(target) in TABLES and any(map(target.is_relative_to, folders)):
            raise InputError(
                f"{output} is inside a folder of inputs, where the next run would take it for a "
                "delivery. Write it somewhere else."
            )
        if target in taken:
            raise InputError(f"{output} is named for two outputs. Give each its own name.")
        taken.add(target)


def _writable(path: PathLike) -> Path:
    """The file that `path` leads to."""
    target = Path(os.path.realpath(path))
    if Path(path).exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    check_access(path, target.parent, target)
    return target


def check_access(path: PathLike, folder: Path, *files: Path) -> None:
    """Refuse `path` unless its `folder` exists, and that and any such `files` may be written."""
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it.")
    if not all(os.access(each, os.W_OK) for each in (folder, *files) if each.exists()):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a new, empty file to fill, which takes the place of `path` if all goes well."""
    target = _writable(path)
    draft = target.with_name(f".sourcevet-{secrets.token_hex(8)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(text: str, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
