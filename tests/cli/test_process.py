"""The command as a process: its status, its signals and what it loads."""

import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sourcevet.cli import main

COMMAND = [sys.executable, "-m", "sourcevet"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

# A command that stands still halfway through a file.
WRITING = """
import sys, time
from sourcevet.cli import main

@main.command()
def slow():
    from sourcevet.files import atomic
    with atomic("out.csv"):
        print("writing", flush=True)
        time.sleep(60)

main(["slow"])
"""


@posix
@pytest.mark.parametrize(
    ("line", "stream", "status"),
    [
        ("--help", "stdout", 141),
        ("plan --sources 10 --corrupt 2 --rows 1000 --vc-dimension 3", "stdout", 141),
        ("audit absent.csv --label y", "stderr", 2),
        ("audit --no-such-option", "stderr", 141),
    ],
)
def test_a_closed_pipe_is_no_rejection(line, stream, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: pipe}
        done = subprocess.run([*COMMAND, *line.split()], **streams)
    assert done.returncode == status
    assert not any((done.stdout, done.stderr))


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_leaves_nothing_behind(tmp_path, name):
    number = getattr(signal, name)
    script = f"import signal; signal.signal(2, signal.default_int_handler)\n{WRITING}"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=-1) as child:
        assert child.stdout.readline() == b"writing\n"
        assert os.listdir(tmp_path)
        child.send_signal(number)
    assert child.returncode == 128 + number
    assert not os.listdir(tmp_path)


def test_a_crash_is_no_rejection(monkeypatch):
    monkeypatch.setattr(main.commands["demo"], "callback", lambda **_: 1 / 0)
    result = CliRunner().invoke(main, ["demo"])
    assert result.exit_code == 70
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("command", ["audit", "train", "stress"])
def test_a_mistyped_name_is_told_before_any_library_loads(tmp_path, command):
    (tmp_path / "rows.csv").touch()
    line = [sys.executable, "-X", "importtime", *COMMAND[1:], command, "rwos.csv", "--label", "y"]
    line += ["--out", "a.model"] * (command == "train")
    done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2
    assert "no file rwos.csv. Did you mean 'rows.csv'?" in done.stderr
    assert not {"numpy", "pandas", "pyarrow", "sklearn"} & set(done.stderr.split())
