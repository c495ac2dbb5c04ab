"""Write a file or a folder whole or not at all, and never over an input."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sourcevet._errors import InputError
from sourcevet.files._paths import TABLES, PathLike, as_paths, extension, find_deliveries

_PART = re.compile(r"sourcevet-\d+\.parquet")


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


def check_folders(
    folders: Iterable[PathLike | None],
    inputs: PathLike | Iterable[PathLike],
    outputs: Iterable[PathLike | None] = (),
) -> None:
    """Refuse folders that cannot be written, or that overlap the inputs or the other `outputs`."""
    if not (wanted := list(filter(None, folders))):
        return
    taken = [Path(os.path.realpath(path)) for path in outputs if path is not None]
    given = as_paths(inputs)
    read = [path.resolve() for path in (*given, *(each.path for each in find_deliveries(given)[0]))]
    for folder in wanted:
        target = Path(os.path.realpath(folder))
        if any(_overlap(target, path) for path in read):
            raise InputError(
                f"{folder} is an input, holds one or lies in a folder of them. Inputs are never "
                "overwritten or added to: write it somewhere else."
            )
        if any(_overlap(target, path) for path in taken):
            raise InputError(f"{folder} is named for two outputs. Give each its own name.")
        taken.append(_replaceable(folder))


def _overlap(first: Path, second: Path) -> bool:
    same = first.exists() and second.exists() and first.samefile(second)
    return same or first.is_relative_to(second) or second.is_relative_to(first)


def _replaceable(path: PathLike) -> Path:
    target = Path(os.path.realpath(path))
    if Path(path).suffix.lower() not in ("", ".parquet"):
        raise InputError(
            f"Through Dask, rows are written as a folder of Parquet files, which {path} cannot "
            "be. End its name in .parquet."
        )
    _check_access(path, target.parent)
    ours = target.is_dir() and all(
        _PART.fullmatch(each.name) and each.is_file() for each in target.iterdir()
    )
    if target.exists() and not ours:
        raise InputError(
            f"{path} exists, and is not a folder that only sourcevet wrote. Remove it, or use "
            "another name."
        )
    return target


def _writable(path: PathLike) -> Path:
    """The file that `path` leads to."""
    target = Path(os.path.realpath(path))
    if Path(path).exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    _check_access(path, target.parent, target)
    return target


def _check_access(path: PathLike, folder: Path, *files: Path) -> None:
    """Refuse `path` unless its `folder` exists, and that and any such `files` may be written."""
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it.")
    if not all(os.access(each, os.W_OK) for each in (folder, *files) if each.exists()):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def _draft(path: PathLike, target: Path) -> Iterator[Path]:
    """An unused name beside `target`. Whatever still has that name at the end is removed."""
    draft = target.with_name(f".sourcevet-{secrets.token_hex(8)}{target.suffix}")
    try:
        yield draft
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a new, empty file to fill, which takes the place of `path` if all goes well."""
    target = _writable(path)
    with _draft(path, target) as draft:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """As `atomic`, for a folder of Parquet files. It replaces only a folder that was so written."""
    target = _replaceable(path)
    with _draft(path, target) as draft, _draft(path, target) as old:
        draft.mkdir()
        yield draft
        try:
            if _replaceable(path).exists():
                shutil.copymode(target, draft)
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def write_text(text: str, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
