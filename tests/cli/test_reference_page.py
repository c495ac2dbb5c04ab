"""Run this file to write docs/commands.md again from the help text."""

import inspect
import re
from pathlib import Path

import click

from sourcevet.cli import COMMANDS, main
from sourcevet.cli._inputs import format_options, input_options

PAGE = Path(__file__).resolve().parents[2] / "docs" / "commands.md"
OPENING = "Made from the help text by `python tests/cli/test_reference_page.py`."


def rows_of(command):
    """Each option's line in a table, by its name."""
    context, rows = click.Context(command), {}
    for option in command.params:
        if isinstance(option, click.Option):
            usage, text = (each.replace("|", "\\|") for each in option.get_help_record(context))
            text = re.sub(r"(; )?[\d.]*[<>=]*x[<>=]+[\d.]+(; )?", "", text).replace("[]", "")
            rows[option.name] = f"| `{usage}` | {' '.join(text.split())} |"
    return rows


def table(rows):
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def prose(command):
    return inspect.cleandoc(command.help)


def reference():
    def bare(decorate):
        return rows_of(click.command()(decorate(lambda: None)))

    formats = bare(format_options)
    inputs = {name: row for name, row in bare(input_options).items() if name not in formats}
    shared = {"Input": inputs, "Format": formats}
    page = ["# Commands", OPENING, prose(main)]
    for name in COMMANDS:
        command, links = main.commands[name], []
        rows = rows_of(command)
        for title, group in shared.items():
            if group.items() <= rows.items():
                rows = {key: row for key, row in rows.items() if key not in group}
                links.append(f"[{title.lower()}](#{title.lower()}-options)")
        usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
        page += [f"## sourcevet {name} {usage}".strip(), prose(command)]
        page += [f"It also takes the {' and '.join(links)} options."] * bool(links)
        page += [table(rows.values())] * bool(rows)
    for title, group in shared.items():
        page += [f"## {title} options", table(group.values())]
    return "\n\n".join(page) + "\n"


def test_the_page_is_the_help_text():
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
