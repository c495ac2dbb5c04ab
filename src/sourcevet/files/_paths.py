"""From files and folders to the list of deliveries, and the name of each as a source."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sourcevet._errors import InputError
from sourcevet._wording import listing, no_such_file
from sourcevet.files import _limits

PathLike = str | os.PathLike[str]

# In a folder these are deliveries, and one that cannot be read stops the work.
TABLES = frozenset(
    {".csv", ".tsv", ".tab", ".psv", ".data", ".dat", ".jsonl", ".ndjson", ".parquet", ".pq"}
    | {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".arff"}
)
# These are as often a read-me or settings, so they count only if they hold the wanted columns.
PERHAPS_TABLES = frozenset({".txt", ".json", ""})
# Hidden files, lock files, and what Spark and Hadoop keep beside their output.
_LEFTOVER = re.compile(
    r"\.|~\$|__MACOSX|.*_\$folder\$$"
    r"|_(SUCCESS|temporary|started_|committed_|delta_log|change_data|(common_|spark_)?metadata)"
)


class Delivery(NamedTuple):
    """`partition` holds the column values that folders named like `site=north` stand for."""

    path: Path
    optional: bool = False
    partition: tuple[tuple[str, str], ...] = ()

    def added(self, columns: Container[str]) -> dict[str, str]:
        """The values of `partition` for which the file has none of its own `columns`."""
        return {name: value for name, value in self.partition if name not in columns}


def extension(path: Path) -> str:
    """In lower case, and without any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def find_deliveries(paths: PathLike | Iterable[PathLike]) -> tuple[list[Delivery], list[Path]]:
    """Each file to read, once, and the other files that lie in the folders."""
    found: dict[str, Delivery] = {}
    others = []
    for path in as_paths(paths):
        if path.is_dir():
            files = list(_walk(path))
            tables = [file for file in files if extension(file) in TABLES | PERHAPS_TABLES]
            if not tables:
                raise InputError(
                    f"The folder {path} holds no CSV, TSV, Excel, Parquet or JSON Lines file. "
                    "To read a file with another extension, name the file itself."
                )
            others += sorted(set(files) - set(tables))
            for file in tables:
                delivery = Delivery(file, extension(file) not in TABLES, _partition(path, file))
                found.setdefault(os.path.realpath(file), delivery)
        elif path.exists():
            found.setdefault(os.path.realpath(path), Delivery(path))
        else:
            raise InputError(no_such_file(path))
        if len(found) > _limits.MOST_FILES:
            raise InputError(
                f"There are more than the limit of {_limits.MOST_FILES:,} files. Join them, with "
                "a column that names the source."
            )
    if not found:
        raise InputError("No file was given. Name a file or a folder of files.")
    return list(found.values()), others


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a folder that holds it
        return
    if any(b'"remove":' in log.read_bytes() for log in folder.glob("_delta_log/*.json")):
        raise InputError(
            f"{folder} is a Delta table, whose files include deleted rows. Export it as Parquet."
        )
    # Databricks marks the start and the end of each job, whose number is in its files' names.
    failed = [
        f"-tid-{mark.name.removeprefix('_started_')}-"
        for mark in folder.glob("_started_*")
        if not mark.with_name(mark.name.replace("started", "committed")).exists()
    ]
    for path in sorted(folder.iterdir()):
        if _LEFTOVER.match(path.name) or any(job in path.name for job in failed):
            continue
        if path.is_dir():
            yield from _walk(path, above | {real})
        elif path.is_file() or not path.exists():  # a broken link is a missing delivery
            yield path


def _partition(folder: Path, file: Path) -> tuple[tuple[str, str], ...]:
    pairs = (part.partition("=") for part in file.relative_to(folder).parts[:-1])
    return tuple(
        (unquote(name), unquote(value).replace("__HIVE_DEFAULT_PARTITION__", ""))
        for name, equals, value in pairs
        if name and equals
    )


def source_names(files: Sequence[str]) -> list[str]:
    """The files' names without extensions, with as much more as it takes to tell them apart."""
    paths = [Path(os.path.abspath(file)) for file in files]
    stems = [Path(p.stem).stem if p.suffix.lower() == ".gz" else p.stem for p in paths]
    if len(set(stems)) == len(stems):
        return list(map(as_unicode, stems))
    root = os.path.commonpath([path.parent for path in paths])
    inside = [path.relative_to(root) for path in paths]
    for names in (
        [path.parent.as_posix() for path in inside],
        [path.with_name(stem).as_posix() for path, stem in zip(inside, stems, strict=True)],
    ):
        if len(set(names)) == len(names) and "." not in names:
            return list(map(as_unicode, names))
    return [as_unicode(path.as_posix()) for path in inside]


def as_unicode(name: str) -> str:
    """A file's name as valid text, and the same on every system."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def left_out(files: Sequence[Path]) -> list[str]:
    names = listing(file.name for file in files)
    return [f"Left out, as no table of these columns: {names}."] if files else []
