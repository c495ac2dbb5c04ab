import pytest

from sourcevet import files


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in an empty working folder, and give back its name."""
    monkeypatch.chdir(tmp_path)

    def write(name, contents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return name

    return write


@pytest.fixture
def read(write):
    """Read contents with the columns `source` and `label`."""

    def read(contents, name="data.csv", **options):
        return files.read_sources(
            write(name, contents), **{"label": "label", "source": "source"} | options
        )

    return read


@pytest.fixture
def read_column(read):
    """Read cells as the column `x`, by default of one source."""

    def read_column(cells, sources=None, separator="\t", **options):
        rows = zip(sources or "a" * len(cells), cells, strict=True)
        lines = [("source", "x", "label"), *((source, cell, "yes") for source, cell in rows)]
        return read("\n".join(map(separator.join, lines)), **options)

    return read_column
