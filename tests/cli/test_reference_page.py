"""Run this file to write docs/commands.md again from the help text."""

from pathlib import Path

import click

from sourcevet.cli import COMMANDS, main

PAGE = Path(__file__).resolve().parents[2] / "docs" / "commands.md"
OPENING = """\
# Commands

This page is made from the help text by `python tests/cli/test_reference_page.py`.
"""


def reference():
    root = click.Context(main, info_name="sourcevet", terminal_width=100, **main.context_settings)
    commands = [
        click.Context(main.get_command(root, name), root, info_name=name) for name in COMMANDS
    ]
    sections = [f"## {c.command_path}\n\n```text\n{c.get_help()}\n```\n" for c in [root, *commands]]
    return "\n".join([OPENING, *sections])


def test_the_page_is_the_help_text():
    # Releases of click differ in how they wrap lines.
    assert PAGE.read_text(encoding="utf-8").split() == reference().split(), (
        "docs/commands.md is stale. Run: python tests/cli/test_reference_page.py"
    )


def test_every_option_has_help():
    root = click.Context(main)
    for name in COMMANDS:
        options = [p for p in main.get_command(root, name).params if isinstance(p, click.Option)]
        assert all(option.help for option in options), name


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
