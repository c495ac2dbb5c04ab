"""Set up this checkout in .venv, with nothing but Python, and run one job in it.

python run.py demo    the demo
python run.py test    the tests; further arguments go to pytest
python run.py lint    ruff and mypy
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# job: (what to install, the modules to run)
JOBS = {
    "demo": (".", [["sourcevet", "demo"]]),
    "test": (".[dev]", [["pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]]),
    "lint": (".[dev]", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]),
}


def call(*arguments):
    if status := subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def install(requirement):
    """Once for each state of pyproject.toml."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT}{requirement}".encode()
    done = HOME / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not done.exists():
        print(f"Installing into {HOME}. This takes a minute or two, once.", file=sys.stderr)
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
        call("pip", "install", "--quiet", "--editable", requirement)
        done.touch()


def main(job=None, *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("sourcevet needs Python 3.11 or later.")
    if job not in JOBS:
        sys.exit(__doc__)
    requirement, commands = JOBS[job]
    install(requirement)
    for command in commands:
        call(*command, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
